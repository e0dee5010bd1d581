#include "knowledge/lesson.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "base/units.h"
#include "store/traits.h"

namespace arbor {
namespace {

constexpr size_t k_most_techniques = 60;

std::string result_of(const Node& node) {
  return node.verdict->effect && !node.failed() ? describe(*node.verdict->effect)
                                                : excerpt(node.verdict->explanation(), 200);
}

// A lone playbook step's id, or empty.
std::string step_of(const Node& node) {
  const Change& change = node.action.change;
  return change.settings.size() == 1 && change.patches.empty() && change.knobs.empty()
             ? change.settings.begin()->second.id
             : "";
}

void add_techniques(const Tree& tree, std::vector<Lesson>& lessons) {
  std::map<std::string, Lesson> latest;
  for (auto node = tree.nodes().rbegin(); node != tree.nodes().rend(); ++node) {
    const Action& action = node->action;
    if (!node->verdict || node->ended(Reason::withdrawn) || (step_of(*node).empty() && action.change.patches.empty()))
      continue;
    if (!node->verdict->effect && !node->failed()) continue;
    const bool stands = std::ranges::find(tree.keeps(), node->id, &Keep::node) != tree.keeps().end();
    if (!stands && (latest.size() >= k_most_techniques || node->ended(Reason::out_of_budget))) continue;
    const std::string key =
        "technique " + (step_of(*node).empty() ? digest(join(action.change.patches, "")) : step_of(*node));
    const char* fate = stands                           ? "kept"
                       : node->ended(Reason::micro_win) ? "the best so far"
                       : node->ended(Outcome::kept)     ? "kept, and later replaced or withdrawn"
                                                        : "not kept";
    std::string text =
        fmt::format("{}{}: {}, {}.", excerpt(action.title),
                    action.target.empty() ? "" : " (in " + excerpt(action.target, 80) + ")", fate, result_of(*node));
    // Later searches look lessons up by what holds their kernel back.
    if (const auto& before = tree.at(*node->parent).verdict->roofline)
      text += fmt::format(" It started from a {} kernel{}.", name_of(before->bound),
                          action.kernel.empty() ? "" : ", on a micro-benchmark");
    if (!action.summary.empty()) text += " " + excerpt(action.summary, 500);
    latest.try_emplace(key, Lesson{.key = key,
                                   .kind = "technique",
                                   .text = text,
                                   .setting = step_of(*node),
                                   .advantage = node->failed() ? 0 : node->verdict->effect->advantage});
  }
  for (const auto& [key, lesson] : latest) lessons.push_back(lesson);
}

// A crash that no constraint explains is still known for those very values.
void add_lone_crashes(const Tree& tree, const Spec& spec, std::vector<Lesson>& lessons) {
  constexpr size_t k_most = 30;
  const size_t before = lessons.size();
  for (const Node& node : tree.nodes()) {
    const Change& change = node.action.change;
    if (!node.ended(Outcome::crashed) || !change.patches.empty() || !change.settings.empty() ||
        lessons.size() == before + k_most || is_forbidden(traits_of(node.candidate, spec), tree.constraints()))
      continue;
    Constraint crash;
    for (const auto& [name, value] : spec.all_knobs(node.candidate.knobs))
      crash.conditions.push_back({name, "=", value});
    lessons.push_back({.key = crash.text(),
                       .kind = "failure",
                       .text = excerpt(crash.text() + node.verdict->explanation(), 600),
                       .conditions = crash.conditions});
  }
}

void add_failures(const Tree& tree, const std::vector<Finding>& findings, std::vector<Lesson>& lessons) {
  for (const Constraint& constraint : tree.constraints()) {
    if (constraint.is_users) continue;  // a wish, and no fact
    const Constraint bare{constraint.conditions};
    // A wrong answer depends on the check, which the next campaign may not share. A crash is a crash.
    const bool crashed = tree.at(constraint.evidence.at(0)).ended(Outcome::crashed);
    lessons.push_back({.key = bare.text(),
                       .kind = "failure",
                       .text = excerpt(constraint.text(), 400),
                       .conditions = crashed ? constraint.conditions : std::vector<Condition>()});
  }
  for (const Finding& finding : findings) {
    if (finding.evidence.empty()) continue;
    const bool warns =
        std::ranges::none_of(finding.evidence, [&](NodeId id) { return tree.at(id).ended(Outcome::kept); });
    lessons.push_back({.key = "finding " + digest(finding.text),
                       .kind = warns ? "failure" : "technique",
                       .text = excerpt(finding.text, 600)});
  }
}

}  // namespace

Trial trial_of(const Node& node, const Tree& tree, const Spec& spec, const Baseline& baseline) {
  const Verdict& verdict = *node.verdict;
  Trial trial{node.id, excerpt(node.action.title), node.action.category, std::string(name_of(verdict.reason))};
  if (node.is_side_branch()) return trial;
  if (node.score && node.score->cost > 0) trial.cost_ratio = node.seconds / node.score->cost;
  if (node.score && node.score->gain > 0 && verdict.effect)
    trial.gain_ratio = verdict.effect->advantage / node.score->gain;
  const std::string& metric = spec.objective.metric;
  const bool is_of_knobs = node.action.change.patches.empty() && node.action.change.settings.empty();
  const bool has_value = verdict.metrics.contains(metric) && !node.failed() && !node.ended(Reason::limit_broken);
  if (!(is_of_knobs && (has_value || node.failed() || node.ended(Reason::limit_broken))) &&
      !(has_value && node.ended(Outcome::kept)))
    return trial;
  trial.knobs = spec.all_knobs(node.candidate.knobs);
  if (node.candidate.tree != tree.at(k_root).candidate.tree || !node.candidate.settings.empty())
    trial.context = digest(node.candidate.tree + describe(traits_of({}, node.candidate.settings)));
  if (!has_value) return trial;
  const double usual = baseline.metrics.at(metric);
  const double now = verdict.metrics.at(metric);
  const double scale = std::max({std::abs(usual), 5 * baseline.noise, 1e-9});
  const double rise = baseline.is_difference ? (now - usual) / scale : std::log(std::max(now / usual, 1e-3));
  trial.value = std::clamp(spec.objective.goal == Goal::max ? rise : -rise, -1e6, 1e6);
  trial.runs = std::max(verdict.plain_runs, 1);
  return trial;
}

double Lesson::weight() const {
  return (1.0 + confirmed) / (1.0 + confirmed + 2.0 * refuted) * std::pow(0.8, std::max(unchecked - 3 * confirmed, 0));
}

std::vector<Lesson> distil(const Tree& tree, const Spec& spec, const std::vector<Finding>& findings) {
  std::vector<Lesson> lessons;
  add_techniques(tree, lessons);
  add_failures(tree, findings, lessons);
  add_lone_crashes(tree, spec, lessons);
  const auto settings = std::ranges::count_if(
      tree.nodes(), [](const Node& node) { return node.verdict && !node.action.change.knobs.empty(); });
  if (settings == 0) return lessons;
  Lesson knobs{.key = "knobs", .kind = "knobs", .knobs = spec.all_knobs(tree.best().candidate.knobs)};
  for (const Keep& keep : tree.keeps()) {
    if (const auto& effect = tree.at(keep.node).verdict->effect; effect && !keep.change.knobs.empty())
      knobs.advantage += effect->advantage;
  }
  knobs.text = fmt::format("The best of {} of the knobs: {}{}.", count_of(settings, "setting"),
                           excerpt(describe(knobs.knobs), 600),
                           tree.best().candidate.knobs.empty() ? ", which are the defaults" : "");
  lessons.push_back(knobs);
  return lessons;
}

std::optional<Check> check_of(const Lesson& lesson, const Tree& tree, const Spec& spec) {
  if (lesson.conditions.empty() && lesson.setting.empty() && lesson.knobs.empty()) return std::nullopt;
  const Constraint crash{lesson.conditions, "", {k_root}};
  const double worthwhile = std::log1p(spec.objective.min_gain);
  const auto agrees = [](bool it_does) { return it_does ? Check::confirmed : Check::refuted; };
  std::optional<Check> check = lesson.conditions.empty() ? std::nullopt : std::optional(Check::unchecked);
  for (const Node& node : tree.nodes()) {
    if (!node.verdict || node.is_side_branch() || (!node.failed() && node.verdict->metrics.empty())) continue;
    const auto& effect = node.verdict->effect;
    if (!lesson.conditions.empty() && crash.forbids(traits_of(node.candidate, spec))) {
      if (!node.ended(Outcome::crashed)) return Check::refuted;
      check = Check::confirmed;
    }
    if (!lesson.setting.empty() && step_of(node) == lesson.setting)
      return agrees((effect && !node.failed() && effect->advantage >= worthwhile) == (lesson.advantage >= worthwhile));
    if (lesson.advantage > 0 && !lesson.knobs.empty() && node.parent &&
        spec.all_knobs(node.candidate.knobs) == lesson.knobs) {
      const auto value = [&](const Node& of) {
        return of.verdict->metrics.at(spec.objective.metric) * (spec.objective.goal == Goal::max ? 1 : -1);
      };
      return agrees(!node.failed() && value(node) > value(tree.at(k_root)));
    }
  }
  return check;
}

}  // namespace arbor
