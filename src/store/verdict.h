#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <tl/expected.hpp>

#include "base/text.h"
#include "store/claim.h"

namespace arbor {

enum class Outcome { kept, reverted, crashed };

// Why a node ended as it did. The names are stored and printed: add to them, and rename none.
enum class Reason {
  baseline,
  better,
  meets_limits,
  withdrawn,
  no_gain,
  worse,
  inconclusive,
  screened,
  micro_win,
  no_effect,
  lucky_layout,
  limit_broken,
  check_failed,
  wrong_output,
  frozen_file,
  implausible,
  workload_changed,
  vetoed,
  conflict,
  loses_elsewhere,
  unguarded,
  regression,
  out_of_budget,
  voided,
  build_failed,
  bench_failed,
  bad_metric,
  timed_out,
  out_of_memory,
  flooded,
};

Outcome outcome_of(Reason reason);
std::string_view name_of(Reason reason);
std::string_view name_of(Outcome outcome);
std::optional<Reason> reason_named(std::string_view name);

// The candidate ran, and its answers were wrong.
bool is_incorrect(Reason reason);

// What stopped a candidate short of a comparison.
struct Failure {
  Reason reason = Reason::bench_failed;
  std::string detail;  // one line
  std::string log;     // the end of what the command printed
  std::string remedy;  // where the cause is a known one
};

template <typename T>
using Attempt = tl::expected<T, Failure>;

using Metrics = std::map<std::string, double>;
using Seed = int32_t;

// One run of the benchmark.
struct Sample {
  Metrics metrics;
  double wall = 0;  // seconds on Arbor's clock
  double cpu = 0;
};

// Two runs on one seed.
struct Pair {
  Seed seed = 0;
  bool lockstep = false;
  Sample incumbent, candidate;
};

using Pairs = std::vector<Pair>;

// How much better the candidate is, with a 95% interval. Positive is better, whatever the goal.
struct Effect {
  double value = 0;  // the speed-up less one; or, for a score that can be zero or less, the difference
  double low = 0;
  double high = 0;
  bool is_difference = false;
  double advantage = 0;  // `value` on the scale of the tests: a log ratio, or a difference relative to the score
  double spread = 0;     // of one pair's advantage
  int pairs = 0;
  std::string method;  // "plain", "lockstep" or "exact"
};

// "+12.3% [+10.1%, +14.0%]".
std::string describe(const Effect& effect);

// Two versions of a server at one concurrency.
struct OperatingPoint {
  int64_t concurrency = 0;
  Metrics before, after;
  std::optional<Effect> effect;
  std::string loss;  // how the later one loses here; empty if it does not
};

// Throughput against interactivity, by rising concurrency.
using Frontier = std::vector<OperatingPoint>;

enum class Bound { compute, memory, latency, occupancy };
// "compute-bound".
std::string name_of(Bound bound);

// What holds a kernel back.
struct Roofline {
  Bound bound = Bound::latency;
  double share = 0;    // of what the machine could do
  std::string source;  // "measured peaks" or "ncu"
  Strings details;     // a line for each shape
};

// "memory-bound, at 43% of the roofline (from ncu)".
std::string describe(const Roofline& roofline);

struct Verdict {
  Reason reason = Reason::baseline;
  std::string detail;
  std::string log;
  std::optional<Effect> effect;
  Metrics metrics, incumbent_metrics;  // medians of the plain runs
  int plain_runs = 0;                  // of the candidate
  bool verified = false;               // it passed the check and the comparison of output
  Strings notes;
  Frontier frontier;
  std::optional<Roofline> roofline;
  std::string feedback;  // the end of what the benchmark printed for a tree search's candidate, for later prompts
  Claims claims;

  [[nodiscard]] Outcome outcome() const { return outcome_of(reason); }
  // "build failed: make exited with status 2".
  [[nodiscard]] std::string explanation() const;
};

Verdict verdict_of(const Failure& failure);

}  // namespace arbor
