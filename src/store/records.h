#pragma once

#include <optional>
#include <set>
#include <vector>

#include "store/constraint.h"
#include "store/node.h"
#include "store/output_pattern.h"
#include "store/task.h"

namespace arbor {

// What a campaign knows beyond its nodes.

// Each share in a profile is of the whole run.
struct Caller {
  std::string name;
  double share = 0;  // that was spent in the function, and below it, when this one had called it
};

struct HotLine {
  std::string file;
  int64_t line = 0;
  double share = 0;  // self time
};

// A profile lists its call tree depth first, with the larger calls before the smaller.
struct CallNode {
  std::string name;
  int depth = 0;
  double share = 0;  // with all that it calls
};

struct Bottleneck {
  std::string name;
  // "program", "library", "allocator", "memory", "threads", "python" or "system"; or see kernel_group().
  std::string group;
  double share = 0;         // of all self time
  int64_t launches = 0;     // of a kernel
  double inclusive = 0;     // with all that it calls
  bool is_harness = false;  // it is not editable, and mostly runs where no editable code has called it
  std::vector<Caller> callers;
  std::vector<HotLine> lines;
};

struct Profile {
  std::string source;   // how it was taken
  std::string command;  // the user's, if one took it
  std::vector<Bottleneck> bottlenecks;
  Metrics groups;     // group -> share of the native time
  Strings libraries;  // that the benchmark loads
  double samples = 0;
  std::string diagnosis;
  int64_t launches = 0;
  std::optional<double> idle;         // the GPUs' share of the time from their first kernel to their last
  std::optional<Roofline> roofline;   // of the first kernel, from ncu
  std::vector<Bottleneck> by_source;  // the Python functions, where `bottlenecks` has the native code that they call
  std::vector<CallNode> calls;        // of the functions in finest(); empty if the format has no stacks
  double harness = 0;                 // the share in which no editable code was running, where some is known
  double seconds = 0;                 // of CPU time in a run, if Arbor sampled one

  [[nodiscard]] const std::vector<Bottleneck>& finest() const { return by_source.empty() ? bottlenecks : by_source; }
  // What a share is large or small beside: the time outside the harness, unless too few samples fell there.
  [[nodiscard]] double scale() const { return std::max(1 - harness, 0.1); }
};

// What the original program showed, measured against itself.
struct Baseline {
  Metrics metrics;
  std::map<std::string, std::string> units;
  double run_seconds = 0;  // with the sandbox
  double cpu_seconds = 0;
  double check_seconds = 0;
  double build_seconds = 0;
  double spread = 0;            // of one pair's advantage; 0 if the metric never varied
  double noise = 0;             // the same, in the metric's own unit
  double seed_spread = 0;       // as `spread`, for two runs on different seeds
  bool is_difference = false;   // the metric was zero or less, so ratios mean nothing
  std::set<std::string> exact;  // the metrics that never varied
  bool is_rough = false;        // the budget allowed one run only, so it is still to be measured
  bool fills_caches = false;    // a warm-up has done so, and therefore cannot count as a pair
  bool same_output = false;
  std::optional<OutputPattern> output;  // nothing in a campaign from release 0.1.0, until it is resumed
  bool follows_clock = false;           // the metric is a time that the outer clock can vouch for
  double reported_unit = 1;             // that time's unit, in seconds
  Strings workload;                     // the reported numbers that say how much work a run did
  Strings broken_limits;
  Metrics floors;  // of a kernel: the least time that the machine could take for each shape; see profile/roofline.h

  // Of a server. One start is one sample of it, so a pair is a start of each side, with more runs if starts are dear.
  int runs_per_start = 1;
  double start_seconds = 0;  // `run_seconds` has its share of this
  double accuracy_seconds = 0;
  bool takes_extensions = true;  // to OpenAI's requests, such as ignore_eos
  bool can_forget = true;        // it serves its engine's reset route

