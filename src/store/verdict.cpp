#include "store/verdict.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "base/units.h"

namespace arbor {
namespace {

struct ReasonEntry {
  Reason reason;
  std::string_view name;
  Outcome outcome;
};

constexpr std::array k_reasons{
    ReasonEntry{Reason::baseline, "baseline", Outcome::kept},
    ReasonEntry{Reason::better, "better", Outcome::kept},
    ReasonEntry{Reason::meets_limits, "meets_limits", Outcome::kept},
    ReasonEntry{Reason::withdrawn, "withdrawn", Outcome::kept},
    ReasonEntry{Reason::no_gain, "no_gain", Outcome::reverted},
    ReasonEntry{Reason::worse, "worse", Outcome::reverted},
    ReasonEntry{Reason::inconclusive, "inconclusive", Outcome::reverted},
    ReasonEntry{Reason::screened, "screened", Outcome::reverted},
    ReasonEntry{Reason::micro_win, "micro_win", Outcome::reverted},
    ReasonEntry{Reason::no_effect, "no_effect", Outcome::reverted},
    ReasonEntry{Reason::lucky_layout, "lucky_layout", Outcome::reverted},
    ReasonEntry{Reason::limit_broken, "limit_broken", Outcome::reverted},
    ReasonEntry{Reason::check_failed, "check_failed", Outcome::reverted},
    ReasonEntry{Reason::wrong_output, "wrong_output", Outcome::reverted},
    ReasonEntry{Reason::frozen_file, "frozen_file", Outcome::reverted},
    ReasonEntry{Reason::implausible, "implausible", Outcome::reverted},
    ReasonEntry{Reason::workload_changed, "workload_changed", Outcome::reverted},
    ReasonEntry{Reason::vetoed, "vetoed", Outcome::reverted},
    ReasonEntry{Reason::conflict, "conflict", Outcome::reverted},
    ReasonEntry{Reason::loses_elsewhere, "loses_elsewhere", Outcome::reverted},
    ReasonEntry{Reason::unguarded, "unguarded", Outcome::reverted},
    ReasonEntry{Reason::regression, "regression", Outcome::reverted},
    ReasonEntry{Reason::out_of_budget, "out_of_budget", Outcome::reverted},
    ReasonEntry{Reason::voided, "voided", Outcome::reverted},
    ReasonEntry{Reason::build_failed, "build_failed", Outcome::crashed},
    ReasonEntry{Reason::bench_failed, "bench_failed", Outcome::crashed},
    ReasonEntry{Reason::bad_metric, "bad_metric", Outcome::crashed},
    ReasonEntry{Reason::timed_out, "timed_out", Outcome::crashed},
    ReasonEntry{Reason::out_of_memory, "out_of_memory", Outcome::crashed},
    ReasonEntry{Reason::flooded, "flooded", Outcome::crashed},
};

const ReasonEntry& entry_of(Reason reason) {
  return *std::ranges::find(k_reasons, reason, &ReasonEntry::reason);
}

}  // namespace

Outcome outcome_of(Reason reason) {
  return entry_of(reason).outcome;
}

std::string_view name_of(Reason reason) {
  return entry_of(reason).name;
}

std::string_view name_of(Outcome outcome) {
  if (outcome == Outcome::kept) return "kept";
  return outcome == Outcome::reverted ? "reverted" : "crashed";
}

std::optional<Reason> reason_named(std::string_view name) {
  const auto* entry = std::ranges::find(k_reasons, name, &ReasonEntry::name);
  return entry == k_reasons.end() ? std::nullopt : std::optional(entry->reason);
}

bool is_incorrect(Reason reason) {
  return reason == Reason::check_failed || reason == Reason::wrong_output;
}

std::string describe(const Effect& effect) {
  const auto shown = [&](double value) {
    return effect.is_difference ? fmt::format("{:+.4g}", value) : format_gain(value);
  };
  if (effect.method == "exact") return shown(effect.value) + " exactly";
  return fmt::format("{} [{}, {}]", shown(effect.value), shown(effect.low), shown(effect.high));
}

std::string name_of(Bound bound) {
  return Strings{"compute", "memory", "latency", "occupancy"}.at(static_cast<size_t>(bound)) + "-bound";
}

std::string describe(const Roofline& roofline) {
  return fmt::format("{}, at {:.{}f}% of the roofline (from {})", name_of(roofline.bound), 100 * roofline.share,
                     roofline.share < 0.1 ? 1 : 0, roofline.source);
}

std::string Verdict::explanation() const {
  const std::string label = replace_all(std::string(name_of(reason)), "_", " ");
  return detail.empty() ? label : label + ": " + detail;
}

Verdict verdict_of(const Failure& failure) {
  return {.reason = failure.reason, .detail = failure.detail, .log = failure.log};
}

}  // namespace arbor
