#pragma once

#include "evaluate/evaluator.h"
#include "state/campaign_state.h"

namespace arbor {

constexpr const char* k_unseen_compiler =
    "the build calls no compiler through PATH, so compiler settings cannot be tried. Name the compiler without its "
    "folder";

// What a search starts from. Each takes a station that has built its original, and stores no node.

// Calibrates the campaign's station, warns of what that shows, and returns the tree's root.
Node measure_baseline(Station& station, CampaignState& state);

// The stored best version, built again. Throws if it no longer builds, or fails a check that is new.
Version restore_best(Station& station, CampaignState& state);

// Calibrates a kernel's station, and returns the best version as measured there: the node that its subtree grows from.
Node measure_subtree_root(Station& station, const std::string& kernel, CampaignState& state);

}  // namespace arbor
