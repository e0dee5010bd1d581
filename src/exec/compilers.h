#pragma once

#include <map>
#include <set>

#include "base/files.h"
#include "config/spec.h"
#include "store/candidate.h"

namespace arbor {

// Fills `folder` with a wrapper (compiler-wrapper.sh) for each compiler on `search_path`.
void install_compiler_wrappers(const fs::path& folder, std::string_view search_path);

// CMake remembers compilers by their full paths. Points a copied build folder at the wrappers instead.
void redirect_cmake(const fs::path& build_folder, const fs::path& wrappers, const fs::path& wrappers_inside);
// It remembers the sources and itself so too. Changes `from` to `to` in the build folders at or below `top`.
void move_cmake_folders(const fs::path& top, const fs::path& from, const fs::path& to);

// The variables through which `settings` reach a command. `profile_folder` stands in for "{profile}".
Environment settings_environment(const Settings& settings, const std::string& profile_folder, bool training);

// The libraries that check and bench load first, as LD_PRELOAD lists them.
std::string preloaded_libraries(const Settings& settings);

// What the wrappers saw of a build. Paths are relative to the checkout.
struct Compilation {
  std::set<std::string> toolchains;  // that compiled something
  std::set<std::string> sources;
  std::set<std::string> objects;
  std::set<std::string> programs;  // linked, and so also shared libraries
  // By toolchain, the options that are in force in every call that compiles.
  std::map<std::string, std::set<std::string>> common_flags;
  int calls = 0;
  int unoptimised_calls = 0;    // that compiled at -O0
  bool tracks_headers = false;  // it asks the compiler which headers each source reads

  void add(const Compilation& other);
};

// `root` is the checkout's path as the build saw it.
Compilation read_compiler_log(std::string_view log, const fs::path& root, const std::vector<SourceRoot>& others = {});

// A source file or header of C, C++ or their kin.
bool is_c_family(const fs::path& path);

}  // namespace arbor
