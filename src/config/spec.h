#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/text.h"
#include "config/kernel.h"
#include "config/knob.h"
#include "config/limit.h"
#include "config/search.h"
#include "config/team.h"
#include "config/workload_spec.h"

namespace arbor {

// Seconds allowed for each command.
struct Timeouts {
  double setup = 7200;
  double build = 7200;
  double check = 1800;
  double bench = 1800;
  double start = 1200;
  double agent = 1800;
  bool chosen = false;  // by the user; if not, a candidate gets a multiple of what the baseline took
  bool start_chosen = false;
};

// Another repository of the same stack, or an installed Python package. In a candidate's tree, its files lie in
// folder().
struct SourceRoot {
  static constexpr const char* k_native = "arbor_native";  // a package's folder for the native code that patches add

  std::string name;
  std::string path;  // absolute
  bool is_package = false;

  [[nodiscard]] std::string folder() const { return "@" + name; }
  // Tells commands where it is.
  [[nodiscard]] std::string variable() const { return "ARBOR_ROOT_" + upper(replace_all(name, "-", "_")); }
};

std::vector<SourceRoot> repositories_among(std::vector<SourceRoot> roots);
std::vector<SourceRoot> packages_among(std::vector<SourceRoot> roots);

// Where the file with this path in a candidate's tree lies on the host.
std::string host_path(const std::string& path, const std::string& repository, const std::vector<SourceRoot>& roots);
// The reverse; empty for a path outside the sources.
std::string tree_path(const std::string& path, const std::string& repository, const std::vector<SourceRoot>& roots);

struct Target {
  std::string setup, build, check, bench, profile, results;
  Strings edit;
  Timeouts timeout;
  std::optional<bool> same_output;  // unset: decided from the baseline
  Strings ignore_output;
  bool markers = true;  // in a file with EVOLVE-BLOCK marks, only what lies between them may change
  std::vector<SourceRoot> roots;

  // There is one, and it is not the waiver, `check = "true"`.
  [[nodiscard]] bool has_check() const { return !check.empty() && check != "true"; }
};

enum class Goal { min, max };

struct Objective {
  std::string metric = "time";  // as metric_name() spells it
  Goal goal = Goal::min;
  std::optional<double> target;  // a gain, as a fraction
  double min_gain = 0.02;
  std::vector<Limit> limits;
  bool lockstep = true;
  bool outer_clock = true;
  std::optional<Strings> workload;  // numbers that say how much work a run did; unset: known by their names
};

struct BudgetSpec {
  double seconds = 1800;
  std::optional<int64_t> candidates, runs, stall;
  std::optional<double> cost;
  bool has_time = false;  // the user has set it
};

struct SandboxSpec {
  bool enabled = true;
  bool network = false;
  bool overlay = true;
  Strings writable, caches, hide;  // absolute paths
  Strings env;                     // NAME, PREFIX_* or NAME=value
  std::optional<double> memory;    // bytes
  Strings withheld;                // variables that no command gets, whatever `env` says
  double output = 64e6;
};

// One validated arbor.toml.
struct Spec {
  std::string file = "arbor.toml";  // relative to the repository's root
  Target target;
  WorkloadSpec workload;
  Objective objective;
  std::vector<Knob> knobs;
  BudgetSpec budget;
  SearchSpec search;
  SandboxSpec sandbox;
  Team team;
  std::optional<ClusterSpec> cluster;
  std::optional<KernelSpec> kernel;         // whose harness is the target's build, check and bench
  std::vector<KernelSpec> program_kernels;  // parts of a larger program, each searched in a subtree

  // `check = "true"`: the user wants no guard of correctness.
  [[nodiscard]] bool waives_check() const { return target.check == "true" && !workload.built_in_check; }
  [[nodiscard]] const Knob* find_knob(std::string_view name) const;
  [[nodiscard]] bool accepts(std::string_view knob, std::string_view value) const;
  // Every knob's value: its default, unless `changed` has another.
  [[nodiscard]] KnobValues all_knobs(const KnobValues& changed) const;
  // Whether a patch may touch `path`. The configuration itself is always frozen.
  [[nodiscard]] bool is_editable(std::string_view path) const;
  // The objective's metric and those that limits name.
  [[nodiscard]] Strings needed_metrics() const;
};

inline constexpr const char* k_runner_folder = "arbor_runner";  // of an imported task
// The benchmark runs an imported task's evaluator, which scores wrong answers down.
bool is_judged_by_its_benchmark(const Spec& spec);

// The workload that runs `bench`, which is a kernel's harness.
WorkloadSpec kernel_workload_spec(const std::string& bench);
// `spec` with the kernel's micro-benchmark in place of the program.
Spec micro_spec(Spec spec, const KernelSpec& kernel);
// The objective of a micro-benchmark: the seconds of one call, as the geometric mean over its shapes.
Objective micro_objective();

class Table;
struct SpecContext;

// How a type of workload is written in arbor.toml. Its tables take the place of bench under [target].
struct WorkloadTables {
  std::map<std::string, Strings> keys;  // of each table
  // Called if the file has one of the tables, once [target] and [sandbox] are in `spec`. It sets spec.workload, and may
  // put defaults into spec.objective.
  void (*read)(const Table& root, const SpecContext& context, Spec& spec) = nullptr;
};

struct SpecContext {
  std::vector<WorkloadTables> workloads;
  std::string file = "arbor.toml";
  std::string root;                            // the repository
  std::string home;                            // what "~" stands for
  Strings playbooks;                           // that [search] may name; empty: any
  std::map<std::string, EngineFacts> engines;  // the same for [serve]
  std::string model, replay;                   // from the command line
  bool uses_models = false;                    // so [model] must name one

  // A path as the user typed it: from the repository, from "~", or in full.
  [[nodiscard]] std::string absolute(std::string typed) const;
};

// Throws a usage Error that gives the file, the line, the key and the nearest valid spelling.
Spec parse_spec(std::string_view bytes, const SpecContext& context);

}  // namespace arbor
