#include "setup/init/shell.h"

#include <fmt/format.h>

#include <algorithm>

#include "setup/init/patterns.h"

namespace arbor {
namespace {

// The length of the `$(...)` or `${...}` that `text` starts with.
size_t substitution_length(std::string_view text) {
  const char open = text[1];
  const char close = open == '(' ? ')' : '}';
  int depth = 0;
  for (size_t i = 1; i < text.size(); ++i) {
    if (text[i] == open) ++depth;
    if (text[i] == close && --depth == 0) return i + 1;
  }
  return text.size();
}

ShellWord take_word(std::string_view& line) {
  ShellWord word;
  char quote = 0;
  while (!line.empty() && (quote != 0 || !contains(" \t\n;&|<>()", line.substr(0, 1)))) {
    size_t length = 1;
    if (quote != '\'' && line[0] == '\\' && line.size() > 1) {
      length = 2;
      word.plain += line[1];
    } else if (quote != '\'' && (line.starts_with("$(") || line.starts_with("${"))) {
      length = substitution_length(line);
      word.plain += line.substr(0, length);
    } else if (quote == 0 ? line[0] == '\'' || line[0] == '"' : line[0] == quote) {
      quote = quote == 0 ? line[0] : '\0';
    } else {
      word.plain += line[0];
    }
    word.raw += line.substr(0, length);
    line.remove_prefix(length);
  }
  return word;
}

bool is_shell_script(const std::string& path, const std::string& text) {
  return text.starts_with("#!") || finds(path, R"(\.(sh|bash|py|pl|rb|js)$)");
}

}  // namespace

ShellWords shell_words(std::string_view line) {
  ShellWords words;
  while (!(line = trim(line)).empty() && line[0] != '#') {
    const std::string mark = capture(line, R"(^(\d?[<>]+&?|[;&|]+|[()]))");
    line.remove_prefix(mark.size());
    words.push_back(mark.empty() ? take_word(line) : ShellWord{mark, mark, true});
  }
  return words;
}

std::vector<ShellWords> simple_commands(std::string_view line) {
  std::vector<ShellWords> commands(1);
  bool is_redirected = false;
  for (const ShellWord& word : shell_words(line)) {
    if (word.is_operator && !finds(word.raw, "[<>]")) commands.emplace_back();
    if (!word.is_operator && !is_redirected) commands.back().push_back(word);
    is_redirected = word.is_operator && finds(word.raw, "[<>]");
  }
  std::erase_if(commands, [](const ShellWords& words) { return words.empty(); });
  return commands;
}

Strings shell_lines(const std::string& script) {
  const std::string whole = rewritten(rewritten(script, R"((?m)^[ \t]*#.*$)", ""), R"(\\[ \t]*\n)", " ");
  Strings lines;
  for (const std::string_view line : split(whole, "\n")) {
    if (!trim(line).empty()) lines.emplace_back(line.substr(0, line.find_last_not_of(" \t") + 1));
  }
  return lines;
}

std::string shell_word(const std::string& text) {
  if (printable(text) == text) return shell_quote(text);
  std::string escaped;
  for (const unsigned char byte : text)
    escaped += std::isalnum(byte) != 0 || byte == '.' || byte == '/' ? std::string(1, static_cast<char>(byte))
                                                                     : fmt::format("\\{:03o}", byte);
  return "\"$(printf '" + escaped + "')\"";
}

std::string shell_path(const std::string& path) {
  return shell_word(path.starts_with('-') ? "./" + path : path);
}

std::string shell_program(const std::string& path) {
  return shell_word(fits(path, "[^-=][^=]*/[^=]*") ? path : "./" + path);
}

std::string shell_arguments(const Strings& words) {
  std::string text;
  for (const std::string& word : words) text += " " + shell_word(word);
  return text;
}

std::string script_command(const Survey& survey, const std::string& path, const std::string& python) {
  const std::string interpreter = capture(survey.text(path), R"(^#![ \t]*\S*/(?:env[ \t]+(?:-S[ \t]+)?)?([\w.-]+))");
  if (path.ends_with(".py") || interpreter.starts_with("python")) return python + " " + shell_path(path);
  if (survey.files.at(path).is_executable && !interpreter.empty()) return shell_program(path);
  return (!interpreter.empty() ? interpreter : path.ends_with(".bash") ? "bash" : "sh") + " " + shell_path(path);
}

Invocation::Invocation(std::string typed, const Survey& survey) : command(std::move(typed)), text(command) {
  std::string folder;
  std::string starter;  // of the simple command that the word belongs to
  for (const ShellWord& word : shell_words(command)) {
    if (word.is_operator && !finds(word.raw, "[<>]")) starter.clear();
    if (word.is_operator || (starter.empty() && finds(word.raw, R"(^(\w+=|(exec|env|time|nice)$))"))) continue;
    const std::string path = joined(folder, word.plain);
    const bool is_program = starter.empty();
    if (is_program) starter = word.plain;
    if (starter == "cd" && !is_program) folder = path;
    if (contains(word.plain, "/")) paths.push_back(path);

    const std::string content = survey.text(path);
    if (survey.has(path) && (survey.files.at(path).is_tracked || is_shell_script(path, content))) {
      files.push_back(path);
      if (is_shell_script(path, content)) text += "\n" + join(shell_lines(content), "\n");
    } else if (is_program && unbuilt.empty() && finds(word.plain, R"(^[^/~$][^$]*/)") && !path.starts_with("..") &&
               !finds(path, R"((^|/)(\.?v?env|node_modules)/|/python[\d.]*$)")) {
      unbuilt = path;
    }
  }
  for (const std::string& word : captures(text.substr(command.size()), R"(([\w.+-]*/[\w./+-]+))"))
    add_once(paths, joined("", word));
}

std::string Invocation::path_to(const std::string& name) const {
  const auto found = std::ranges::find(paths, name, file_name);
  return found == paths.end() ? "" : *found;
}

Invocation Invocation::within(const std::string& folder) const {
  Invocation inner = *this;
  const auto shorten = [&](std::string& path) {
    if (path.starts_with(folder + "/")) path.erase(0, folder.size() + 1);
  };
  std::ranges::for_each(inner.files, shorten);
  std::ranges::for_each(inner.paths, shorten);
  if (!unbuilt.starts_with(folder + "/")) inner.unbuilt.clear();
  shorten(inner.unbuilt);
  return inner;
}

}  // namespace arbor
