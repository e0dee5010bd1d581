#include "evaluate/first_call.h"

#include <fmt/core.h>
#include <re2/re2.h>

#include <algorithm>
#include <cmath>
#include <functional>
#include <map>
#include <tuple>
#include <utility>

#include "base/units.h"
#include "evaluate/call_log.h"
#include "workload/command/first_call_job.h"

namespace arbor {
namespace {

constexpr int k_most_pairs = 5;
constexpr double k_least_cold_seconds = 25e-6;  // what page faults and cache misses may add to any first call
constexpr double k_lookup_speed_up = 100;
constexpr double k_slack = 1.1;
constexpr double k_most_of_it = 0.75;

Claim claim(std::optional<bool> holds, std::string evidence) {
  return {ClaimName::work_done, holds, std::move(evidence)};
}

FirstCalls unchecked(const std::string& reason) {
  return {claim(std::nullopt, "the benchmark repeats its inputs, and " + reason)};
}

bool could_be_replayed(const RepeatedCase& times) {
  return times.incumbent.repeat > k_least_replayed_speed_up * times.candidate.repeat;
}

bool any_could_be_replayed(const RepeatedCases& cases) {
  return std::ranges::any_of(cases, [](const auto& entry) { return could_be_replayed(entry.second); });
}

// The cases whose first call can tell a replay from a gain, together.
struct Weighing {
  int cases = 0;
  double excess = 0;                       // above zero, the first calls are nearer to a replay's than to a gain's
  double first_gain = 0, repeat_gain = 0;  // sums of logarithms

  [[nodiscard]] std::string text() const {
    return fmt::format(
        "first calls in a fresh process ran {:.2f} times as fast as the incumbent's, and repeats {:.2f} times as fast",
        std::exp(first_gain / cases), std::exp(repeat_gain / cases));
  }
};

// A first call costs a repeat and a cold start if the gain is real, and the incumbent's work and a cold start if it
// is a replay. The bound lies midway. With `believes_cold`, the cold start is as dear as the incumbent's was.
Weighing weigh(const RepeatedCases& cases, double least_cold, bool believes_cold) {
  Weighing weighing;
  for (const auto& [name, times] : cases) {
    const auto& [before, after] = times;
    const double cold = std::max(least_cold, believes_cold ? before.first - before.repeat : 0);
    const double bound = k_slack * std::sqrt((before.repeat + cold) * (after.repeat + cold));
    const double if_replayed = std::clamp(before.first, before.repeat, before.repeat + cold);
    if (!could_be_replayed(times) || if_replayed < k_slack * bound) continue;
    ++weighing.cases;
    weighing.excess += std::log(after.first / bound);
    weighing.first_gain += std::log(before.first / after.first);
    weighing.repeat_gain += std::log(before.repeat / after.repeat);
  }
  return weighing;
}

// Noise only ever adds time, so the least of several is the best estimate.
void keep_least(RepeatedCases& least, const RepeatedCases& latest) {
  for (const auto& [name, times] : latest) {
    RepeatedCase& known = least.try_emplace(name, times).first->second;
    for (const auto side : {&RepeatedCase::incumbent, &RepeatedCase::candidate}) {
      (known.*side).first = std::min((known.*side).first, (times.*side).first);
      (known.*side).repeat = std::min((known.*side).repeat, (times.*side).repeat);
    }
  }
}

class FirstCallTimer {
 public:
  FirstCallTimer(Workload& workload, const PairedRunner& runner, const Strings& changed)
      : m_workload(workload), m_runner(runner), m_changed(changed), m_seed(workload.draw_seed()) {}

  [[nodiscard]] bool affords(int runs) const { return m_workload.affords_runs(runs, true); }

  // Empty if the calls could not be watched.
  std::vector<WatchedCall> watch(Side side, const std::string& tool = "") {
    const auto finished = run(side, tool);
    if (finished) m_loading[side] = seconds_of_loading(finished->out);
    return finished ? read_call_log(finished->out) : std::vector<WatchedCall>();
  }

