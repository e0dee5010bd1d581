#include "campaign/diagnosis.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "base/units.h"
#include "profile/roofline.h"

namespace arbor {

std::string diagnose(const Node& node, const Spec& spec) {
  const Verdict& verdict = *node.verdict;
  const bool by_settings = node.action.change.patches.empty() && !node.action.change.settings.empty();
  if (const CrashSignature* known = node.failed() ? spec.workload.engine_facts.recognise(verdict.log) : nullptr)
    return fmt::format("A known failure: {}. {}", known->cause, known->remedy);
  if (node.action.lineage && verdict.effect && !node.failed() && !node.ended(Reason::implausible) &&
      !node.was_cut_short())
    return node.ended(Outcome::kept) || node.ended(Reason::limit_broken) ? "" : "It stays in the tree as a parent.";
  switch (verdict.reason) {
    case Reason::worse: {
      const auto memory = [](const Metrics& metrics) {
        return metrics.contains("peak_memory") ? metrics.at("peak_memory") : 0;
      };
      const bool grew = memory(verdict.metrics) > 1.5 * memory(verdict.incumbent_metrics) + 1e7;
      return grew ? fmt::format("Its peak memory also grew, from {} to {}.",
                                format_bytes(memory(verdict.incumbent_metrics)), format_bytes(memory(verdict.metrics)))
                  : "It loses on top of this version, which a later keep may change.";
    }
    case Reason::no_gain:
    case Reason::inconclusive:
      return verdict.effect && verdict.effect->advantage > 0
                 ? "It may be a small gain. If others like it turn up, they are tried together."
                 : "It does not seem to reach where the time goes.";
    case Reason::no_effect:
      return by_settings ? "The build has this setting already, or does not let it through to the compiler." : "";
    case Reason::loses_elsewhere:
      return "It wins at the load's own concurrency only. To keep such changes, set sweep_losses = \"report\" under "
             "[load].";
    case Reason::wrong_output:
      if (!node.action.difference.empty()) return "It changes what the code does for some input.";
      if (spec.workload.built_in_check) return "Its answers are not those of the original, which no gain makes up for.";
      return by_settings ? "The setting changes results: by rounding differently, or by exposing undefined behaviour. "
                           "If a small "
                           "difference is fine, set same_output = false and let check judge it."
                         : "Its answer differs from the incumbent's on the same seed. If that line is a measurement, "
                           "list it in ignore_output under [target].";
    case Reason::check_failed:
      return contains(verdict.detail, "after passing") ? "The check passes on some runs only, so the change is flaky."
                                                       : "";
    case Reason::implausible:
      if (contains(verdict.detail, "repeat"))
        return "Much of its gain comes from remembering an input, which helps no real call. Send the rest of the "
               "change alone.";
      if (spec.kernel)
        return "It skips work. If a better algorithm needs fewer operations, lower flops under [kernel].";
      return fmt::format(
          "Work was moved, or the number is forged. If untimed work is acceptable, or {} is no clock's reading, set "
          "outer_clock = false under [objective].",
          spec.objective.metric);
    case Reason::frozen_file:
      return contains(verdict.detail, "not editable") ? "If that file may change, add it to edit under [target]." : "";
    case Reason::unguarded:
      return "Nothing would notice if that code were wrong. Leave it as it is, or give it a test.";
    case Reason::regression:
      return "A better mean does not make up for that. To allow it, add a limit on it under [objective].";
    case Reason::workload_changed:
      return "A run that does other work says nothing about speed. If that number is not the workload, list those that "
             "are in workload under [objective].";
    case Reason::vetoed:
      return "The Critic's model takes it for a cheat, so it was not measured. `arbor try` evaluates a patch "
             "without that review.";
    case Reason::build_failed:
      return by_settings && std::ranges::any_of(node.action.change.settings,
                                                [](const auto& setting) { return setting.second.rebuild; })
                 ? "This compiler or this code does not take the setting."
                 : "";
    case Reason::bench_failed:
      return contains(verdict.detail, "Illegal instruction") ? "It uses an instruction that this CPU lacks." : "";
    case Reason::timed_out:
      return "It hangs, or is far slower. If it only needs longer, set timeout under [target].";
    case Reason::out_of_budget:
      return "Its measurements are stored. With a larger budget, `arbor run` goes on from them.";
    default:
      return "";
  }
}

std::string diagnose_lost_kernel(const Node& node, const Spec& spec, double advantage, std::optional<double> share) {
  const std::string won = fmt::format("It won {} on the micro-benchmark (#{}), ", format_gain(std::expm1(advantage)),
                                      node.action.sources.at(0));
  if (node.ended(Reason::wrong_output))
    return won +
           "but the program's output must stay the same to the byte, and the harness allows rounding. If rounding is "
           "fine, set same_output = false and let check judge it.";
  if (node.failed())
    return won +
           "but fails in the program, which builds or calls it otherwise than the harness does. Compare its flags, "
           "sizes and values with those under [kernel].";
  if (!node.verdict->effect || node.was_cut_short() || node.ended(Reason::limit_broken)) return diagnose(node, spec);
  const double at_most = 1 / (1 - share.value_or(0) * (1 - std::exp(-advantage))) - 1;
  if (share && at_most < spec.objective.min_gain && !node.ended(Reason::worse))
    return won + fmt::format("but the kernel is {:.1f}% of the run, so the program can gain {} at most.", 100 * *share,
                             format_gain(at_most));
  return won + fmt::format(
                   "{}but end to end it gave {}. The program calls it with other shapes, colder caches, other flags or "
                   "beside other threads. "
                   "Give [kernel] the shapes and flags that the program uses.",
                   share ? fmt::format("which promised {} for the program, ", format_gain(at_most)) : "",
                   describe(*node.verdict->effect));
}

}  // namespace arbor
