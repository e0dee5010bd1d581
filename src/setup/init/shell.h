#pragma once

#include "setup/init/survey.h"

// Reading shell commands without running them, and writing ones that hold any file name.
namespace arbor {

struct ShellWord {
  std::string raw;    // as it was typed
  std::string plain;  // without its quotes
  bool is_operator = false;
};
using ShellWords = std::vector<ShellWord>;

// Up to a comment. `$(...)` and `${...}` stay within their word.
ShellWords shell_words(std::string_view line);

// The commands of a line, without their redirections. None is empty.
std::vector<ShellWords> simple_commands(std::string_view line);

// A script's lines, with continued ones joined, and without blank ones and comments.
Strings shell_lines(const std::string& script);

// One word for `sh`, in printable UTF-8 whatever bytes `text` holds.
std::string shell_word(const std::string& text);
// The same for a path, which cannot then be taken for an option.
std::string shell_path(const std::string& path);
// How to start the program at a relative path.
std::string shell_program(const std::string& path);
// Each word after a space.
std::string shell_arguments(const Strings& words);

// The command that runs one of the repository's scripts.
std::string script_command(const Survey& survey, const std::string& path, const std::string& python);

// A command, and what it can be seen to use.
struct Invocation {
  std::string command;
  std::string text;     // with that of the scripts that it names
  Strings files;        // of the repository, that it names
  Strings paths;        // the words with a slash in all of `text`: the programs that it may start
  std::string unbuilt;  // the program that it starts, if that is in the repository and no source

  Invocation() = default;
  Invocation(std::string typed, const Survey& survey);

  // The first of `paths` with this file name; empty if there is none.
  [[nodiscard]] std::string path_to(const std::string& name) const;
  // With paths that start from `folder`.
  [[nodiscard]] Invocation within(const std::string& folder) const;
};

}  // namespace arbor