  // `calls` are those of a run of the incumbent.
  FirstCalls by_watching(std::vector<WatchedCall> calls) {
    bool is_cleared = false;
    FirstCalls decided = decide(k_least_cold_seconds, [&]() -> std::optional<RepeatedCases> {
      const auto before = calls.empty() ? watch(Side::incumbent) : std::exchange(calls, {});
      const auto after = watch(Side::candidate);
      if (before.empty() || after.empty()) return std::nullopt;
      RepeatedCases cases = rounds_of(before, after);
      // A loop of short calls is watched only in part, so the other calls must explain the whole run's saving. A loop
      // that the candidate's log lacks counts as replayed.
      const Savings savings = savings_of(before, after);
      const double in_all = medians_of(m_runner.plain(), &Pair::incumbent).at("time") -
                            medians_of(m_runner.plain(), &Pair::candidate).at("time");
      is_cleared =
          !any_could_be_replayed(cases) || (savings.lie_elsewhere() && savings.elsewhere >= k_most_of_it * in_all);
      if (savings.lie_elsewhere()) cases.clear();
      const size_t unmatched =
          std::erase_if(cases, [](const auto& entry) { return entry.second.candidate.first == 0; });
      // An answer that is merely looked up may have been worked out as its module was loaded.
      const double moved = std::max(0.0, m_loading[Side::candidate] - m_loading[Side::incumbent]);
      for (auto& [name, times] : cases) {
        if (times.incumbent.repeat > k_lookup_speed_up * times.candidate.repeat) times.candidate.first += moved;
      }
      return unmatched > 0 && cases.empty() ? std::nullopt : std::optional(cases);
    });
    if (decided.may_lie_unseen && is_cleared)
      return {claim(true, "the gain does not come from repeating an input, as it lies in other calls")};
    return decided;
  }

  std::optional<FirstCalls> by_switching(const std::string& tool, const FirstCallSwitch& switched) {
    const Objective& objective = m_workload.spec().objective;
    const Metrics before = medians_of(m_runner.plain(), &Pair::incumbent);
    const Metrics after = medians_of(m_runner.plain(), &Pair::candidate);
    Strings names = cases_of(before, objective.metric, m_workload.baseline().units);
    if (names.empty() && objective.metric != "time") names = {objective.metric};
    std::erase_if(names, [&](const std::string& name) {
      return !before.contains(name) || !after.contains(name) || (objective.goal == Goal::min && !seconds_in(name));
    });
    if (names.empty()) return std::nullopt;
    RepeatedCases repeated;
    for (const std::string& name : names)
      repeated[name] = {{.repeat = time_of(name, before.at(name))}, {.repeat = time_of(name, after.at(name))}};
    const bool is_needed = any_could_be_replayed(repeated);
    return decide(seconds_in(names[0]) ? k_least_cold_seconds : 0, [&]() -> std::optional<RepeatedCases> {
      if (!is_needed) return repeated;
      const auto cases =
          switched.timed.empty() ? as_reported(repeated, tool, switched.shows) : as_timed(repeated, tool);
      return cases.empty() ? std::nullopt : std::optional(cases);
    });
  }

 private:
  std::optional<Finished> run(Side side, const std::string& tool) {
    const Version& version = side == Side::incumbent ? m_runner.incumbent() : m_runner.candidate();
    auto finished = m_workload.run_first_calls(version, m_seed, side, tool, m_changed);
    if (finished) m_workload.budget().count_run();
    return finished && finished->succeeded() ? finished : std::nullopt;
  }

  // The unit of a case that is a time. Go has it in the field's name: "ns/op".
  [[nodiscard]] std::optional<double> seconds_in(const std::string& name) const {
    const auto known = m_workload.baseline().units.find(name);
    const bool has_unit = known != m_workload.baseline().units.end() && !known->second.empty();
    const auto words = split(has_unit ? std::string_view(known->second) : field_of(name), "/_");
    return words.empty() ? std::nullopt : convert({1, std::string(words[0])}, "s");
  }

  // A rate's reciprocal is a time too, though not in seconds.
  [[nodiscard]] double time_of(const std::string& name, double value) const {
    const auto seconds = seconds_in(name);
    return seconds ? value * *seconds : 1 / value;
  }

