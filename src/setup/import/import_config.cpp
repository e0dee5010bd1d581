#include "setup/import/import_config.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "base/resources.h"
#include "config/table.h"

namespace arbor {
namespace {

constexpr double k_start_up_seconds = 30;  // the runner's own timeout must come first, as it can name the stage
constexpr double k_most_count = 1e9;

std::string toml_text(const std::string& text) {
  return toml_string(printable(text));
}

// A whole-number key, or nothing where the task has no value for it.
std::string count_line(const char* key, std::optional<double> count) {
  return count ? fmt::format("{} = {:.0f}\n", key, std::min(std::ceil(*count), k_most_count)) : "";
}

std::string bench_command(const ImportedTask& task) {
  Strings words{task.python,
                "-m",
                k_runner_folder,
                task.format == TaskFormat::shinka ? "shinka" : "openevolve",
                shell_quote(task.evaluator),
                shell_quote(task.seed)};
  if (task.timeout) words.push_back(fmt::format("--timeout {}", *task.timeout));
  for (const std::string& option : task.runner_options) words.push_back(shell_quote(option));
  return join(words, " ");
}

std::string target_table(const TaskFolder& folder, const ImportedTask& task) {
  std::string text = "[target]\n";
  Strings fetches;  // an evaluator that calls Cargo has no network
  for (const std::string& manifest : folder.matching(R"((.*/)?Cargo\.toml)"))
    fetches.push_back("cargo fetch --manifest-path " + shell_quote(manifest));
  if (!fetches.empty()) text += fmt::format("setup   = {}\n", toml_text(join(fetches, " && ")));
  text += fmt::format("bench   = {}\n", toml_text(bench_command(task)));
  text += fmt::format("results = \"{}/results.json\"\n", k_runner_folder);
  text += "check   = \"true\"  # the evaluator judges correctness, in every run of bench\n";
  text += fmt::format("edit    = [{}]\n", toml_text(task.seed));
  // Without a timeout, a candidate would be stopped at a multiple of the seed's time, which is often almost none.
  text += task.timeout
              ? fmt::format("timeout = {{ bench = \"{:.0f}s\" }}\n", *task.timeout * task.stages + k_start_up_seconds)
              : "timeout = { bench = \"30m\" }  # the task sets none\n";
  return text + "# markers = false  # lets a change reach outside the EVOLVE-BLOCK marks\n";
}

std::string objective_table(const TaskFolder& folder, const ImportedTask& task) {
  std::string text = R"([objective]
metric      = "combined_score"
goal        = "max"
min_gain    = "0.0001%"  # any gain that can be proven counts
outer_clock = false      # the score is no time
workload    = []         # the evaluator fixes the work
)";
  if (task.stages > 1 && contains(read_file(folder.root / task.evaluator), "evaluate_stage2"))
    text += "limits      = [\"stages_run >= baseline\"]  # refuses a score from an earlier stage of the cascade\n";
  return text;
}

std::string budget_table(const ImportedTask& task) {
  return fmt::format("[budget]\ntime = \"1h\"  # the task sets none\n{}{}{}", count_line("candidates", task.candidates),
                     count_line("stall", task.stall), task.cost ? fmt::format("cost = {}\n", *task.cost) : "");
}

std::string search_table() {
  return fmt::format(R"([search]
policy    = "mcts"
statement = "{}"
playbooks = []  # only the program changes, so the score holds outside Arbor too
)",
                     k_statement_file);
}

std::string model_table(const TaskModel& model) {
  if (model.name.empty()) return "# Name a model with `arbor run --model NAME`, or in a [model] table.\n";
  std::string table = fmt::format("[model]\nname = {}\n", toml_text(model.name));
  if (!model.url.empty()) table += fmt::format("api = \"openai\"\nurl = {}\n", toml_text(model.url));
  if (!model.key_env.empty()) table += fmt::format("key_env = {}\n", toml_text(model.key_env));
  table += count_line("max_tokens", model.max_tokens);
  std::string text = "# The task's first model. Uncomment it, or name another with `arbor run --model NAME`.\n";
  for (const std::string_view line : split(table, "\n")) text += fmt::format("# {}\n", line);
  return text;
}

std::string config_text(const TaskFolder& folder, const ImportedTask& task) {
  const std::string source = task.config.empty() ? "" : ", with the settings of " + excerpt(task.config);
  return join({fmt::format("# Imported from {}{}.\n", name_of(task.format), source), target_table(folder, task),
               objective_table(folder, task), budget_table(task), search_table(), model_table(task.model)},
              "\n");
}

std::string statement_text(const ImportedTask& task) {
  const std::string_view statement = trim(task.statement);
  return fmt::format(
      "# Task\n\n{}{}Change `{}` so that the `combined_score` that `{}` gives it is as high as possible.\n", statement,
      statement.empty() ? "" : "\n\n", task.seed, task.evaluator);
}

}  // namespace

const char* name_of(TaskFormat format) {
  return format == TaskFormat::shinka ? "ShinkaEvolve" : "OpenEvolve";
}

std::map<std::string, std::string> generated_files(const TaskFolder& folder, const ImportedTask& task,
                                                   const std::string& config) {
  constexpr std::string_view k_resource_folder = "peers/";
  std::map<std::string, std::string> files{
      {config, config_text(folder, task)},
      {k_statement_file, statement_text(task)},
      {fmt::format("{}/.gitignore", k_runner_folder), "__pycache__/\nresults.json\n"}};
  for (const auto& [name, content] : resources()) {
    if (name.starts_with(fmt::format("{}{}/", k_resource_folder, k_runner_folder)) && name.ends_with(".py"))
      files.emplace(name.substr(k_resource_folder.size()), content);
  }
  return files;
}

}  // namespace arbor
