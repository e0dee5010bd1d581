#include "workload/formats/amount.h"

#include <fmt/format.h>
#include <re2/re2.h>

#include "config/limit.h"
#include "workload/formats/readings.h"
#include "workload/formats/skim.h"

namespace arbor {

namespace {

constexpr std::string_view k_kinds_of_work =
    "requests|prompts|queries|items|rows|records|frames|images|tokens|concurrency|workload";

Metrics summed_amounts(std::string_view output, const Spec& spec) {
  static const RE2 counts_work(fmt::format(
      "(.*/)?((num|n|total|completed|successful|input|output|generated)_)*({})(_(done|processed|completed))?",
      k_kinds_of_work));
  const auto& named = spec.objective.workload;
  const Strings measured = spec.needed_metrics();
  Metrics amounts;
  const auto take = [&](const Reading& reading) {
    if (!reading.quantity) return;
    // A number that is a knob's echo, or a rate, is meant to change.
    const bool is_wanted = named ? is_among(reading.name, *named)
                                 : RE2::FullMatch(reading.name, counts_work) && reading.quantity->unit.empty() &&
                                       spec.find_knob(upper(reading.name)) == nullptr &&
                                       !is_among(reading.name, measured);
    if (is_wanted) amounts[reading.name] += reading.quantity->value;
  };
  read_output(output, {take});
  return amounts;
}

}  // namespace

Metrics amounts_in(std::string_view output, const Spec& spec) {
  constexpr size_t k_most_guessed_from = 1'000'000;
  const auto words = split(k_kinds_of_work, "|");
  const std::string lines = skimmed(output, spec.objective.workload.value_or(Strings(words.begin(), words.end())));
  // A count in each line of a long log is left to the comparison of outputs.
  return spec.objective.workload || lines.size() <= k_most_guessed_from ? summed_amounts(lines, spec) : Metrics();
}

std::optional<std::string> change_of_workload(std::string_view incumbent, std::string_view candidate,
                                              const Strings& names, const Spec& spec) {
  Metrics before = summed_amounts(skimmed(incumbent, names), spec);
  const Metrics after = summed_amounts(skimmed(candidate, names), spec);
  for (const std::string& name : names) {
    if (!after.contains(name) && before.contains(name))
      return fmt::format("the comparison is void, as it no longer reports {}", name);
    if (!after.contains(name) || after.at(name) == before[name]) continue;
    // A benchmark that runs for a fixed time counts more when it is faster.
    if (spec.objective.workload || after.at(name) < before[name] || contains(name, "concurrency"))
      return fmt::format("the comparison is void, as {} is {} where the incumbent's is {}", name, after.at(name),
                         before[name]);
  }
  return std::nullopt;
}

std::optional<std::string> less_served(std::string_view incumbent, std::string_view candidate, const Strings& steady) {
  constexpr double k_chance = 0.2;
  const auto served_in = [](std::string_view output) {
    Metrics counts;
    read_output(
        skimmed(output, {}), {[&](const Reading& reading) {
          const std::string_view field = field_of(reading.name);
          if (reading.clarity == Clarity::tool && (field == "completed" || field.starts_with("total_output_tokens")))
            counts[reading.name] = reading.quantity->value;
        }});
    return counts;
  };
  Metrics after = served_in(candidate);
  for (const auto& [name, before] : served_in(incumbent)) {
    const bool is_requests = field_of(name) == "completed";
    if (after[name] >= before * (is_requests || is_among(name, steady) ? 1 : 1 - k_chance)) continue;
    return fmt::format("the comparison is void, as {} is {} where the incumbent's is {}{}", name, after[name], before,
                       is_requests ? "" : ". If answers may end sooner, fix their length, as --ignore-eos does");
  }
  return std::nullopt;
}

}  // namespace arbor
