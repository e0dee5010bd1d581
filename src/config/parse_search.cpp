#include "config/parse_search.h"

#include <fmt/format.h>
#include <re2/re2.h>

namespace arbor {
namespace {

Strings parse_playbooks(const Table& table, const SpecContext& context) {
  Strings names;
  for (const std::string& typed : table.texts("playbooks")) {
    const std::string name = lower(trim(typed));
    if (!context.playbooks.empty() && !is_among(name, context.playbooks)) {
      table.fail("playbooks",
                 fmt::format(R"(holds the unknown "{}". Did you mean "{}"? The playbooks are {})", excerpt(typed),
                             nearest(name, context.playbooks), join(context.playbooks, ", ")));
    }
    names.push_back(name);
  }
  return names;
}

std::optional<MemoryMode> parse_memory(const Table& table) {
  const Strings& modes = memory_mode_names();
  Strings choices{"bandit"};
  choices.insert(choices.end(), modes.begin(), modes.end());
  if (RE2::FullMatch(table.text("memory"), "(?i)clean[ -]?slate")) return MemoryMode::clean_slate;
  const auto mode = std::ranges::find(modes, table.choice("memory", choices));
  return mode == modes.end() ? std::nullopt : std::optional(static_cast<MemoryMode>(mode - modes.begin()));
}

}  // namespace

SearchSpec parse_search(const Table& table, const SpecContext& context) {
  SearchSpec search{.knowledge = table.flag("knowledge").value_or(true), .memory = parse_memory(table)};
  if (table.choice("policy", {"heuristic", "mcts"}) == "mcts") search.policy = Policy::mcts;
  search.specialists = table.count_within("specialists", 1, 256);
  for (const std::string& typed : table.texts("skills")) search.skills.push_back(context.absolute(typed));
  search.exploration = table.number("exploration").value_or(search.exploration);
  if (table.find("playbooks") != nullptr) search.playbooks = parse_playbooks(table, context);
  if (!table.text("statement").empty()) search.statement = context.absolute(table.text("statement"));

  const std::string selection = table.choice("selection", {"uct", "greedy", "evolutionary"});
  if (selection == "greedy") search.selection = Selection::greedy;
  if (selection == "evolutionary") search.selection = Selection::evolutionary;
  search.drafts = table.count_within("drafts", 0, 10'000).value_or(search.drafts);
  search.expansions = table.count_within("expansions", 1, 100'000).value_or(search.expansions);
  search.crossover = table.number("crossover").value_or(selection == "evolutionary" ? 0.35 : search.crossover);
  if (search.crossover > 1) table.fail("crossover", "must be a share, from 0 to 1");
  return search;
}

ClusterSpec parse_cluster(const Table& table) {
  if (table.choice("engine", {"slurm"}).empty()) table.fail("engine", R"(is missing. Add engine = "slurm")");
  ClusterSpec cluster{.partition = table.text("partition"),
                      .gpus = table.scalar("gpus").value_or(""),
                      .options = table.texts("options")};
  if (cluster.gpus == "0") cluster.gpus.clear();
  if (!RE2::FullMatch(cluster.gpus, R"((([\w.-]+:)?\d+)?)"))
    table.fail("gpus", R"(must be a count, or a type and a count, as in "h100:2")");
  cluster.seconds = table.duration("time").value_or(cluster.seconds);
  cluster.jobs = table.count_within("jobs", 1, 5000).value_or(cluster.jobs);
  for (const std::string& option : cluster.options) {
    if (!RE2::FullMatch(option, R"(--[\w-]+(=[^\x00\n]*)?)"))
      table.fail("options", fmt::format(R"(cannot hold "{}". Write each in its long form, as in "--account=lab")",
                                        excerpt(option)));
  }
  return cluster;
}

}  // namespace arbor
