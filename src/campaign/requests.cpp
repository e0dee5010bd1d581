#include "campaign/requests.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/error.h"
#include "base/secrets.h"
#include "campaign/configuration.h"
#include "campaign/stability.h"
#include "evaluate/claims.h"
#include "propose/agent/balance.h"

namespace arbor {
namespace {

constexpr size_t k_most_hints = 8;

// The folder is a copy of the original or of the best version: whichever it is closer to.
std::string patch_from(const fs::path& folder, const Campaign& campaign) try {
  const Sources& sources = campaign.sources();
  const auto patch_on = [&](const Candidate& version, Strings& left_out) {
    return sources.diff(version.tree, sources.snapshot(folder, version.tree, left_out));
  };
  Strings beside_original;
  Strings beside_best;
  const std::string on_original = patch_on(campaign.original(), beside_original);
  const std::string on_best = patch_on(campaign.best(), beside_best);
  const bool is_of_best = on_best.size() <= on_original.size();
  if (const Strings& left_out = is_of_best ? beside_best : beside_original; !left_out.empty())
    campaign.state().observer().on_note(
        fmt::format("These untracked files are no part of the change until you `git add` them: {}",
                    excerpt(join(left_out, ", "), 500)));
  return is_of_best ? on_best : on_original;
} catch (const Error& error) {
  if (error.fault() == Fault::interrupted) throw;
  throw Error(Fault::usage, "cannot take the changes in {}: {}. Name a readable copy of the repository",
              folder.string(), error.what());
}

Reply reply_to(const Request& request, Campaign& campaign) {
  try {
    return {try_request(campaign, request)};
  } catch (const Error& error) {
    if (error.fault() != Fault::usage) throw;
    return {.error = error.what()};
  }
}

}  // namespace

void refuse_secrets(const Strings& patches) {
  if (std::ranges::any_of(patches, holds_secret))
    throw Error(Fault::usage, "the patch holds one of the keys in your environment. Take it out");
}

NodeId try_request(Campaign& campaign, const Request& request) {
  const Spec& spec = campaign.spec();
  Action action{
      request.title, "application", Origin::user, Depth::gate, {request.patches, checked_knobs(request.knobs, spec)}};
  action.target = request.target;
  if (!request.folder.empty()) {
    action.change.patches.push_back(patch_from(request.folder, campaign));
    if (action.change.patches.back().empty())
      throw Error(Fault::usage, "{} holds no change to the sources. Edit something there", request.folder);
  }
  refuse_secrets(action.change.patches);
  if (action.change.patches.empty()) {
    const std::string& layer = spec.find_knob(action.change.knobs.begin()->first)->layer;
    action.category = layer.empty() ? "knobs" : layer;
  } else if (const auto lack = lack_of_guard(spec, campaign.state().baseline(), ChangeKind::source)) {
    throw Error(Fault::usage, "{}", *lack);
  }
  const auto candidate = campaign.sources().changed(campaign.best(), action.change);
  if (!candidate) {
    throw Error(Fault::usage,
                "{}. It must be a unified diff against the best version so far, which is on the branch {}",
                candidate.error().detail, campaign.state().header().branch);
  }
  if (const Constraint* broken = users_objection(*candidate, campaign.tree(), spec))
    throw Error(Fault::usage, "you said to {}. Lift that first, with `arbor constrain --lift`", broken->text());
  return campaign.attempt({.action = action});
}

void serve_inbox(Campaign& campaign, bool only_orders) {
  CampaignState& state = campaign.state();
  const Store& store = state.store();
  for (const auto& [ticket, request] : store.inbox().requests()) {
    if (request.order ? request.order->kind == Order::Kind::stop : only_orders || state.is_told_to_stop()) continue;
    if (!store.inbox().requests().contains(ticket)) continue;  // it was taken back meanwhile
    state.set_budgeted(false);
    if (request.finding) store.save(with_recorded_evidence(*request.finding, state.tree()));
    if (request.order) obey(*request.order, campaign);
    if (request.finding || request.order) {
      store.inbox().cancel(ticket);
    } else {
      store.inbox().answer(ticket, reply_to(request, campaign));
    }
    state.set_budgeted(true);
  }
}

void obey(const Order& order, Campaign& campaign) {
  CampaignState& state = campaign.state();
  Strings& hints = state.header().hints;
  switch (order.kind) {
    case Order::Kind::hint:
      std::erase(hints, order.text);
      hints.push_back(order.text);
      if (hints.size() > k_most_hints) hints.erase(hints.begin());
      state.note("Hint: " + order.text);
      break;
    case Order::Kind::forget_hints:
      hints.clear();
      break;
    case Order::Kind::avoid:
      campaign.constraints().constrain({.conditions = order.conditions, .cause = order.text, .is_users = true});
      enforce_constraints(campaign);
      break;
    case Order::Kind::lift:
      for (const Constraint& constraint : std::vector(state.tree().constraints())) {
        if (constraint.conditions == order.conditions) campaign.constraints().lift(constraint);
      }
      break;
    case Order::Kind::pause:
    case Order::Kind::resume:
      state.set_paused(order.kind == Order::Kind::pause);
      state.note(state.is_paused() ? "Paused. `arbor resume` goes on." : "Resumed.");
      break;
    case Order::Kind::stop:
      break;
  }
  state.save();
}

}  // namespace arbor