  // Those of `cases` whose first calls the tool reports for both versions.
  RepeatedCases as_reported(RepeatedCases cases, const std::string& tool, const std::string& shows) {
    for (const Side side : {Side::incumbent, Side::candidate}) {
      const auto finished = run(side, tool);
      if (!finished || !RE2::PartialMatch(finished->out + "\n" + finished->artifact, "(?m)" + shows)) return {};
      const auto read = read_run(*finished, m_workload.spec(), m_workload.baseline().units);
      if (!read) return {};
      const Metrics& metrics = read->sample.metrics;
      std::erase_if(cases, [&](const auto& entry) { return !metrics.contains(entry.first); });
      for (auto& [name, times] : cases)
        (side == Side::incumbent ? times.incumbent : times.candidate).first = time_of(name, metrics.at(name));
    }
    return cases;
  }

  // The log has a call for each case, and no names. The incumbent's slowest call is taken for its slowest case.
  RepeatedCases as_timed(const RepeatedCases& cases, const std::string& tool) {
    const auto before = watch(Side::incumbent, tool);
    if (before.size() != cases.size() || !seconds_in(cases.begin()->first)) return {};
    const auto after = watch(Side::candidate, tool);
    if (after.size() != cases.size()) return {};
    std::multimap<double, double> firsts;
    for (size_t i = 0; i < before.size(); ++i) firsts.emplace(before[i].seconds, after[i].seconds);
    std::multimap<double, std::string> names;
    for (const auto& [name, times] : cases) names.emplace(times.incumbent.repeat, name);
    RepeatedCases timed = cases;
    auto first = firsts.begin();
    for (const auto& [repeat, name] : names)
      std::tie(timed[name].incumbent.first, timed[name].candidate.first) = *first++;
    return timed;
  }

  // One pair can bear a gain out, as noise never makes a call fast. Refuting it takes several.
  FirstCalls decide(double least_cold, const std::function<std::optional<RepeatedCases>()>& measure_pair) const {
    RepeatedCases cases;
    int pairs = 0;
    for (; pairs < k_most_pairs && affords(2); ++pairs) {
      const auto latest = measure_pair();
      if (!latest) break;
      keep_least(cases, *latest);
      if (!any_could_be_replayed(cases))
        return {claim(true, "the gain does not come from repeats that skip their work"), true};
      const Weighing strict = weigh(cases, least_cold, false);
      if (strict.cases == 0) return unchecked("a call is too short for the first to be timed");
      if (strict.excess <= 0) return {claim(true, strict.text())};
    }
    if (pairs < 2)
      return unchecked(affords(2) ? "its first calls could not be timed" : "no budget was left to time first calls");
    const Weighing weighing = weigh(cases, least_cold, true);
    if (weighing.cases == 0) return unchecked("the cost of a cold start swamps a first call");
    if (weighing.excess <= 0) return {claim(true, weighing.text())};
    return {claim(false, "the gain comes from the benchmark's repeating an input: " + weighing.text())};
  }

  Workload& m_workload;
  const PairedRunner& m_runner;
  const Strings& m_changed;
  std::map<Side, double> m_loading;  // seconds, in each side's latest run
  Seed m_seed;                       // one for all runs, so that their calls are the same
};

}  // namespace

std::optional<FirstCalls> examine_first_calls(Workload& workload, const PairedRunner& runner, const std::string& tool,
                                              const Strings& changed) {
  if (!workload.spec().workload.trusted_timing.empty() || workload.spec().objective.metric == "peak_memory")
    return std::nullopt;
  FirstCallTimer examination(workload, runner, changed);
  const auto switched = first_call_switch(tool);  // nothing unless the tool is known to repeat its inputs
  if (!switched || switched->watch) {
    if (!examination.affords(3))
      return switched ? std::optional(unchecked("no budget was left to time first calls")) : std::nullopt;
    auto calls = examination.watch(Side::incumbent);
    if (!loops_in(calls).empty()) return examination.by_watching(std::move(calls));
    // A tool makes many calls, so it has not been seen at work unless there are some.
    constexpr size_t k_few_calls = 5;
    if (!switched || calls.size() >= k_few_calls) return std::nullopt;
  }
  if (switched->variables.empty()) return unchecked("its calls into the editable code could not be watched");
  return examination.by_switching(tool, *switched);
}

}  // namespace arbor
