#pragma once

#include <functional>
#include <set>

#include "config/spec.h"
#include "exec/gpus.h"
#include "knowledge/playbook.h"
#include "workload/program_flags.h"

namespace arbor {

// What a playbook step may ask about the target and the machine.
struct TargetFacts {
  std::set<std::string> toolchains;
  bool is_unoptimised = false;                                // the build compiles at -O0
  std::map<std::string, std::set<std::string>> common_flags;  // as in Compilation
  Environment environment;                                    // that the commands start with
  int cores = 1;
  std::vector<Gpu> gpus;                               // that a server may have
  bool repeats_prompts = false;                        // to a server that remembers them
  std::function<const ProgramFlags&()> program_flags;  // empty where no flag can reach a server
  std::function<bool(const std::string& command)> probe;
  std::function<std::string(const std::string& name)> find_library;  // its path; empty if it is not installed
  std::function<void(const std::string& text)> note;
};

// Makes playbook steps into settings for this program and this machine.
class StepFitter {
 public:
  struct Fit {
    std::optional<Setting> setting;  // nothing if it cannot be tried here, or need not be
    bool is_given = false;           // the user's own build or command has it
  };

  // `spec` must outlive it.
  StepFitter(const Spec& spec, TargetFacts target_facts) : m_spec(spec), m_target_facts(std::move(target_facts)) {}

  // Each step is looked into once, as that may run a command.
  const Fit& fit(const Step& step);
  [[nodiscard]] const TargetFacts& target_facts() const { return m_target_facts; }

 private:
  [[nodiscard]] bool suits(const Step& step) const;
  [[nodiscard]] bool is_given(const Setting& setting) const;
  [[nodiscard]] std::string filled(std::string text) const;
  [[nodiscard]] Fit with_flags(Setting setting) const;
  [[nodiscard]] Fit look_into(const Step& step) const;

  const Spec& m_spec;
  TargetFacts m_target_facts;
  std::map<std::string, Fit> m_fits;
};

}  // namespace arbor
