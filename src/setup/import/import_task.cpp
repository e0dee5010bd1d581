#include "setup/import/import_task.h"

#include <re2/re2.h>

#include <algorithm>

#include "setup/import/import_formats.h"

namespace arbor {
namespace {

constexpr uintmax_t k_largest_searched = 1'000'000;

// What tells the files of a task apart. Each is a regular expression for a part of the text.
constexpr const char* k_any_config = R"((?m)^(llm|prompt|evaluator|max_iterations|(evo|job|db)(_config)?) *:)";
constexpr const char* k_shinka_config = R"((?m)^(evo|job|db)(_config)? *:)";
constexpr const char* k_shinka_launcher = R"(\bEvolutionConfig\()";
constexpr const char* k_shinka_evaluator = R"((?s)program_path.*results_dir|results_dir.*program_path)";
constexpr const char* k_openevolve_evaluator =
    R"((?m)^\s*(async )?def evaluate(_stage1)?\(|^evaluate *=|^from .* import .*(\bevaluate\b|\*))";
constexpr const char* k_marked = R"((?m)^\W*EVOLVE-BLOCK-START\W*$)";

bool says(const TaskFolder& folder, const std::string& file, const char* pattern) {
  const fs::path path = folder.root / file;
  return !file.empty() && fs::file_size(path) <= k_largest_searched && RE2::PartialMatch(read_task_text(path), pattern);
}

Strings saying(const TaskFolder& folder, Strings files, const char* pattern) {
  std::erase_if(files, [&](const std::string& file) { return !says(folder, file, pattern); });
  return files;
}

std::string find_launcher(const TaskFolder& folder) {
  const Strings launchers = saying(folder, folder.matching(R"([^/]*\.py)"), k_shinka_launcher);
  return is_among("run_evo.py", launchers) ? "run_evo.py" : launchers.empty() ? "" : launchers[0];
}

// The usual one, else the one that the launcher starts with, else the first by name: phase 1 before phase 2.
std::string usual_config(const TaskFolder& folder, const std::string& launcher, Strings& notes) {
  const Strings usual = folder.matching(R"((config|shinka)\.ya?ml)");
  Strings all = saying(folder, folder.matching(R"((configs?/)?[^/]*\.ya?ml)"), k_any_config);
  if (usual.empty() && all.empty()) return "";
  const std::string script = launcher.empty() ? "" : read_task_text(folder.root / launcher);
  const auto named = std::ranges::find_if(all, [&](const std::string& file) { return contains(script, file); });
  std::string chosen = !usual.empty() ? usual[0] : named != all.end() ? *named : all[0];
  std::erase(all, chosen);
  if (!all.empty()) notes.push_back(fmt::format("--config chooses another configuration: {}", join(all, ", ")));
  return chosen;
}

fs::path chosen_config(const TaskFolder& folder, const std::string& config) {
  for (const fs::path& path : {folder.root / config, fs::absolute(config)}) {
    if (fs::exists(path)) return path.lexically_normal();
  }
  const std::string other = nearest(config, folder.matching(R"(.*\.ya?ml)"));
  throw Error(Fault::usage, "there is no {} in {}. {}", config, folder.root.string(),
              other.empty() ? "It has no YAML file, so leave --config out" : fmt::format("Did you mean {}?", other));
}

// The file of the first group that has any. `role` and `usual_name` are for the message where there is not just one.
std::string only_one(const TaskFolder& folder, const std::vector<Strings>& groups, const char* role,
                     const char* usual_name) {
  for (const Strings& files : groups) {
    if (files.size() == 1) return files[0];
    if (files.size() > 1) {
      throw Error(Fault::usage, "{} has several files that could be the {}: {}. Leave one, or name the right one {}",
                  folder.root.string(), role, excerpt(join(files, ", "), 300), usual_name);
    }
  }
  throw Error(Fault::usage, "{} has no {}. Check that it is the folder of one task, and name that file {}",
              folder.root.string(), role, usual_name);
}

std::string find_evaluator(const TaskFolder& folder, bool is_shinka) {
  const Strings scripts = folder.matching(R"([^/]*\.py)");
  const Strings likely = folder.matching(R"([^/]*evaluat[^/]*\.py)");
  const char* sign = is_shinka ? k_shinka_evaluator : k_openevolve_evaluator;
  return only_one(
      folder,
      {folder.matching(is_shinka ? R"(evaluate\.py)" : R"(evaluator\.py)"), folder.matching(R"(evaluat(e|or)\.py)"),
       saying(folder, likely, sign), saying(folder, scripts, sign), saying(folder, likely, k_shinka_evaluator)},
      "evaluator", "evaluator.py (OpenEvolve) or evaluate.py (ShinkaEvolve)");
}

std::string find_seed(const TaskFolder& folder, const ImportedTask& task) {
  if (fs::is_directory(folder.root / "initial_program") && folder.matching(R"(initial_program\.\w+)").empty()) {
    throw Error(
        Fault::usage,
        "{} is a folder, and an evaluator is given one file. Save the text that it expects as initial_program.txt",
        (folder.root / "initial_program").string());
  }
  const auto programs = [&](const char* pattern) {
    Strings files = folder.matching(pattern);
    std::erase_if(files, [&](const std::string& file) {
      return file == task.evaluator || file == task.config ||
             RE2::FullMatch(file, R"(best_program.*|.*\.(md|ya?ml|ipynb))");
    });
    return files;
  };
  const bool is_shinka = task.format == TaskFormat::shinka;
  return only_one(folder,
                  {folder.matching(is_shinka ? R"(initial\.\w+)" : R"(initial_program\.\w+)"),
                   programs(R"((init|initial|seed)([_-][^/]*)?\.\w+)"), saying(folder, programs("[^/]*"), k_marked)},
                  "seed program", is_shinka ? "initial.EXTENSION" : "initial_program.EXTENSION");
}

// For a task with no settings that tell.
TaskFormat format_of(const TaskFolder& folder, const std::string& evaluator) {
  const bool is_module = says(folder, evaluator, k_openevolve_evaluator);
  const bool is_script = says(folder, evaluator, k_shinka_evaluator);
  if (is_script && (!is_module || evaluator == "evaluate.py")) return TaskFormat::shinka;
  if (is_module) return TaskFormat::openevolve;
  throw Error(Fault::usage,
              "{} is no evaluator that Arbor knows. It must define evaluate(program_path), as for OpenEvolve, or take "
              "--program_path and --results_dir, as for ShinkaEvolve",
              (folder.root / evaluator).string());
}

}  // namespace

ImportedTask read_task(const TaskFolder& folder, const std::string& config) {
  ImportedTask task;
  const std::string launcher = find_launcher(folder);
  task.config = config.empty() ? usual_config(folder, launcher, task.notes)
                               : chosen_config(folder, config).lexically_relative(folder.root).string();
  TaskSettings settings;
  if (!task.config.empty()) settings.read_yaml((folder.root / task.config).lexically_normal());
  const bool is_shinka = !launcher.empty() || says(folder, task.config, k_shinka_config);
  task.format = is_shinka ? TaskFormat::shinka : format_of(folder, find_evaluator(folder, false));
  if (task.format == TaskFormat::shinka) {
    read_shinka_settings(folder, settings, launcher, task);
  } else {
    read_openevolve_settings(folder, settings, task);
  }
  if (task.evaluator.empty()) task.evaluator = find_evaluator(folder, is_shinka);
  if (task.seed.empty()) task.seed = find_seed(folder, task);
  return task;
}

}  // namespace arbor
