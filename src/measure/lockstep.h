#pragma once

#include "stats/effect.h"
#include "workload/workload.h"

// Lockstep alternates two runs on the same cores, so that both meet the same noise. It is precise, and its errors are
// as repeatable as its truths. These rules say when it may be used and believed; docs/evaluation.md gives the reasons.
namespace arbor {

// Why this workload's runs cannot be made in lockstep; empty if they can.
std::string obstacle_to_lockstep(const Workload& workload);

// How to slice the next pair. Nothing if the plain runs are too short, or idle for part of their time: a stopped
// program's sleep would pass in the other's turn, for free.
std::optional<Slices> plan_slices(const Pairs& plain, const Pairs& lockstep);

// Why the lockstep pairs cannot be believed, going by the plain pairs of the same comparison; nothing if they can.
// `usual_spread` is that of a plain pair.
std::optional<std::string> lockstep_doubt(const Pairs& plain, const Pairs& lockstep, double usual_spread);

// Whether the two kinds of pair give ratios that differ beyond their intervals.
bool ratios_disagree(const Pairs& plain, const Pairs& lockstep);

// Whether the sides differ in memory use. Stopping a program empties its caches, which can hide such a gain.
bool memory_differs(const Pairs& plain);

}  // namespace arbor
