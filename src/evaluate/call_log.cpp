#include "evaluate/call_log.h"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <numeric>
#include <span>
#include <unordered_map>

#include "base/text.h"

namespace arbor {
namespace {

constexpr size_t k_least_rounds = 2;
constexpr double k_least_share = 0.01;
// Two rounds may be chance, unless they are most of the run, as a warm-up and a timed call are.
constexpr double k_least_share_of_two = 0.6;
constexpr size_t k_periods_tried = 64;

using Calls = std::vector<WatchedCall>;
using Places = std::unordered_map<std::string_view, double>;

double total_seconds(std::span<const WatchedCall> calls) {
  return std::accumulate(calls.begin(), calls.end(), 0.0,
                         [](double sum, const WatchedCall& call) { return sum + call.seconds; });
}

// The longest loop that begins at `start`. `again` holds the later calls that equal that one.
Loop loop_at(const Calls& calls, size_t start, std::span<const size_t> again) {
  Loop longest{.start = start};
  for (const size_t next : again.first(std::min(again.size(), k_periods_tried))) {
    const size_t period = next - start;
    if (longest.rounds > 0 && period % longest.period == 0 && 2 * period <= longest.period * longest.rounds) continue;
    size_t end = next;
    while (end < calls.size() && calls[end].content == calls[end - period].content) ++end;
    const size_t rounds = (end - start) / period;
    if (rounds >= k_least_rounds && rounds * period > longest.rounds * longest.period)
      longest = {start, period, rounds};
  }
  return longest;
}

Places places_of(const Calls& calls) {
  Places places;
  for (const WatchedCall& call : calls) places[call.place] = call.seconds;
  return places;
}

// `times` is one version's. An input's first call may come before the loop, as a warm-up or a test does.
CallTimes times_of(const Loop& loop, const Calls& calls, const Places& times) {
  std::unordered_map<size_t, size_t> first_with;
  for (size_t i = 0; i < loop.start + loop.period; ++i) first_with.try_emplace(calls[i].content, i);
  CallTimes round;
  for (size_t i = loop.start; i < loop.start + loop.period; ++i) {
    const auto unseen = first_with.extract(calls[i].content);
    const auto first = times.find(calls[unseen ? unseen.mapped() : i].place);
    std::vector<double> repeats;
    for (size_t later = 1; later < loop.rounds; ++later) {
      const auto found = times.find(calls[i + later * loop.period].place);
      if (found != times.end()) repeats.push_back(found->second);
    }
    if (first == times.end() || repeats.empty()) return {};
    std::ranges::sort(repeats);
    round.first += first->second;
    round.repeat += repeats[(repeats.size() - 1) / 2];
  }
  return round;
}

}  // namespace

Calls read_call_log(std::string_view log) {
  std::map<std::string_view, size_t> numbers;
  std::vector<Calls> processes;
  std::unordered_map<std::string, size_t> visits;
  for (const std::string_view line : split(log, "\n")) {
    const auto fields = split(line, " ");
    int64_t nanoseconds = 0;
    if (fields.size() != 5 || std::from_chars(fields[4].begin(), fields[4].end(), nanoseconds).ec != std::errc())
      continue;
    const size_t process = numbers.try_emplace(fields[0], numbers.size()).first->second;
    processes.resize(numbers.size());
    const std::string site = fmt::format("{} {} {}", process, fields[1], fields[2]);
    processes[process].push_back(
        {.place = fmt::format("{} {}", site, visits[site]++),
         .content = std::hash<std::string>()(fmt::format("{} {} {}", process, fields[1], fields[3])),
         .seconds = static_cast<double>(std::max<int64_t>(nanoseconds, 1)) / 1e9});
  }
  Calls calls;
  for (Calls& process : processes) std::ranges::move(process, std::back_inserter(calls));
  return calls;
}

double seconds_of_loading(std::string_view log) {
  constexpr std::string_view k_mark = "loading ";
  double seconds = 0;
  for (const std::string_view line : split(log, "\n")) {
    if (line.starts_with(k_mark))
      seconds += std::strtod(std::string(line.substr(k_mark.size())).c_str(), nullptr) / 1e9;
  }
  return seconds;
}

std::vector<Loop> loops_in(const Calls& calls) {
  std::unordered_map<size_t, std::vector<size_t>> occurrences;
  for (size_t i = 0; i < calls.size(); ++i) occurrences[calls[i].content].push_back(i);
  const double all_seconds = total_seconds(calls);
  std::vector<Loop> loops;
  for (size_t start = 0; start < calls.size();) {
    const std::vector<size_t>& equal = occurrences[calls[start].content];
    const Loop loop = loop_at(calls, start, {std::ranges::upper_bound(equal, start), equal.end()});
    const size_t length = loop.period * loop.rounds;
    const double share = total_seconds(std::span(calls).subspan(start, length)) / all_seconds;
    const bool counts = share >= (loop.rounds > k_least_rounds ? k_least_share : k_least_share_of_two);
    if (counts) loops.push_back(loop);
    start += counts || loop.rounds > k_least_rounds ? length : 1;
  }
  return loops;
}

RepeatedCases rounds_of(const Calls& incumbent, const Calls& candidate) {
  const Places before = places_of(incumbent);
  const Places after = places_of(candidate);
  RepeatedCases cases;
  for (const Loop& loop : loops_in(incumbent))
    cases[incumbent[loop.start].place] = {times_of(loop, incumbent, before), times_of(loop, incumbent, after)};
  return cases;
}

Savings savings_of(const Calls& incumbent, const Calls& candidate) {
  const Places after = places_of(candidate);
  const auto saving_in = [&](size_t start, size_t length) {
    double saving = 0;
    for (const WatchedCall& call : std::span(incumbent).subspan(start, length)) {
      if (const auto found = after.find(call.place); found != after.end()) saving += call.seconds - found->second;
    }
    return saving;
  };
  double in_loops = 0;
  for (const Loop& loop : loops_in(incumbent)) in_loops += saving_in(loop.start, loop.period * loop.rounds);
  return {in_loops, saving_in(0, incumbent.size()) - in_loops};
}

}  // namespace arbor
