#include "exec/compilers.h"

#include <fmt/core.h>
#include <re2/re2.h>
#include <sys/stat.h>

#include <algorithm>

#include "base/resources.h"
#include "exec/layers.h"
#include "exec/private_files.h"

namespace arbor {
namespace {

bool is_source(const fs::path& path) {
  static const RE2 extensions(R"((?i)\.(c|cc|cpp|cxx|c\+\+|m|mm|s|f|f90|f95|f03|for|rs))");
  return RE2::FullMatch(path.extension().string(), extensions);
}

// Of "-O2" and "-O3", of "-fx" and "-fno-x", or of "-march=a" and "-march=b", the later counts.
std::set<std::string> flags_in_force(const std::vector<std::string_view>& words) {
  std::map<std::string, std::string> by_option;
  for (size_t i = 2; i < words.size(); ++i) {
    std::string flag(words[i]);
    if (flag == "-C" && i + 1 < words.size()) flag += words[++i];
    const std::string option = flag.starts_with("-O") ? "-O" : replace_all(flag.substr(0, flag.find('=')), "no-", "");
    if (flag.starts_with('-')) by_option[option] = flag;
  }
  std::set<std::string> flags;
  for (const auto& [option, flag] : by_option) flags.insert(flag);
  return flags;
}

void keep_common(Compilation& seen, const std::string& toolchain, const std::set<std::string>& flags) {
  std::erase_if(seen.common_flags.try_emplace(toolchain, flags).first->second,
                [&](const std::string& flag) { return !flags.contains(flag); });
}

void read_call(const std::vector<std::string_view>& words, const fs::path& root, const std::vector<SourceRoot>& others,
               Compilation& seen) {
  static const RE2 trial("CMakeFiles/(CMakeTmp|CMakeScratch|[0-9.]+/)|conftest|meson-private");
  const fs::path folder = words[1];
  const auto note = [&](std::set<std::string>& paths, const fs::path& path) {
    if (const std::string own = tree_path(folder / path, root, others); !own.empty()) paths.insert(own);
  };
  std::vector<fs::path> sources;
  fs::path output;
  bool links = true;
  bool compiles = false;
  for (size_t i = 2; i < words.size(); ++i) {
    if (RE2::PartialMatch(std::string(words[i]), trial) || words[i] == "-E" || words[i] == "-M" || words[i] == "-MM")
      return;
    if (words[i] == "-o" && i + 1 < words.size()) {
      output = words[++i];
    } else if (words[i].starts_with("-o")) {
      output = words[i].substr(2);
    } else if (words[i] == "-c" || words[i] == "-S") {
      links = false;
    } else if (!words[i].starts_with('-') && is_source(words[i])) {
      sources.emplace_back(words[i]);
    }
    for (const std::string_view verb : {"build", "b", "bench", "test", "run", "install"}) compiles |= words[i] == verb;
  }
  if (RE2::PartialMatch(folder.string() + "/", trial) || (sources.empty() && output.empty() && !compiles)) return;
  ++seen.calls;
  const auto level =
      std::find_if(words.rbegin(), words.rend(), [](std::string_view word) { return word.starts_with("-O"); });
  if (!sources.empty() && (level == words.rend() || *level == "-O0")) ++seen.unoptimised_calls;
  seen.tracks_headers |=
      std::ranges::any_of(words, [](std::string_view word) { return word == "-MD" || word == "-MMD"; });
  if (compiles || !sources.empty()) {
    seen.toolchains.emplace(words[0]);
    keep_common(seen, std::string(words[0]), flags_in_force(words));
  }
  for (const fs::path& source : sources) {
    note(seen.sources, source);
    if (output.empty()) note(links ? seen.programs : seen.objects, links ? "a.out" : source.stem().string() + ".o");
  }
  if (!output.empty()) note(links ? seen.programs : seen.objects, output);
}

}  // namespace

void install_compiler_wrappers(const fs::path& folder, std::string_view search_path) {
  static const RE2 compiler(
      R"(([\w.]+-[\w.]+-[\w.]+-([\w.]+-)?)?(cc|c\+\+|gcc|g\+\+|gfortran|clang|clang\+\+)(-[\d.]+)?|cargo|rustc|go)");
  remove_tree(folder);
  write_file(folder / ".arbor-wrappers", resources().at("src/exec/compiler-wrapper.sh"), true);
  for (const auto place : split(search_path, ":")) {
    std::error_code ignored;  // a folder that is missing, or a name that an earlier folder had
    for (const auto& entry : fs::directory_iterator(place, ignored)) {
      const std::string name = entry.path().filename();
      if (RE2::FullMatch(name, compiler)) fs::create_symlink(".arbor-wrappers", folder / name, ignored);
    }
  }
}

void redirect_cmake(const fs::path& build_folder, const fs::path& wrappers, const fs::path& wrappers_inside) {
  static const RE2 entry(R"(CMAKE_(C|CXX|Fortran)_COMPILER:\w+=(/.+))");
  std::string cache = read_file(build_folder / "CMakeCache.txt");
  const std::string original = cache;
  for (const auto line : split(original, "\r\n")) {
    std::string language;
    std::string compiler;
    if (!RE2::FullMatch(std::string(line), entry, &language, &compiler)) continue;
    const fs::path name = fs::path(compiler).filename();
    std::error_code missing;
    if (!fs::exists(wrappers / name) ||
        !fs::equivalent(find_program(name.string(), environment_value("PATH")), compiler, missing)) {
      continue;
    }
    const std::string wrapper = wrappers_inside / name;
    cache = replace_all(cache, line, replace_all(std::string(line), compiler, wrapper));
    // Were this copy of the path to differ, CMake would throw its whole cache away.
    for (const auto& version : fs::directory_iterator(build_folder / "CMakeFiles", missing)) {
      const fs::path facts = version.path() / fmt::format("CMake{}Compiler.cmake", language);
      if (!fs::exists(facts, missing)) continue;
      write_file(facts, replace_all(read_file(facts), fmt::format("\"{}\"", compiler), fmt::format("\"{}\"", wrapper)));
    }
  }
  write_file(build_folder / "CMakeCache.txt", cache);
}

void move_cmake_folders(const fs::path& top, const fs::path& from, const fs::path& to) {
  constexpr uintmax_t k_largest_build_file = 200'000'000;
  for (const auto& [cache, unused] : list_files(top)) {
    if (fs::path(cache).filename() != "CMakeCache.txt") continue;
    const fs::path folder = (top / cache).parent_path();
    for (const auto& [path, state] : list_files(folder)) {
      if (!RE2::PartialMatch(
              path, R"((^|/)(CMakeCache\.txt|Makefile|CMakeFiles/.*|.*\.(cmake|ninja)|compile_commands\.json)$)"))
        continue;
      const std::string text = S_ISREG(state.mode) ? small_text(folder / path, k_largest_build_file) : "";
      // The new path may start with the old, and one build folder may lie in another.
      if (!contains(text, from.string()) || contains(text, to.string())) continue;
      write_file(folder / path, replace_all(text, from.string(), to.string()));
    }
  }
}

Environment settings_environment(const Settings& settings, const std::string& profile_folder, bool training) {
  Environment environment;
  for (const auto& [group, setting] : settings) {
    const bool records = training && !setting.training_flags.empty();
    for (const auto& [toolchain, flags] : records ? setting.training_flags : setting.flags) {
      environment["ARBOR_FLAGS_" + upper(toolchain)] +=
          replace_all(join(flags, "\n"), "{profile}", profile_folder) + "\n";
    }
    for (const std::string& word : setting.args) {
      std::string& words = environment["ARBOR_ARGS"];
      words += (words.empty() ? "" : " ") + word;
    }
    for (const auto& [name, value] : setting.env) {
      std::string& combined = environment[name];
      combined = name == "GLIBC_TUNABLES" && !combined.empty() ? fmt::format("{}:{}", combined, value) : value;
    }
  }
  return environment;
}

std::string preloaded_libraries(const Settings& settings) {
  Strings libraries;
  for (const auto& [group, setting] : settings) {
    if (!setting.preload.empty()) libraries.push_back(setting.preload);
  }
  return join(libraries, ":");
}

void Compilation::add(const Compilation& other) {
  toolchains.insert(other.toolchains.begin(), other.toolchains.end());
  sources.insert(other.sources.begin(), other.sources.end());
  objects.insert(other.objects.begin(), other.objects.end());
  programs.insert(other.programs.begin(), other.programs.end());
  for (const auto& [toolchain, flags] : other.common_flags) keep_common(*this, toolchain, flags);
  calls += other.calls;
  unoptimised_calls += other.unoptimised_calls;
  tracks_headers |= other.tracks_headers;
}

Compilation read_compiler_log(std::string_view log, const fs::path& root, const std::vector<SourceRoot>& others) {
  Compilation seen;
  for (const auto call : split(log, "\036")) {
    if (const auto words = split(call, "\037"); words.size() > 2) read_call(words, root, others, seen);
  }
  return seen;
}

bool is_c_family(const fs::path& path) {
  static const RE2 extensions(R"((?i)\.(c|cc|cpp|cxx|c\+\+|h|hh|hpp|hxx|inc|inl|ipp|tcc))");
  return RE2::FullMatch(path.extension().string(), extensions);
}

}  // namespace arbor
