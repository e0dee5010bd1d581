#include "propose/agent/brief_parts.h"

#include <nlohmann/json.hpp>

#include "propose/agent/growth.h"
#include "propose/agent/history.h"
#include "propose/agent/prompts.h"
#include "workload/formats/metrics.h"

namespace arbor {

std::string kernel_text(const KernelSpec& kernel) {
  return fmt::format(
      "Kernel: {}, in {}. A harness compiles it, holds it to its reference and times each shape, by this plan: {}\n",
      kernel.name, kernel.source, excerpt(nlohmann::json::parse(kernel.plan, nullptr, false).dump(), 2000));
}

std::string as_data(const std::string& origin, const std::string& text) {
  return fmt::format("<data from=\"{}\">\n{}{}</data>\n", excerpt(origin, 300),
                     replace_all(text, "</data>", "<\\/data>"), text.ends_with('\n') ? "" : "\n");
}

std::string commands_text(const Spec& spec) {
  std::string text;
  const std::string bench = spec.workload.description.empty() ? spec.workload.command : "";
  for (const auto& [name, command] :
       {std::pair{"Build", &spec.target.build}, {"Check", &spec.target.check}, {"Benchmark", &bench}}) {
    if (!command->empty() && !spec.kernel) text += fmt::format("{}: `{}`\n", name, excerpt(*command, 400));
  }
  return text + spec.workload.description;
}

std::string program_text(const BriefContext& context) {
  const Spec& spec = context.spec;
  const Node& best = context.tree.best();
  const std::string& metric = spec.objective.metric;
  const auto value = [&](const Node& node) {
    return node.verdict->metrics.contains(metric) ? fmt::format("{:.4g}", node.verdict->metrics.at(metric))
                                                  : "not measured";
  };
  std::string text = fmt::format(
      "Goal: {} {}. It was {} at the start, and {} in the best version{}; the machine's speed varies.\n"
      "Gains are ratios less one: +100% is twice as good. A change is kept if it gains {:.3g}% on the whole "
      "benchmark.\n",
      spec.objective.goal == Goal::min ? "less" : "more", metric, value(context.tree.at(k_root)), value(best),
      metric == "time" ? ", in seconds" : "", 100 * spec.objective.min_gain);
  if (const Metrics& now = best.verdict->metrics;
      context.timed_unit > 0 && now.contains(metric) && now.contains("time"))
    text +=
        fmt::format("{} times about {:.2g}% of a run. The profile is of the whole run, but only that part counts.\n",
                    metric, std::min(100 * now.at(metric) * context.timed_unit / now.at("time"), 99.0));
  text += commands_text(spec);
  if (const Metrics& metrics = best.verdict->metrics;
      metrics.contains("mean_ttft_ms") && metrics.contains("mean_tpot_ms"))
    text += fmt::format("Now: {:.4g} ms to the first token, and {:.4g} ms for each later one.\n",
                        metrics.at("mean_ttft_ms"), metrics.at("mean_tpot_ms"));
  Metrics cases;
  for (const std::string& name : cases_of(best.verdict->metrics, metric, context.units))
    cases[name] = best.verdict->metrics.at(name);
  Strings values;
  for (const auto& [name, cost] : cases) values.push_back(fmt::format("{} {:.3g}", name, cost));
  if (!cases.empty() && !spec.kernel) text += fmt::format("Cases now: {}\n", excerpt(join(values, ", "), 900));
  for (const std::string& line : spec.objective.goal == Goal::min && !spec.kernel ? steep_growths(cases) : Strings())
    text += line + "\n";
  if (context.has_same_output)
    text += "The benchmark's output must stay the same, byte for byte, for every ARBOR_SEED.\n";
  for (const Limit& limit : spec.objective.limits) text += fmt::format("Limit: {}\n", limit.text);
  text += fmt::format("Editable: {}. All else is frozen.\n", join(spec.target.edit, ", "));
  for (const SourceRoot& root : spec.target.roots)
    text += fmt::format("{}/ holds {}, which commands see at {}.\n", root.folder(),
                        root.is_package ? root.name : "another repository", root.path);
  if (!packages_among(spec.target.roots).empty()) text += prompt_text("package");
  const KnobValues knobs = spec.all_knobs(best.candidate.knobs);
  for (const Knob& knob : spec.knobs)
    text += fmt::format("Knob: {}={} ({})\n", knob.name, knobs.at(knob.name), excerpt(knob.describe(), 80));
  for (const auto& [group, setting] : best.candidate.settings)
    text += fmt::format("Already applied, outside the sources: {}\n", setting.title);
  if (spec.kernel) text += kernel_text(*spec.kernel);
  return text + "Machine: " + context.hardware + "\n";
}

std::string failure_text(const Node& node) {
  const std::string& difference = node.action.difference;  // of which the outcome has only the start
  return outcome_line(node) + "\n" + (difference.empty() ? "" : as_data("the difference", difference)) +
         (node.diagnosis.empty() ? "" : node.diagnosis + "\n") +
         (node.verdict->log.empty() ? "" : as_data("its log", clipped(node.verdict->log, 3000)));
}

}  // namespace arbor
