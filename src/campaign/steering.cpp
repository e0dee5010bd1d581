#include "campaign/steering.h"

#include <re2/re2.h>

#include "base/error.h"
#include "base/interrupt.h"
#include "base/units.h"
#include "campaign/closing_proof.h"
#include "campaign/commands.h"
#include "campaign/opening.h"
#include "campaign/requests.h"
#include "campaign/stability.h"
#include "campaign/summary.h"
#include "store/traits.h"

namespace arbor {
namespace {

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

Delivery deliver(const Project& project, const Order& order, Observer& observer) {
  const Store store = read_campaign(project);
  if (const auto delivery = is_searching(project) ? post(project, store, order, observer) : std::nullopt)
    return *delivery;
  if (order.kind == Order::Kind::pause || order.kind == Order::Kind::resume) return Delivery::not_running;
  const bool is_stop = order.kind == Order::Kind::stop;
  if (const Summary summary = summarise(project); is_stop && summary.state == "finished" && summary.proof)
    return Delivery::not_running;

  Configuration configuration(project);
  configuration.spec.budget.seconds =
      std::max(configured_seconds(configuration.spec.budget, store.header().baseline), store.header().given_seconds);
  Lock lock = require_lock(project, is_stop ? "stop" : "constrain");
  if (store.node_count() == 0) require_committed(project, configuration.spec);  // it starts again
  Session session(std::move(lock), project, configuration, false, observer);
  if (order.kind == Order::Kind::hint || order.kind == Order::Kind::forget_hints) {  // these need no build
    obey(order, session.campaign());
    return Delivery::done;
  }
  if (is_stop) cancel_jobs(project);
  session.perform(is_stop, [&]() -> std::optional<Stop> {
    session.campaign().settle_unfinished(false);
    obey(order, session.campaign());
    if (!is_stop) return std::nullopt;
    if (needs_proof(session.campaign())) prove(session.campaign());
    return stopped_by_user();
  });
  return Delivery::done;
}

}  // namespace arbor
