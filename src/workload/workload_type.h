#pragma once

#include "workload/workload.h"

namespace arbor {

// What a workload is made from. The references must outlive it.
struct WorkloadSetup {
  const Spec& spec;
  const Repository& repository;
  fs::path folder;  // for its checkouts
  Budget& budget;
  Baseline& baseline;
  std::map<std::string, bool>& knob_rebuilds;  // remembers which knobs the build reads
};

// In an export, the folder for what its scripts need.
constexpr std::string_view k_export_folder = ".arbor-export";

// How an export runs the workload without Arbor.
struct ExportPlan {
  std::string script = "bench.sh";  // which runs WorkloadSpec::command with the best version's settings
  std::string purpose = "Runs the benchmark";
  std::string preamble;                      // of that script
  std::map<std::string, std::string> files;  // more of them, by path
  std::string note;
};

// A type of workload, as registry.cpp lists it.
struct WorkloadType {
  std::string name;  // as in WorkloadSpec::type
  std::unique_ptr<Workload> (*make)(const WorkloadSetup& setup);
  WorkloadTables tables;
  // Its settings that measurements depend on. A campaign cannot go on once one has changed.
  std::function<std::map<std::string, std::string>(const Spec&)> terms = [](const Spec& spec) {
    return std::map<std::string, std::string>{{spec.workload.type + ".command", spec.workload.command}};
  };
  std::function<ExportPlan(const Spec&, const Node& best)> plan_export = [](const Spec&, const Node&) {
    return ExportPlan{};
  };
};

template <typename Implementation>
std::unique_ptr<Workload> make_workload(const WorkloadSetup& setup) {
  return std::make_unique<Implementation>(setup);
}

}  // namespace arbor
