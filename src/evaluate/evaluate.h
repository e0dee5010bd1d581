#pragma once

#include "measure/gain_test.h"

namespace arbor {

// What a candidate is up against.
struct Standing {
  const Version& original;
  const Version& incumbent;
  bool incumbent_breaks_limits = false;  // then any candidate that meets them is better
  double most_seconds = 600;             // for the comparison, unless the least number of pairs takes longer
  int64_t most_runs = INT64_MAX;         // likewise
  // The incumbent's last measurement. If it is given, one look that is hopeless spares the comparison.
  std::optional<Metrics> sifting;
  Claims harness_claims;  // as in Bout
};

// A FailedRun here is the incumbent's own failure, and no verdict on the candidate.
using Judgement = tl::expected<Verdict, FailedRun>;

// In order: frozen files and build, check, comparison, limits; code layout, or for a server the audit of its answers
// and the sweep; and then the other claims, which only a winner pays for.
class Gate {
 public:
  explicit Gate(const Rig& rig) : m_rig(rig) {}

  [[nodiscard]] Judgement judge(const Candidate& candidate, const Standing& standing, const Notebook& notebook) const;

  // One run, for the knob model; if `verified`, also the check and a comparison of output. It never keeps.
  [[nodiscard]] Judgement screen(const Candidate& candidate, const Version& incumbent, bool verified) const;

 private:
  struct Trial;

  [[nodiscard]] Attempt<Version> prepare(const Candidate& candidate, const Version& incumbent, bool check) const;
  [[nodiscard]] std::optional<Judgement> first_look(Trial& trial) const;
  [[nodiscard]] Judgement measure(Trial& trial) const;
  [[nodiscard]] std::optional<FailedRun> hold_to_limits(Trial& trial) const;
  [[nodiscard]] std::optional<Failure> look_further(Trial& trial, Verdict& verdict) const;
  [[nodiscard]] Judgement weigh(const Candidate& candidate, const Standing& standing, const Notebook& notebook) const;

  const Rig& m_rig;
};

}  // namespace arbor
