#include <re2/re2.h>

#include <algorithm>

#include "base/units.h"
#include "setup/import/import_formats.h"

namespace arbor {
namespace {

constexpr double k_default_timeout = 300;
constexpr size_t k_most_thresholds = 2;  // there are three stages

// The system message is the statement itself, or the name of a template that holds it.
std::string statement_of(const TaskFolder& folder, const TaskSettings& settings) {
  std::string message = settings.text("prompt.system_message");
  if (!RE2::FullMatch(message, R"([\w-]*)")) return message;
  const std::string templates = settings.text("prompt.template_dir");
  if (templates.empty()) return "";
  const std::string file =
      folder.locate(fs::path(templates) / ((message.empty() ? "system_message" : message) + ".txt"));
  return file.empty() ? "" : read_task_text(folder.root / file);
}

Strings thresholds_of(const TaskSettings& settings) {
  const std::string key = "evaluator.cascade_thresholds";
  if (settings.is_off("evaluator.cascade_evaluation")) return {};
  Strings thresholds = settings.list(key);
  if (thresholds.empty()) return {"0.5", "0.75"};
  thresholds.resize(std::min(thresholds.size(), k_most_thresholds));
  for (std::string& threshold : thresholds) {
    const auto number = parse_quantity(threshold);
    if (!number || !number->unit.empty())
      throw settings.mistake(key, fmt::format("holds \"{}\". Give it a list of numbers", excerpt(threshold, 40)));
    // The runner would take a negative number with an exponent for an option.
    if (contains(lower(threshold), "e")) threshold = fmt::format("{:.20f}", number->value);
  }
  return thresholds;
}

TaskModel model_of(const TaskSettings& settings) {
  const auto setting = [&](const std::string& name) {
    const std::string own = settings.text("llm.models.0." + name);
    return own.empty() ? settings.text("llm." + name) : own;
  };
  TaskModel model{.name = setting("name"), .url = setting("api_base"), .max_tokens = settings.limit("llm.max_tokens")};
  if (model.name.empty()) model.name = settings.text("llm.primary_model");
  // An address with a password or a query may hold a key, and Arbor does not expand variables.
  if (model.url.find_first_of("@?$") != std::string::npos) model.url.clear();
  RE2::FullMatch(setting("api_key"), R"(\$\{(\w+)\})", &model.key_env);
  return model;
}

void add_option(ImportedTask& task, const std::string& option, const Strings& values) {
  if (values.empty()) return;
  task.runner_options.push_back(option);
  task.runner_options.insert(task.runner_options.end(), values.begin(), values.end());
}

}  // namespace

void read_openevolve_settings(const TaskFolder& folder, const TaskSettings& settings, ImportedTask& task) {
  const Strings thresholds = thresholds_of(settings);
  add_option(task, "--thresholds", thresholds);
  add_option(task, "--features", settings.list("database.feature_dimensions"));
  if (settings.is_off("prompt.include_artifacts") || settings.is_off("evaluator.enable_artifacts"))
    task.runner_options.emplace_back("--hide-artifacts");
  task.stages = static_cast<int>(thresholds.size()) + 1;
  task.timeout = settings.limit("evaluator.timeout").value_or(k_default_timeout);
  task.statement = statement_of(folder, settings);
  task.candidates = settings.limit("max_iterations");
  task.stall = settings.limit("early_stopping_patience");
  task.model = model_of(settings);
  if (const Strings seeds = folder.matching("initial_program" + RE2::QuoteMeta(settings.text("file_suffix")));
      !seeds.empty())
    task.seed = seeds[0];
  if (!settings.text("evaluator.use_llm_feedback").empty() && !settings.is_off("evaluator.use_llm_feedback"))
    task.notes.emplace_back("evaluator.use_llm_feedback is ignored: no model's opinion becomes part of a score");
}

}  // namespace arbor
