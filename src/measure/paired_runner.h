#pragma once

#include "stats/effect.h"
#include "workload/formats/same_output.h"
#include "workload/workload.h"

namespace arbor {

// Takes each pair as it is measured.
using OnPair = std::function<void(const Pair&)>;

// The user's knobs may be meant to change what a benchmark reports beside its own metric. So where they may be the
// cause, or the check is waived, only what it calls an answer must stay.
bool compares_all_output(const Spec& spec, bool knobs_may_differ);

// Runs two versions against each other, a pair at a time: one fresh seed, a random order, and outputs compared.
class PairedRunner {
 public:
  // The references must outlive it. `earlier` is what an unfinished attempt at the same comparison has paid for.
  PairedRunner(Workload& workload, const Version& incumbent, const Version& candidate, OnPair on_pair = {},
               const Pairs& earlier = {});

  // `stretch`: see Allowance.
  [[nodiscard]] bool affords_pair(bool stretch = false) const;

  // These do nothing for a workload that warms itself up.
  [[nodiscard]] std::optional<FailedRun> warm_up();
  [[nodiscard]] std::optional<FailedRun> fill_caches() {
    return m_workload.spec().sandbox.caches.empty() ? std::nullopt : warm_up();
  }

  [[nodiscard]] std::optional<FailedRun> add_plain(bool is_brief = false);
  // The reason, if the pair is void. That is no verdict on either side.
  [[nodiscard]] std::optional<std::string> add_lockstep(Slices slices);

  // False after a void lockstep pair, until its seed has been run plainly.
  [[nodiscard]] bool is_settled() const { return m_suspect_seed == 0; }
  // Whether it has run a pair itself, and does not have just earlier ones.
  [[nodiscard]] bool has_run() const { return m_reference.seed != 0; }
  // The next plain pair gets this seed in place of a fresh one.
  void repeat(Seed seed) { m_suspect_seed = seed; }
  [[nodiscard]] Workload& workload() const { return m_workload; }
  [[nodiscard]] const Version& incumbent() const { return m_incumbent; }
  [[nodiscard]] const Version& candidate() const { return m_candidate; }
  [[nodiscard]] const Pairs& warm_ups() const { return m_warm_ups; }
  [[nodiscard]] const Pairs& plain() const { return m_plain; }
  [[nodiscard]] const Pairs& lockstep() const { return m_lockstep; }
  // The end of what the candidate last printed.
  [[nodiscard]] const std::string& latest_output() const { return m_latest_output; }
  [[nodiscard]] Advantages advantages(const Pairs& pairs) const;

  // The incumbent's latest plain run, or else its warm-up.
  struct Reference {
    Seed seed = 0;
    Run run;
  };
  [[nodiscard]] const Reference& reference() const { return m_reference; }
  // Runs another build of the candidate on that seed. If it `compares`, its output must be the same too.
  [[nodiscard]] std::optional<Failure> rerun(const Version& version, bool compares) const;

  // For a candidate that changes more than knobs, which then excuse nothing.
  void compare_all_output() { m_compares_all = compares_all_output(m_workload.spec(), false); }
  // From now on, a candidate that reports other cases or another answer is still measured.
  void allow_other_results() { m_allows_other_results = true; }
  // The first time that it gave another answer, or did other work.
  [[nodiscard]] const std::optional<Failure>& other_result() const { return m_other_result; }
  // The first difference that was let pass; see compares_all_output().
  [[nodiscard]] const std::string& tolerated_difference() const { return m_tolerated; }
  [[nodiscard]] bool compares_seeded_answer() const;
  [[nodiscard]] int64_t pairs_compared() const {
    return std::ssize(m_warm_ups) + std::ssize(m_plain) + std::ssize(m_lockstep);
  }

 private:
  tl::expected<Pair, FailedRun> run_pair(bool warm_up, bool is_brief = false);
  [[nodiscard]] bool lets_pass(const Failure& failure);
  [[nodiscard]] std::optional<Failure> disagreement(const RunPair& runs);
  [[nodiscard]] std::optional<std::string> difference(const Run& expected, const Run& actual) const;
  [[nodiscard]] bool learns_variation(const Run& first, const Run& second);

  Workload& m_workload;
  const Version& m_incumbent;
  const Version& m_candidate;
  OnPair m_on_pair;
  OutputComparer m_outputs;
  Pairs m_warm_ups, m_plain, m_lockstep;
  Reference m_reference;
  std::string m_latest_output, m_tolerated;
  bool m_compares_all;
  double m_pair_seconds;
  bool m_allows_other_results = false;
  std::optional<Failure> m_other_result;
  Seed m_suspect_seed = 0;  // it went wrong in lockstep, so the next plain pair tries it again
};

}  // namespace arbor
