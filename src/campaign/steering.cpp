#include "campaign/steering.h"

#include <re2/re2.h>

#include "base/error.h"
#include "base/interrupt.h"
#include "base/units.h"
#include "campaign/closing_proof.h"
#include "campaign/commands.h"
#include "campaign/opening.h"
#include "campaign/stability.h"
#include "campaign/summary.h"
#include "store/traits.h"

namespace arbor {
namespace {

constexpr size_t k_most_hints = 8;
constexpr int k_polls_for_an_answer = 20;

Condition step_condition(const std::string& id, const std::vector<Playbook>& playbooks) {
  Strings ids;
  for (const Playbook& playbook : playbooks) {
    for (const Step& step : playbook.steps) {
      if (step.setting.id == id) return {"[" + step.group + "]", "=", id};
      ids.push_back(step.setting.id);
    }
  }
  throw Error(
      Fault::usage,
      R"("{}" is neither a condition such as "BATCH >= 64" nor a playbook step such as "{}". For advice in words, use `arbor hint`)",
      excerpt(id), nearest(id, ids));
}

Condition condition_from(const std::string& typed, const Spec& spec, const std::vector<Playbook>& playbooks) {
  Condition condition;
  if (!RE2::FullMatch(typed, R"((\w+)\s*(==?|!=|[<>]=?)\s*(.*))", &condition.name, &condition.relation,
                      &condition.value))
    return step_condition(typed, playbooks);
  if (condition.relation == "==") condition.relation = "=";
  if (condition.relation == "=" || condition.relation == "!=") {
    const auto [name, value] = *checked_knobs({{condition.name, condition.value}}, spec).begin();
    return {name, condition.relation, value};
  }
  const Knob& knob = knob_named(condition.name, spec);
  const auto bound = parse_quantity(condition.value);
  if (!knob.is_ordered() || !bound || !bound->unit.empty())
    throw Error(Fault::usage, R"("{}" does not compare two numbers. {} is {}; use = or !=)", excerpt(typed), knob.name,
                knob.describe());
  return {knob.name, condition.relation, fmt::format("{}", bound->value)};
}

bool is_searching(const Project& project) {
  const auto holder = Lock::holder(project.state_folder());
  return holder && holder->campaign == project.name() && holder->command == "run";
}

// Nothing if the search ended without taking it.
std::optional<Delivery> post(const Project& project, const Store& store, const Order& order, Observer& observer) {
  const bool is_stop = order.kind == Order::Kind::stop;
  const int64_t ticket = store.inbox().post({.order = order});
  if (is_stop) observer.on_note("The campaign stops after its closing proof. Ctrl-C ends only this wait.");
  for (int polls = 0; is_searching(project); ++polls) {
    if (!is_stop && !store.inbox().requests().contains(ticket)) return Delivery::done;
    if (!is_stop && polls == k_polls_for_an_answer) return Delivery::queued;
    if (is_stop) observer.on_progress(store.outlook().activity, std::nullopt, "");
    pause_for(0.1);
  }
  const bool was_taken = is_stop || !store.inbox().requests().contains(ticket);
  store.inbox().cancel(ticket);
  return was_taken ? std::optional(Delivery::done) : std::nullopt;
}

}  // namespace

std::vector<Condition> conditions_from(const std::string& typed, const Spec& spec,
                                       const std::vector<Playbook>& playbooks) {
  std::string parts = typed;
  RE2::GlobalReplace(&parts, R"((?i)\s+(and|with)\s+|&&)", "\n");
  std::vector<Condition> conditions;
  for (const auto part : split(parts, "\n"))
    conditions.push_back(condition_from(std::string(trim(part)), spec, playbooks));
  if (conditions.empty()) throw Error(Fault::usage, R"(say what to avoid, such as "BATCH >= 64")");
  if (Constraint{.conditions = conditions, .is_users = true}.forbids(spec.all_knobs({})))
    throw Error(
        Fault::usage,
        R"(avoiding "{}" would rule out the original. State what must not be used, or change the knob's default and use `arbor run --fresh`)",
        excerpt(typed));
  return conditions;
}

std::optional<Action> second_chance(const std::set<NodeId>& pardoned, const Tree& tree, const Spec& spec) {
  for (const NodeId id : pardoned) {
    const Node& failed = tree.at(id);
    const Change& change = failed.action.change;
    const Candidate& best = tree.best().candidate;
    if (!is_applicable(change, best, spec) || is_forbidden(traits_after(change, best, spec), tree.constraints()) ||
        tree.was_taken_up(id, Origin::retry))
      continue;
    return Action{failed.action.title + ", again as its constraint was lifted",
                  failed.action.category,
                  Origin::retry,
                  Depth::gate,
                  change,
                  {id}};
  }
  return std::nullopt;
}

void obey(const Order& order, Session& session) {
  CampaignState& state = session.state();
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
      session.bench().constraints().constrain({.conditions = order.conditions, .cause = order.text, .is_users = true});
      enforce_constraints(session.bench());
      break;
    case Order::Kind::lift:
      for (const Constraint& constraint : std::vector(state.tree().constraints())) {
        if (constraint.conditions == order.conditions) session.bench().constraints().lift(constraint);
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

Delivery deliver(const Project& project, const Order& order, Observer& observer) {
  const Store store = read_campaign(project);
  if (const auto delivery = is_searching(project) ? post(project, store, order, observer) : std::nullopt)
    return *delivery;
  if (order.kind == Order::Kind::pause || order.kind == Order::Kind::resume) return Delivery::not_running;
  const bool is_stop = order.kind == Order::Kind::stop;
  if (const Summary summary = summarise(project); is_stop && summary.state == "finished" && summary.proof)
    return Delivery::not_running;

  Configuration configuration(project);
  configuration.spec.budget.seconds = std::max(configuration.spec.budget.seconds, store.header().given_seconds);
  Lock lock = require_lock(project, is_stop ? "stop" : "constrain");
  if (store.node_count() == 0) require_committed(project, configuration.spec);  // it starts again
  Session session(std::move(lock), project, configuration, false, observer);
  if (order.kind == Order::Kind::hint || order.kind == Order::Kind::forget_hints) {  // these need no build
    obey(order, session);
    return Delivery::done;
  }
  if (is_stop) cancel_jobs(project);
  session.perform(is_stop, [&]() -> std::optional<Stop> {
    session.bench().settle_unfinished(false);
    obey(order, session);
    if (!is_stop) return std::nullopt;
    if (needs_proof(session.bench(), session.state())) prove(session.bench(), session.state());
    return stopped_by_user();
  });
  return Delivery::done;
}

}  // namespace arbor
