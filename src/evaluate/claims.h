#pragma once

#include "measure/paired_runner.h"

namespace arbor {

// What it takes for anything but a user's knob to be kept.
enum class ChangeKind { knobs, built_in_step, source };

// Why nothing would guard the answer against such a change; nothing if something does, or the user has waived that.
std::optional<std::string> lack_of_guard(const Spec& spec, const Baseline& baseline, ChangeKind kind);

// What a comparison has shown of the candidate's answers, with `checks` passed checks.
Claim answer_claim(const PairedRunner& runner, int checks);

// Checks `version` up to `count` more times on fresh seeds, while that takes under `seconds` or half a minute.
struct RepeatedCheck {
  int passes = 0;
  std::optional<FailedRun> failed;
};
RepeatedCheck repeat_check(Workload& workload, const Version& version, int count, double seconds);

// The claims beyond `faster`, for a candidate that has won in `runner` within `seconds`. It stops at the first that
// fails, and returns why. The cheap ones come first. A `guards_work` that is in `claims` already stands.
std::optional<Failure> examine_claims(const PairedRunner& runner, const Version& original, double seconds,
                                      Claims& claims);

// The claim that a verdict's reason speaks against, if any.
std::optional<Claim> refuted_claim(const Verdict& verdict);

}  // namespace arbor
