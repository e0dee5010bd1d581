#include "propose/agent/planner.h"

#include <algorithm>

#include "base/error.h"
#include "propose/agent/prompts.h"

namespace arbor {
namespace {

constexpr size_t k_most_proposed = 8;
constexpr int64_t k_most_turns = 12;

}  // namespace

std::optional<Mandate> mandate_from(const Json& action) {
  Mandate mandate{.title = excerpt(text_field(action, "title"), 120),
                  .target = excerpt(text_field(action, "target"), 200),
                  .instructions = clipped(text_field(action, "instructions"), 5000),
                  .share = std::clamp(number_field(action, "share").value_or(0.1), 0.0, 1.0),
                  .speedup = std::clamp(number_field(action, "speedup").value_or(1.3), 1.01, 100.0)};
  if (const std::string layer = lower(trim(text_field(action, "layer"))); is_among(layer, stack_layers()))
    mandate.layer = layer;
  return mandate.title.empty() || trim(mandate.instructions).empty() ? std::nullopt : std::optional(mandate);
}

double share_of(const Mandate& mandate, const Profile& profile) {
  const auto measured = std::ranges::find(profile.finest(), mandate.target, &Bottleneck::name);
  return measured == profile.finest().end() ? mandate.share : std::max(measured->share, measured->inclusive);
}

Report plan_with_model(const ModelTask& model_task, const Library& library, const ExperimentRunner& probe,
                       const std::string& tree, const std::string& brief) {
  Report report;
  const auto take_plan = [&](const Json& arguments) -> ToolText {
    if (!field(arguments, "actions").is_array())
      return tl::unexpected<std::string>("Give `actions`: a list, which may be empty.");
    report.mandates.clear();
    for (const Json& action : arguments["actions"]) {
      const auto mandate = mandate_from(action);
      if (!mandate) return tl::unexpected<std::string>("Each action needs a title and instructions.");
      if (report.mandates.size() < k_most_proposed) report.mandates.push_back(*mandate);
    }
    report.escalation = excerpt(text_field(arguments, "escalate"), 500);
    return "";
  };
  report.failure = deliberate(model_task, library,
                              {"orchestrator", "orchestrator", tree, brief, "propose", k_most_turns, probe}, take_plan);
  if (report.failure) report.mandates.clear();
  report.outcome = "proposed " + count_of(static_cast<int64_t>(report.mandates.size()), "action");
  return report;
}

std::optional<Mandate> second_look(const BriefContext& context) {
  // After a large gain, the path that had it may be too short for the profile.
  std::string target;
  for (const Keep& keep : context.tree.keeps()) {
    const std::string& name = context.tree.at(keep.node).action.target;
    if (!name.empty() && share_in(context.first_profile, identifier_in(name)) > 0.1) target = name;
  }
  const auto is_worth_it = [](const HotSpot& spot) {
    return spot.is_editable && spot.bottleneck.inclusive >= 0.1 && !spot.bottleneck.name.starts_with('<');
  };
  if (const auto hottest = std::ranges::find_if(context.hot_spots, is_worth_it); hottest != context.hot_spots.end())
    target = hottest->bottleneck.name;
  if (target.empty()) return std::nullopt;
  return Mandate{
      .title = "Look again at " + excerpt(target, 80), .target = target, .instructions = prompt_text("second-look")};
}

std::vector<Mandate> plan_by_rules(const BriefContext& context, size_t wanted) {
  std::map<std::string, size_t> attempts;
  std::map<std::string, size_t> under_way;
  for (const auto& [target, patches] : context.tree.counts().patches_by_target) attempts[target] = patches.count;
  for (const Task& task : context.tasks) {
    attempts[task.mandate.target] += task.duty == Duty::write ? 1 : 0;
    under_way[task.mandate.target] += task.duty == Duty::write && task.stage != Stage::closed ? 1 : 0;
  }
  // The program as a whole stands for what a profile does not show.
  std::map<std::string, double> shares{{"", 0.1}};
  for (const HotSpot& spot : context.hot_spots) {
    if (spot.is_editable) shares[spot.bottleneck.name] = spot.bottleneck.share;
  }
  if (shares.size() == 1) shares[""] = 1;
  std::vector<Mandate> mandates;
  while (mandates.size() < wanted) {
    // Two at work on one function would undo each other.
    const auto promise = [&](const auto& spot) {
      return spot.second / static_cast<double>(1 + attempts[spot.first] + 4 * under_way[spot.first]);
    };
    const auto [target, share] = *std::ranges::max_element(shares, {}, promise);
    const Angle& angle = angles()[attempts[target]++ % angles().size()];
    ++under_way[target];
    mandates.push_back({fmt::format("{} in {}", angle.title, target.empty() ? "the program" : excerpt(target, 80)),
                        angle.layer, target, angle.instructions, share});
  }
  return mandates;
}

}  // namespace arbor
