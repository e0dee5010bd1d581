#include "campaign/search_loop.h"

#include <fmt/format.h>

#include "base/interrupt.h"
#include "base/units.h"
#include "campaign/closing_proof.h"
#include "campaign/profiling.h"
#include "campaign/requests.h"
#include "campaign/stability.h"

namespace arbor {
namespace {

// Serves the inbox, and stands still for as long as the campaign is paused.
std::optional<Stop> heed_user(Campaign& campaign) {
  CampaignState& state = campaign.state();
  while (state.is_paused() || !state.store().inbox().requests().empty()) {
    campaign.executor().before_running();
    serve_inbox(campaign);
    if (state.is_told_to_stop()) {
      serve_inbox(campaign, true);
      state.set_paused(false);
      return stopped_by_user();
    }
    if (state.is_paused() && !campaign.executor().wait()) pause_for(0.2);
  }
  return std::nullopt;
}

std::optional<Stop> if_target_is_proven(Campaign& campaign) {
  const auto& target = campaign.spec().objective.target;
  if (!target || campaign.tree().keeps().empty() || campaign.state().budget().gap() > 1e-9) return std::nullopt;
  const auto& proof = campaign.state().header().proof;
  if (!proof || proof->node != campaign.tree().best().id) prove(campaign);
  if (!proof->proven) return std::nullopt;
  const Effect& effect = *proof->effect;
  if ((effect.is_difference ? effect.low * effect.advantage / effect.value : effect.low) < *target - 1e-9)
    return std::nullopt;
  return Stop{"target", fmt::format("the target of {} is reached", format_gain(*target))};
}

// Each of these may change the best version, so the proposers are told last.
std::optional<Stop> take_stock(Campaign& campaign, Orchestrator& orchestrator, Stability& stability) {
  Budget& budget = campaign.state().budget();
  if (auto stop = heed_user(campaign)) return stop;
  enforce_constraints(campaign);  // a candidate may have been submitted before a constraint came
  if (auto stop = if_target_is_proven(campaign)) return stop;
  if (auto stop = budget.reason_to_stop()) return stop;
  const Headroom room = budget.headroom(campaign.executor().backlog());
  if (auto stop = stability.review(std::min(room.runs, room.candidates))) return stop;
  orchestrator.catch_up();
  return orchestrator.reason_to_stop(false);
}

Stop loop(Campaign& campaign, Orchestrator& orchestrator, Stability& stability) {
  Budget& budget = campaign.state().budget();
  Executor& executor = campaign.executor();
  for (NodeId profiled = -1; true;) {
    if (auto stop = take_stock(campaign, orchestrator, stability)) return *stop;
    // A new best version gets a new profile, which opens new actions.
    if (const NodeId best = campaign.tree().best().id; std::exchange(profiled, best) != best)
      orchestrator.consider(profile_of_best(campaign));

    std::optional<Proposal> proposal;
    while (executor.has_room() && (proposal = orchestrator.pick())) {
      if (auto stop = budget.admit(proposal->action)) return *stop;
      campaign.submit(*proposal);
    }

    if (const auto result = executor.next_result()) {
      const auto node = campaign.commit(*result);
      if (node && campaign.tree().at(*node).ended(Reason::out_of_budget) && !campaign.state().is_told_to_stop())
        return budget.out_of_room();
    } else if (const bool is_evaluating = executor.wait(); !orchestrator.wait() && !is_evaluating) {
      return orchestrator.reason_to_stop(true).value_or(budget.nothing_left(false));
    }
  }
}

}  // namespace

Stop search(Campaign& campaign, Orchestrator& orchestrator, const fs::path& folder) {
  Stability stability(campaign, folder);
  campaign.executor().resume();
  const std::shared_ptr<void> cancel(nullptr, [&](void* /*nothing*/) { campaign.executor().cancel(); });
  Stop stop = loop(campaign, orchestrator, stability);
  orchestrator.catch_up();
  campaign.state().set_prospects({});
  return stop;
}

void close_search(Campaign& campaign) {
  // A constraint that arrives during the proof may change what is to be proven.
  for (NodeId proven = -1; proven != campaign.tree().best().id; serve_inbox(campaign, true)) {
    if (needs_proof(campaign)) prove(campaign);
    proven = campaign.tree().best().id;
  }
}

}  // namespace arbor
