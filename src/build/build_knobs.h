#pragma once

#include "build/version.h"
#include "config/spec.h"
#include "exec/checkouts.h"

// Finding out which knobs the build reads, so that the others need no rebuild.
namespace arbor {

constexpr double k_cheap_trial = 10;  // seconds of a build

// By where the knob is named. Nothing where only a trial build can tell.
std::optional<bool> guess_whether_build_reads(const std::string& knob, const Spec& spec, const Repository& repository,
                                              const Build& original);

// The value for that trial.
std::string far_value(const Knob& knob);

// Whether the trial made other programs or data than the original, leaving aside the build tools' own records.
bool products_differ(const Build& original, const Checkout& original_checkout, const Build& trial,
                     const Checkout& trial_checkout);

}  // namespace arbor
