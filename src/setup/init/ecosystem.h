#pragma once

#include <optional>

#include "setup/init/shell.h"

namespace arbor {

// How surely something is the project's benchmark; the surest first.
enum class Rank {
  given,     // the command that was asked about, which this ecosystem builds or runs
  own,       // a script that is plainly the project's: bench.sh at the root
  tool,      // of a tool whose report Arbor reads
  declared,  // the build system calls it one
  named,     // a program or script with such a name
  lone,      // the only program that there is
  doubtful,  // it needs arguments or the network, so it is only suggested
};

struct Benchmark {
  std::string command;
  std::string why;
  Rank rank = Rank::named;
  Strings needs;  // for Ecosystem::steps
  std::string metric = "time", goal = "min", results;
  std::string caveat;
  std::string profile;  // a command, where sampling the benchmark would give no names
};

// The name that Arbor gives each known tool's own main time.
constexpr const char* k_tools_time = "bench/time";

struct Steps {
  std::string setup, build;
  bool setup_configures = false;  // so it is of no use to another build command
  Strings compiled;               // the sources, as the build tool lists them; empty if that is not known
};

// What one way of building and running says of a repository.
struct Ecosystem {
  std::string name;
  std::string program;  // that must be installed
  std::string sources;  // a regular expression for their extensions; empty if it only runs tasks
  // The commands that prepare the project and also what `needs` asks for, in words that only this function reads.
  std::function<Steps(const Strings& needs)> steps = [](const Strings& /*needs*/) { return Steps{}; };
  std::string check;
  Strings check_needs;
  std::vector<Benchmark> benchmarks;
  Strings frozen;  // tests and benchmarks whose names do not show it
  Strings env, caches;
  std::string problem;  // why its tool did not answer, and the remedy
  Strings notes;
  std::string python;          // the interpreter for scripts
  bool builds_others = false;  // its build drives CMake, Meson or Cargo
};

constexpr const char* k_native_sources = "c|cc|cpp|cxx|h|hh|hpp|hxx|inl|ipp|tcc|inc|cu|cuh|hip|f90|F90|s|S";
constexpr const char* k_google_benchmark_library = R"((-l|\blib)benchmark(_main)?\b)";
constexpr const char* k_jobs = " -j$(nproc)";

// Each gives nothing unless the root of `survey` is such a project. `given` may have no command. `survey` must outlive
// the result.
std::optional<Ecosystem> detect_cmake(const Survey& survey, const Invocation& given);
std::optional<Ecosystem> detect_meson(const Survey& survey, const Invocation& given);
std::optional<Ecosystem> detect_make(const Survey& survey, const Invocation& given);
std::optional<Ecosystem> detect_cargo(const Survey& survey, const Invocation& given);
std::optional<Ecosystem> detect_go(const Survey& survey, const Invocation& given);
std::optional<Ecosystem> detect_python(const Survey& survey, const Invocation& given);
// C or C++ with one `main` and no build system.
std::optional<Ecosystem> detect_bare_c(const Survey& survey, const Invocation& given);
// bench.sh, check.sh and the like, in any project.
Ecosystem detect_scripts(const Survey& survey, const std::string& python);

// Sets the metric where `text`, a command or a script, runs a tool that reports its own numbers.
void recognise_tool(Benchmark& benchmark, const std::string& text);

// A program that is no benchmark by its name. `is_sure`: it is the only one, and runs without arguments.
Benchmark plain_program(std::string command, bool is_sure, Strings needs = {});

// Those of `names` that are set, and which the sandbox would otherwise withhold.
Strings variables_among(const Survey& survey, const Strings& names);

// An executable that a native build makes.
struct Program {
  std::string path;
  Strings sources;
  Strings needs;
  bool links_google_benchmark = false;
  bool is_test = false, is_benchmark = false;  // as the build system declares
};

// Sorts programs into tests and benchmarks, and claims `given` if it starts one of them.
void add_programs(Ecosystem& ecosystem, const std::vector<Program>& programs, const Survey& survey,
                  const Invocation& given);

// Where `given` expects the build's products, `inner` being one's path within that folder. Empty if it does not say.
std::string build_folder_for(const Invocation& given, const Strings& inner_paths);

}  // namespace arbor
