#include "base/resources.h"
#include "base/units.h"
#include "exec/process.h"
#include "llm/json.h"
#include "setup/import/import_formats.h"

namespace arbor {
namespace {

const std::string k_extra_arguments = "job.extra_cmd_args";

constexpr double k_launcher_seconds = 20;
constexpr double k_launcher_memory = 1e9;

std::string last_part(const std::string& key) {
  return key.substr(key.find('.') + 1);
}

// Has Python parse the script. Null, with a note, if it cannot.
Json launcher_values(const fs::path& file, const Strings& keys, Strings& notes) {
  Strings arguments{"/usr/bin/env", "python3", "-I", "-c", std::string(resources().at("peers/read_launcher.py"))};
  for (const std::string& key : keys) arguments.push_back(last_part(key));
  const Finished parsed = run({.arguments = arguments,
                               .environment = host_environment(),
                               .input = read_task_text(file),
                               .seconds = k_launcher_seconds,
                               .memory = k_launcher_memory});
  if (!parsed.succeeded()) {
    notes.push_back(
        fmt::format("python3 could not parse {} ({}), so none of its settings was imported. Add them by hand",
                    file.filename().string(),
                    parsed.ending == Ending::exited ? excerpt(last_lines(parsed.err, 1)) : "it is too large"));
  }
  return parse_json(parsed.out);
}

void add_launcher(const TaskFolder& folder, const std::string& launcher, TaskSettings& settings, Strings& notes) {
  static const Strings keys{"evo.task_sys_msg",
                            "evo.init_program_path",
                            "evo.num_generations",
                            "evo.max_api_costs",
                            "evo.llm_models",
                            "job.eval_program_path",
                            "job.time",
                            "job.python_executable",
                            "job.conda_env",
                            "job.activate_script",
                            k_extra_arguments};
  const fs::path file = folder.root / launcher;
  const Json values = launcher_values(file, keys, notes);
  for (const std::string& key : keys) {
    const std::string name = last_part(key);
    if (!values.contains(name) || !settings.list(key).empty()) continue;
    const Strings items = values[name]["items"];
    const bool is_whole = values[name]["whole"];
    if (name.ends_with("_path")) {
      // Its start is often the script's own folder. One that leads nowhere is looked for by its usual name.
      if (items.size() == 1 && (is_whole || !folder.locate(items[0]).empty())) settings.add(key, items, file);
    } else if (!is_whole) {
      const bool is_text = name == "task_sys_msg" && items.size() == 1;
      if (is_text) settings.add(key, items, file);
      notes.push_back(fmt::format("{} computes {} as it runs, so {} was imported. Add what is missing by hand",
                                  launcher, name, is_text ? "only its fixed text" : "none of it"));
    } else if (key == k_extra_arguments) {
      for (size_t at = 0; at + 1 < items.size(); at += 2) settings.add(key + "." + items[at], {items[at + 1]}, file);
    } else if (!items.empty()) {
      settings.add(key, items, file);
    }
  }
}

std::string file_named_by(const std::string& key, const TaskFolder& folder, const TaskSettings& settings) {
  const std::string named = settings.text(key);
  std::string file = folder.locate(named);
  if (file.empty() && !named.empty())
    throw settings.mistake(
        key, fmt::format("names {}, which the task's folder lacks. Put it there, or correct the key", excerpt(named)));
  return file;
}

std::optional<double> timeout_of(const TaskSettings& settings) {
  const std::string time = settings.text("job.time");
  if (time.empty()) return std::nullopt;
  const auto seconds = parse_duration(time);
  if (!(seconds > 0))
    throw settings.mistake("job.time", fmt::format(R"(is "{}". Give it as "HH:MM:SS")", excerpt(time, 40)));
  return seconds;
}

std::string python_of(const TaskSettings& settings) {
  const auto word = [&](const char* key) {
    const std::string text = settings.text(key);
    return text.starts_with("~/") ? "~/" + shell_quote(text.substr(2)) : shell_quote(text);
  };
  if (!settings.text("job.conda_env").empty())
    return fmt::format("conda run --no-capture-output -n {} python", word("job.conda_env"));
  if (!settings.text("job.activate_script").empty()) return fmt::format(". {} && python3", word("job.activate_script"));
  return settings.text("job.python_executable").empty() ? "python3" : word("job.python_executable");
}

TaskModel shinka_model(const TaskSettings& settings) {
  TaskModel model{.max_tokens = settings.limit("evo.llm_kwargs.max_tokens")};
  for (const std::string& name : settings.list("evo.llm_models")) {
    if (name.starts_with("headless/")) continue;  // a coding agent
    model.name = name.starts_with("openrouter/") ? name.substr(name.find('/') + 1) : name;
    break;
  }
  return model;
}

}  // namespace

void read_shinka_settings(const TaskFolder& folder, TaskSettings settings, const std::string& launcher,
                          ImportedTask& task) {
  settings.alias("evo_config", "evo");
  settings.alias("job_config", "job");
  if (!launcher.empty()) add_launcher(folder, launcher, settings, task.notes);
  task.evaluator = file_named_by("job.eval_program_path", folder, settings);
  task.seed = file_named_by("evo.init_program_path", folder, settings);
  task.statement = settings.text("evo.task_sys_msg");
  task.python = python_of(settings);
  for (const std::string& name : settings.keys_of(k_extra_arguments)) {
    const std::string value = settings.text(fmt::format("{}.{}", k_extra_arguments, name));
    // ShinkaEvolve passes on a flag as Python spells it.
    const std::string spelt = value == "true" ? "True" : value == "false" ? "False" : value;
    task.runner_options.insert(task.runner_options.end(), {"--extra", fmt::format("{}={}", name, spelt)});
  }
  task.timeout = timeout_of(settings);
  task.candidates = settings.limit("evo.num_generations");
  task.cost = settings.limit("evo.max_api_costs");
  task.model = shinka_model(settings);
}

}  // namespace arbor
