#pragma once

#include "stats/effect.h"
#include "workload/formats/same_output.h"
#include "workload/server/block.h"

namespace arbor {

// Where a comparison's pairs go as they are measured, and those that an unfinished attempt at it already paid for.
struct Notebook {
  std::function<void(const Pair&)> record = [](const Pair& /*pair*/) {};
  Pairs earlier;
};

// `check = "true"`: the user wants no guard of correctness.
inline bool is_waived(const Spec& spec) {
  return spec.target.check == "true" && !spec.serve;
}

// The user's knobs may be meant to change what a benchmark reports beside its own metric. So where they may be the
// cause, or the check is waived, only what it calls an answer must stay.
bool compares_all_output(const Spec& spec, bool knobs_may_differ);

// Runs two versions against each other, a pair at a time: one fresh seed, a random order, and outputs compared.
// Of servers, a pair is a Block, with a new start of each.
class PairedRunner {
 public:
  // The arguments must outlive it.
  PairedRunner(const Rig& rig, const Version& incumbent, const Version& candidate, Notebook notebook);

  // `stretch`: see Meter::allow.
  [[nodiscard]] bool affords_pair(bool stretch = false) const;

  [[nodiscard]] std::optional<FailedRun> warm_up();
  [[nodiscard]] std::optional<FailedRun> add_plain();
  // The reason, if the pair is void. That is no verdict on either side.
  [[nodiscard]] std::optional<std::string> add_lockstep(Slices slices);

  // False after a void lockstep pair, until its seed has been run plainly.
  [[nodiscard]] bool is_settled() const { return m_suspect_seed == 0; }
  // Whether it has run servers itself.
  [[nodiscard]] bool has_started() const { return m_has_started; }
  [[nodiscard]] const Version& incumbent() const { return m_incumbent; }
  [[nodiscard]] const Version& candidate() const { return m_candidate; }
  [[nodiscard]] const Pairs& warm_ups() const { return m_warm_ups; }
  [[nodiscard]] const Pairs& plain() const { return m_plain; }
  [[nodiscard]] const Pairs& lockstep() const { return m_lockstep; }
  // The end of what the candidate last printed.
  [[nodiscard]] const std::string& latest_output() const { return m_latest_output; }
  [[nodiscard]] Advantages advantages(const Pairs& pairs) const;

  // The incumbent's latest plain run, or else its warm-up. A server has none.
  struct Reference {
    Seed seed = 0;
    Run run;
  };
  [[nodiscard]] const Reference& reference() const { return m_reference; }
  // Runs another build of the candidate on that seed. If it `compares`, its output must be the same too.
  [[nodiscard]] std::optional<Failure> rerun(const Version& version, bool compares) const;

  // For a candidate that changes more than knobs, which then excuse nothing.
  void compare_all_output() { m_compares_all = compares_all_output(m_rig.spec, false); }
  // The first difference that was let pass; see compares_all_output().
  [[nodiscard]] const std::string& tolerated_difference() const { return m_tolerated; }
  [[nodiscard]] bool compares_seeded_answer() const;
  [[nodiscard]] int64_t pairs_compared() const {
    return std::ssize(m_warm_ups) + std::ssize(m_plain) + std::ssize(m_lockstep);
  }

 private:
  tl::expected<Pair, FailedRun> run_pair(bool warm_up);
  tl::expected<Pair, FailedRun> run_starts();
  [[nodiscard]] size_t runs_on_each_start() const;
  Attempt<Run> run(Side side, Seed seed, bool warm_up);
  [[nodiscard]] std::optional<Failure> disagreement(const RunPair& runs);
  [[nodiscard]] std::optional<std::string> difference(const Run& expected, const Run& actual) const;
  [[nodiscard]] bool learns_variation(const Run& first, const Run& second);

  const Rig& m_rig;
  const Version& m_incumbent;
  const Version& m_candidate;
  Notebook m_notebook;
  OutputComparer m_outputs;
  Pairs m_warm_ups, m_plain, m_lockstep;
  Reference m_reference;
  std::string m_latest_output, m_tolerated;
  bool m_compares_all;
  double m_pair_seconds;
  bool m_has_started = false;
  Seed m_suspect_seed = 0;  // it went wrong in lockstep, so the next plain pair tries it again
};

}  // namespace arbor
