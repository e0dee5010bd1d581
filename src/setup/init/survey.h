#pragma once

#include <functional>
#include <map>
#include <set>

#include "base/text.h"
#include "setup/init/paths.h"

namespace arbor {

// A question for a build tool.
struct ToolQuery {
  std::string program;  // that must be installed
  // For `sh`. ARBOR_SCRATCH names a folder that lasts from one question to the next. ARBOR_OFFLINE is set if there is
  // no network.
  std::string command;
  Strings env;         // the user's variables that it needs
  std::string folder;  // where it runs
};

struct ToolReply {
  std::string out;
  std::string problem;          // why the tool is of no help, and the remedy; empty if it succeeded
  std::string folder, scratch;  // as the tool saw them

  // A path that the tool printed, from `folder`.
  [[nodiscard]] std::string relative(const std::string& path) const;
};

// All that detection may know of a repository and its machine. Paths start from the root.
struct Survey {
  struct File {
    bool is_tracked = true;
    bool is_executable = false;
  };

  std::map<std::string, File> files;  // tracked, or new and not ignored
  std::set<std::string> ignored;      // files, whole folders, and the weights and Meson's state in those
  std::function<std::string(const std::string& path)> read;  // empty for what is unreadable or huge
  std::function<ToolReply(ToolQuery)> ask;

  Strings absent_submodules;
  std::string current_folder;             // where the user stands
  std::string venv;                       // a virtual environment in the repository
  std::set<std::string> python_packages;  // of that, or else of `python3`; as package_name() spells them
  std::set<std::string> programs;         // those of looked_for_programs() that are on PATH
  std::set<std::string> variables;        // the names that are set

  [[nodiscard]] bool has(const std::string& path) const { return files.contains(path); }
  [[nodiscard]] bool has_folder(const std::string& folder) const;
  // As UTF-8 with LF line ends, however it was saved. Empty if it is not among `files`.
  [[nodiscard]] std::string text(const std::string& path) const;
  // The paths that fit a regular expression, the shallowest first.
  [[nodiscard]] Strings paths(const std::string& pattern) const;
  // As if `folder` were the root.
  [[nodiscard]] Survey within(const std::string& folder) const;
};

const Strings& looked_for_programs();

// "Pytest_Benchmark[histogram]>=4" is "pytest-benchmark".
std::string package_name(std::string_view requirement);

}  // namespace arbor
