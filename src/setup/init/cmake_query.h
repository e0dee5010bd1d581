#pragma once

#include "setup/init/ecosystem.h"

namespace arbor {

struct CMakeExecutable {
  Program program;
  bool is_among_sources = false;  // so its path starts from the project, and not from the build folder
  bool is_excluded = false;       // from the default build
};

// What CMake says of a project that it has configured with some options.
struct CMakeFacts {
  std::string problem;                                 // why it could not; then only the downloads are known
  bool downloads = false, downloads_in_build = false;  // while it configures; with ExternalProject
  std::map<std::string, CMakeExecutable> executables;  // by target
  Strings sources;                                     // of all targets
  std::optional<std::string> tests_folder;             // where ctest must start; nothing if it finds no test
  Strings options_off;
};

// The variables that CMake needs, beyond those that every command gets.
Strings cmake_variables(const Survey& survey);

// Configures a Release build with the options `on`, and reads CMake's file API and ctest's list.
CMakeFacts ask_cmake(const Survey& survey, const Strings& on);

}  // namespace arbor
