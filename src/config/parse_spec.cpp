#include <fmt/core.h>
#include <re2/re2.h>

#include <algorithm>

#include "base/files.h"
#include "base/units.h"
#include "config/packages.h"
#include "config/parse_kernel.h"
#include "config/parse_knob.h"
#include "config/parse_search.h"
#include "config/parse_target.h"
#include "config/parse_team.h"
#include "config/spec.h"

namespace arbor {
namespace {

constexpr size_t k_most_knobs = 100;

Strings keys_of_model_table() {
  Strings keys = model_keys();
  keys.insert(keys.end(), {"orchestrator", "specialist", "critic", "race"});
  return keys;
}

using Keys = std::map<std::string, Strings>;

Keys known_keys(const SpecContext& context) {
  Keys keys{
      {"target",
       {"build", "check", "bench", "edit", "timeout", "setup", "results", "profile", "same_output", "ignore_output",
        "markers", "roots", "packages"}},
      {"objective", {"metric", "goal", "target", "min_gain", "limits", "lockstep", "outer_clock", "workload"}},
      {"budget", {"time", "candidates", "runs", "cost", "stall"}},
      {"search",
       {"policy", "playbooks", "exploration", "specialists", "skills", "knowledge", "statement", "selection", "memory",
        "drafts", "crossover", "expansions"}},
      {"cluster", {"engine", "partition", "gpus", "time", "jobs", "options"}},
      {"sandbox", {"enabled", "writable", "caches", "network", "env", "hide", "memory", "output", "overlay"}},
      {"model", keys_of_model_table()},
      {"agent", {"command", "env", "price"}},
  };
  for (const WorkloadTables& workload : context.workloads) keys.insert(workload.keys.begin(), workload.keys.end());
  return keys;
}

// A right key in the wrong place gets its own message, as its nearest spelling there would mislead.
void refuse_misplaced(const Table& table, const Strings& allowed, const Keys& known) {
  for (const std::string& key : table.keys()) {
    for (const auto& [home, keys] : known) {
      if (known.contains(key)) continue;  // more likely meant as that table
      if (home == "cluster" && is_among(key, {"time", "gpus", "engine"})) continue;
      if (home == "search" && key == "memory") continue;
      if (home != "target" && is_among(key, known.at("target"))) continue;  // the likelier home of two
      if (!is_among(key, allowed) && is_among(key, keys) &&
          lower(nearest(key, allowed)).find(key) == std::string::npos) {
        table.fail(key, fmt::format("is in the wrong place. Move it under [{}]", home));
      }
    }
  }
  table.allow_only(allowed);
}

void check_keys(const Table& root, const Keys& known) {
  Strings names{"knobs", "kernel"};
  for (const auto& entry : known) names.push_back(entry.first);
  refuse_misplaced(root, names, known);
  for (const auto& [name, keys] : known) refuse_misplaced(root.table(name), keys, known);
}

// "2%", "+50%", "1.5x" or 0.02, as a fraction. Where less is better, "-30%" is how far the metric is to fall.
std::optional<double> parse_gain(const Table& table, const std::string& key, Goal goal) {
  const auto typed = table.scalar(key);
  if (!typed) return std::nullopt;
  if (const auto quantity = parse_quantity(lower(*typed))) {
    const auto& [value, unit] = *quantity;
    if (unit == "%" || unit == "percent") {
      if (value >= 0) return value / 100;
      if (goal == Goal::min && value > -100 && key == "target") return 1 / (1 + value / 100) - 1;
    }
    if ((unit == "x" || unit == "×") && value >= 1) return value - 1;
    if (unit.empty() && value >= 0 && value < 1) return value;
    if (unit.empty() && value >= 1) {
      table.fail(key, fmt::format(R"(= {0} is ambiguous. Write "{0}%" or "{0}x")", value));
    }
  }
  table.fail(key, fmt::format(R"(cannot be "{}". Write a gain, such as "5%" or "1.5x")", excerpt(*typed)));
}

Goal parse_goal(const Table& table, const std::string& metric, std::optional<Goal> usual) {
  const Strings lows{"min", "minimize", "minimise", "minimum", "lower", "low", "less", "smaller", "decrease", "down"};
  const Strings highs{"max", "maximize", "maximise", "maximum", "higher", "high", "more", "larger", "increase", "up"};
  if (table.find("goal") != nullptr) {
    Strings all = lows;
    all.insert(all.end(), highs.begin(), highs.end());
    return is_among(table.choice("goal", all), lows) ? Goal::min : Goal::max;
  }
  if (RE2::FullMatch(metric, R"(time|peak_memory|bench/time|(mean|median|std|p[\d.]+)_(ttft|tpot|itl|e2el)_ms)")) {
    return Goal::min;
  }
  if (RE2::FullMatch(metric, "(output|request|total_token)_throughput(_per_gpu)?|request_goodput")) return Goal::max;
  if (usual) return *usual;
  table.fail("goal",
             fmt::format(R"(is missing. Say which way "{}" gets better: goal = "min" or goal = "max")", metric));
}

Objective parse_objective(const Table& table, const Spec& spec) {
  Objective objective = spec.objective;
  if (table.find("metric") != nullptr) objective.metric = metric_name(table.text("metric"));
  if (objective.metric.empty()) table.fail("metric", "is empty. Name a number that bench reports, or \"time\"");
  if (!spec.kernel || !objective.metric.ends_with("seconds"))
    objective.goal =
        parse_goal(table, objective.metric,
                   objective.metric == spec.objective.metric ? std::optional(objective.goal) : std::nullopt);
  objective.target = parse_gain(table, "target", objective.goal);
  objective.min_gain = parse_gain(table, "min_gain", objective.goal).value_or(objective.min_gain);
  objective.lockstep = table.flag("lockstep").value_or(true);
  objective.outer_clock = table.flag("outer_clock").value_or(objective.outer_clock);
  if (table.find("workload") != nullptr) objective.workload.emplace();
  for (const std::string& name : table.texts("workload")) objective.workload->push_back(metric_name(name));
  for (const std::string& text : table.texts("limits")) {
    const auto limit = parse_limit(text);
    if (!limit) table.fail("limits", fmt::format("holds \"{}\", which {}", excerpt(text), limit.error()));
    objective.limits.insert(objective.limits.end() - std::ssize(spec.objective.limits), *limit);
  }
  return objective;
}

BudgetSpec parse_budget(const Table& table) {
  BudgetSpec budget{.candidates = table.count("candidates"),
                    .runs = table.count("runs"),
                    .stall = table.count("stall"),
                    .cost = table.number("cost"),
                    .has_time = table.find("time") != nullptr};
  budget.seconds = table.duration("time").value_or(budget.seconds);
  if (budget.runs && *budget.runs < 3) table.fail("runs", "must be at least 3, which the baseline alone needs");
  return budget;
}

Strings parse_paths(const Table& table, const std::string& key, const SpecContext& context) {
  Strings paths;
  for (const std::string& typed : table.texts(key)) {
    const fs::path path = context.absolute(typed);
    if (key != "caches" && is_within(path, context.root)) {
      table.fail(key, fmt::format("holds \"{}\", which is inside the repository. Name only paths outside it; commands "
                                  "can always write to their private checkout",
                                  excerpt(typed)));
    }
    if (key != "writable" && is_within(context.root, path)) {
      table.fail(key,
                 fmt::format("holds \"{}\", which contains the repository. Name a smaller folder", excerpt(typed)));
    }
    paths.push_back(path);
  }
  return paths;
}

// With no benchmark of the user's, the kernel's own is the one that counts. The user's build and check come first.
void add_kernels(Spec& spec, const Table& root, const SpecContext& context) {
  spec.program_kernels = parse_kernels(root, context);
  Target& target = spec.target;
  for (const KernelSpec& kernel : spec.program_kernels) {
    target.edit.push_back(kernel.source);
    if (!kernel.reference.empty()) target.edit.push_back("!" + kernel.reference);
  }
  if (spec.program_kernels.empty() || !spec.workload.command.empty()) return;
  if (spec.program_kernels.size() > 1)
    root.fail("kernel",
              "has several kernels, and no program that runs them. Add bench under [target], or give each a file for "
              "--config");
  spec.kernel = std::exchange(spec.program_kernels, {})[0];
  for (const auto& [command, verb] :
       {std::pair{&target.build, "build"}, {&target.check, "check"}, {&target.bench, "bench"}})
    *command = (command->empty() ? "" : "sh -c " + shell_quote(*command) + " && ") + spec.kernel->command(verb);
  spec.workload = kernel_workload_spec(target.bench);
  spec.objective = micro_objective();
}

SandboxSpec parse_sandbox(const Table& table, const SpecContext& context) {
  SandboxSpec sandbox{.enabled = table.flag("enabled").value_or(true),
                      .network = table.flag("network").value_or(false),
                      .overlay = table.flag("overlay").value_or(true),
                      .writable = parse_paths(table, "writable", context),
                      .caches = parse_paths(table, "caches", context),
                      .hide = parse_paths(table, "hide", context),
                      .env = table.texts("env"),
                      .memory = table.bytes("memory")};
  sandbox.output = table.bytes("output").value_or(sandbox.output);
  for (const std::string& entry : sandbox.env) {
    if (!RE2::FullMatch(entry, R"((?s)[A-Za-z_*][A-Za-z0-9_*]*|[A-Za-z_][A-Za-z0-9_]*=[^\x00]*)")) {
      table.fail("env", fmt::format(R"(cannot hold "{}". Write "NAME", "PREFIX_*" or "NAME=value")", excerpt(entry)));
    }
  }
  return sandbox;
}

}  // namespace

Spec parse_spec(std::string_view bytes, const SpecContext& context) {
  const toml::table document = parse_toml(bytes, context.file);
  const Table root(&document, context.file);
  check_keys(root, known_keys(context));
  Spec spec{.file = context.file};
  spec.target = parse_target(root.table("target"), context);
  spec.sandbox = parse_sandbox(root.table("sandbox"), context);
  spec.workload.command = spec.target.bench;
  for (const WorkloadTables& workload : context.workloads) {
    if (std::ranges::none_of(workload.keys, [&](const auto& table) { return root.find(table.first) != nullptr; }))
      continue;
    workload.read(root, context, spec);
    if (root.table("target").find("bench") != nullptr)
      root.table("target").fail("bench",
                                fmt::format("has no use beside [{}]. Remove one of the two", spec.workload.type));
  }
  std::ranges::copy(parse_packages(root.table("target"), spec, context), std::back_inserter(spec.target.roots));
  add_kernels(spec, root, context);
  if (spec.workload.command.empty() && root.table("target").find("bench") != nullptr)
    root.table("target").fail("bench", "is empty. Fill in this line with the command to time: bench = \"./app\"");
  if (spec.workload.command.empty())
    root.table("target").fail("bench", "is missing. Under [target], add the command to time: bench = \"./app\"");
  spec.objective = parse_objective(root.table("objective"), spec);
  spec.budget = parse_budget(root.table("budget"));
  spec.search = parse_search(root.table("search"), context);
  if (!spec.sandbox.enabled && !spec.target.roots.empty())
    root.table("target").fail(spec.target.roots[0].is_package ? "packages" : "roots",
                              "needs the sandbox, which shows each version at the usual path. Enable it");
  const Table knobs = root.table("knobs");
  if (knobs.keys().size() > k_most_knobs)
    root.fail("knobs", fmt::format("has over {} knobs. Remove some", k_most_knobs));
  for (const std::string& name : knobs.keys()) spec.knobs.push_back(parse_knob(knobs, name));
  spec.team = parse_team(root, context);
  if (root.find("cluster") != nullptr) spec.cluster = parse_cluster(root.table("cluster"));
  // A tree search spends its candidates on code, unless it is told otherwise.
  if (spec.search.policy == Policy::mcts && spec.team.writes_code() && !spec.search.playbooks)
    spec.search.playbooks.emplace();
  return spec;
}

}  // namespace arbor
