#pragma once

#include "campaign/diagnosis.h"
#include "campaign/project.h"
#include "evaluate/evaluate.h"
#include "workload/command/command_workload.h"

namespace arbor {

class Allocation;

// It is one run, and no comparison.
inline bool is_screen(Depth depth) {
  return depth == Depth::screen || depth == Depth::verified_screen;
}

// Where stations work, and what they keep their accounts in. The references must outlive them.
struct Site {
  const Project& project;
  const Spec& spec;
  fs::path folder;  // for checkouts
  Meter& meter;
  Header& header;
  Allocation* allocation = nullptr;  // on a cluster; null for this machine
};

// One benchmark with its lab and its gate: the campaign's own, or a kernel's micro-benchmark.
class Station {
 public:
  // `kernel` is one of the program's, or empty. Throws a usage Error if the configuration no longer has it.
  Station(const Site& site, const std::string& kernel);
  Station(const Station&) = delete;
  Station& operator=(const Station&) = delete;

  // Call first. Returns warnings, and throws a baseline Error if the original does not build.
  Strings build_original();
  // Measures the baseline, and for a kernel the machine's peaks. Returns warnings.
  Strings calibrate();
  Judgement judge(const Bout& bout, const Notebook& notebook);
  // Of a version with these metrics, if this is a kernel's station.
  std::optional<Roofline> roofline_of(const Candidate& candidate, const Metrics& metrics);

  [[nodiscard]] CommandWorkload& lab() { return *m_lab; }
  [[nodiscard]] const Rig& rig() const { return m_rig; }
  [[nodiscard]] const Critic& critic() const { return m_critic; }
  [[nodiscard]] const Version& original() const { return m_original; }

 private:
  Site m_site;
  std::optional<Spec> m_micro;
  const Spec& m_spec;
  Baseline& m_baseline;
  std::unique_ptr<CommandWorkload> m_lab;
  Rig m_rig;
  Critic m_critic;
  Version m_original, m_incumbent;
};

}  // namespace arbor