  // A slow workload's may be from a single pair, which can look calm by luck.
  [[nodiscard]] double cautious_spread() const { return spread > 0 && spread < 0.03 ? 0.03 : spread; }
  [[nodiscard]] bool has_dear_starts() const { return start_seconds >= 2; }
  [[nodiscard]] int pair_runs() const { return 2 * runs_per_start; }
  [[nodiscard]] double pair_seconds() const { return pair_runs() * run_seconds; }
};

// What one kept change is worth in the best version.
struct Share {
  NodeId node = k_root;
  std::optional<Effect> effect;  // of the best version against itself without this change
  std::string note;
};

// The best version against the original, on fresh plain runs.
struct Proof {
  NodeId node = k_root;
  std::optional<Effect> effect;
  bool proven = false;
  Metrics before, after;
  std::vector<Share> shares;
  Strings broken_limits;
  std::string note;  // why it is not proven, and what that would take
  Frontier frontier;
  Claims claims;
};

// Another source root's part in a campaign.
struct RootHistory {
  std::string base, published;  // commits of that repository, as in Header

  bool operator==(const RootHistory&) const = default;
};

// The campaign's own row.
struct Header {
  std::string base;  // the commit that it started from
  std::string branch;
  std::string config_path;                   // from the repository's root; empty in a campaign from release 0.1.0
  std::string published;                     // the commit that the branch was last set to
  std::string config;                        // arbor.toml as it was last read
  std::map<std::string, std::string> terms;  // what may not change while it lasts
  std::string check;                         // the check that the best version has passed
  std::string stop_code, stop;               // why it last ended; empty while it has not
  Baseline baseline;                         // valid once the root node is stored
  std::optional<Proof> proof;
  std::map<std::string, bool> knob_rebuilds;  // found out by trying
  bool lockstep_misleads = false;
  double given_seconds = 0;                         // the last --time
  std::string given_model;                          // the last --model
  std::string id;                                   // what the knowledge base knows it by
  bool was_replayed = false;                        // recorded replies stood in for a model
  std::map<std::string, RootHistory> roots;         // by name
  std::map<std::string, Baseline> micro_baselines;  // by kernel
  Strings left_out;                                 // untracked files that the original must not have
  Strings hints;                                    // the user's, to the agents
  std::set<NodeId> pardoned;                        // failures whose constraint the user has lifted
};

// Written at each run, and so kept apart from the Header.
struct Spent {
  int64_t runs = 0;
  double seconds = 0;
  int64_t tried_runs = 0;    // the part of `runs` that `try` made, which no budget counts
  double tried_seconds = 0;  // beside `seconds`
};

// An action that the Orchestrator has on offer.
struct Prospect {
  std::string title, category;
  Score score;
};

// What a running campaign is doing, for those who watch it.
struct Outlook {
  std::string activity;
  bool is_paused = false;
  std::vector<Prospect> prospects;  // that lost the last choice, best first
};

struct Event {
  std::string kind;  // "note", "warning" or "escalation"
  std::string text;
  int64_t at = 0;  // in Unix seconds, once it is stored
};

// A candidate that waits in an executor's stored queue. It gets its id when its verdict is back.
struct QueuedNode {
  int64_t id = 0;
  int attempt = 1;  // each is a job of its own
  Node node;        // with no id yet, and the runs of earlier attempts
  int64_t allowed_runs = 0;
};

// What the user tells a campaign to do.
struct Order {
  enum class Kind { hint, forget_hints, avoid, lift, pause, resume, stop };

  Kind kind = Kind::hint;
  std::string text;                   // the hint, or why to avoid something
  std::vector<Condition> conditions;  // of the constraint to add or lift
};

// One pair of runs, and what it was for: "gate", or a part of the closing proof.
struct Measurement {
  NodeId node = k_root;
  std::string purpose;
  Pair pair;
};

// What `try`, a steering command or an outside agent asks of the campaign.
struct Request {
  std::string title;
  Strings patches;
  KnobValues knobs;
  std::string folder;              // sources to take the patch from
  std::optional<Finding> finding;  // in place of all the rest
  std::string target;              // the hot spot that it is aimed at
  std::optional<Order> order;      // in place of all the rest
};

struct Reply {
  std::optional<NodeId> node;
  std::string error;
};

}  // namespace arbor
