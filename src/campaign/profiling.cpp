#include "campaign/profiling.h"

#include <fmt/core.h>

#include "workload/profiler.h"

namespace arbor {
namespace {

// The harness is no part of the kernel, so a sampled profile would mislead.
std::string kernel_diagnosis(const Node& node) {
  const auto& roofline = node.verdict->roofline;
  return roofline ? fmt::format("The kernel is {}.\n{}", describe(*roofline), join(roofline->details, "\n"))
                  : "The kernel has no roofline.";
}

}  // namespace

Profile profile_of_best(Campaign& campaign) {
  CampaignState& state = campaign.state();
  const Spec& spec = state.spec();
  const Baseline& baseline = state.baseline();
  const NodeId node = campaign.tree().best().id;
  if (const auto stored = state.store().profile(node); stored && is_current(*stored, spec)) return *stored;
  const bool has_work = baseline.cpu_seconds >= 0.01 || !spec.target.profile.empty() || spec.workload.stays_up;
  if (spec.kernel) return {.source = "the kernel's harness", .diagnosis = kernel_diagnosis(campaign.tree().best())};
  if (!has_work && state.is_budgeted())
    return {.source = "Arbor's sampler", .diagnosis = "The benchmark uses too little CPU time to sample."};
  if (!state.budget().affords(4, 6 * state.budget().run_seconds())) return {};
  state.set_activity("profiling");
  Profile profile = campaign.executor().evaluator().profile(campaign.best()).value_or(Profile{});
  state.store().save(node, profile);
  if (state.is_budgeted() && (profile.samples >= 20 || profile.source.empty() || !spec.target.profile.empty()))
    state.note("Profile: " + profile.diagnosis);
  return profile;
}

}  // namespace arbor
