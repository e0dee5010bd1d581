#include "cli/steering_commands.h"

#include "base/error.h"
#include "campaign/steering.h"
#include "campaign/summary.h"
#include "cli/console.h"
#include "cli/json_parts.h"
#include "cli/json_views.h"
#include "cli/text_views.h"

namespace arbor {
namespace {

constexpr size_t k_longest_hint = 1000;
constexpr const char* k_queued = "The campaign takes that up after the step that is under way.\n";

Delivery send(const Project& project, const Order& order) {
  Console console(false);
  return deliver(project, order, console);
}

}  // namespace

Answer hint_command(const Project& project, const Arguments& arguments) {
  const std::string hint = printable(trim(join(arguments.words, " ")));
  if (hint.size() > k_longest_hint)
    throw Error(Fault::usage,
                "a hint may have {} bytes, and this has {}. Put a longer text in a file, and name that in statement "
                "under [search]",
                k_longest_hint, hint.size());
  bool is_queued = arguments.clear && send(project, {Order::Kind::forget_hints}) == Delivery::queued;
  if (!hint.empty()) is_queued = send(project, {Order::Kind::hint, hint}) == Delivery::queued;
  const Summary summary = summarise(project);
  if (!hint.empty() && !summary.spec.team.writes_code() && is_among(summary.header.given_model, {"", "none"}))
    Console().on_warning(
        "only models and agents read hints, and this campaign has none. `arbor try` and `arbor constrain` steer the "
        "rules");
  const Strings& hints = summary.header.hints;
  if (arguments.json) return {printed({{"hints", hints}, {"queued", is_queued}})};
  if (is_queued) return {k_queued};
  return {hints.empty() ? "There are no hints.\n" : "Models and agents are told:\n  " + join(hints, "\n  ") + "\n"};
}

Answer constrain_command(const Project& project, const Arguments& arguments) {
  const Store store = read_campaign(project);
  std::optional<Order> order;
  if (arguments.avoid) {
    const Configuration configuration(project);
    order = {Order::Kind::avoid, arguments.why.empty() ? "no reason was given" : excerpt(arguments.why, 300),
             conditions_from(*arguments.avoid, configuration.spec, configuration.playbooks)};
  } else if (const auto& number = arguments.lift) {
    const std::vector<Constraint> known = store.constraints();
    if (*number < 1 || *number > std::ssize(known))
      throw Error(Fault::usage, "there is no constraint {}. `arbor constrain` lists them", *number);
    order = {.kind = Order::Kind::lift, .conditions = known[static_cast<size_t>(*number - 1)].conditions};
  }
  const NodeId best = summarise(project).best.id;
  const bool is_queued = order && send(project, *order) == Delivery::queued;
  Json list = Json::array();
  std::string text;
  for (const Constraint& constraint : store.constraints()) {
    list.push_back(constraint_json(constraint));
    text += fmt::format("{:>3}  {}\n", list.size(), constraint_line(constraint));
  }
  if (arguments.json) return {printed({{"constraints", list}, {"queued", is_queued}})};
  if (is_queued) return {k_queued};
  if (text.empty()) text = "There are no constraints.\n";
  if (const Summary now = summarise(project);
      arguments.avoid && now.best.id != best && now.best.ended(Reason::withdrawn))
    text += fmt::format(
        "\nThe best version broke that, so #{} has been taken out of it. `arbor run` searches within the constraint.\n",
        now.best.action.sources.at(0));
  if (arguments.lift)
    text +=
        "\nThe search may try that again. `arbor try` tries it now; what was taken out does not come back by itself.\n";
  return {printable(text)};
}

Answer pause_command(const Project& project, const Arguments& arguments) {
  const bool pauses = arguments.command == "pause";
  const Delivery delivery = send(project, {pauses ? Order::Kind::pause : Order::Kind::resume});
  if (delivery == Delivery::not_running)
    throw Error(Fault::usage, "no search is running here. `arbor run` goes on with the campaign");
  if (arguments.json)
    return {printed({{"paused", summarise(project).outlook.is_paused}, {"queued", delivery == Delivery::queued}})};
  return {delivery == Delivery::queued ? k_queued
          : pauses                     ? "Paused, with the budget's clock. `arbor resume` goes on.\n"
                                       : "Resumed.\n"};
}

Answer stop_command(const Project& project, const Arguments& arguments) {
  send(project, {Order::Kind::stop});
  const Summary summary = summarise(project);
  return {arguments.json ? summary_json(summary) : summary_text(summary)};
}

}  // namespace arbor
