#include "cli/import_command.h"

#include "base/error.h"
#include "cli/json_parts.h"
#include "exec/new_repository.h"
#include "exec/process.h"
#include "setup/import/import_config.h"
#include "setup/import/import_writer.h"
#include "setup/import/task_content.h"

namespace arbor {
namespace {

constexpr const char* k_usual_config = "arbor.toml";
constexpr double k_probe_seconds = 60;

// --config names the task's YAML file to read or, as for other commands, the campaign's TOML file to write.
struct ConfigNames {
  std::string yaml, toml = k_usual_config;
};

struct Imported {
  ImportedTask task;
  std::string config;
  Strings written, left_out, missing;
  std::optional<std::string> commit;
};

ConfigNames config_names(const std::string& given) {
  if (given.empty()) return {};
  fs::path path = given;
  if (is_among(lower(path.extension().string()), {".yaml", ".yml"})) return {.yaml = given};
  if (!path.has_extension()) path += ".toml";
  if (path.extension() != ".toml" || path.has_parent_path() || path.stem() == "best") {
    throw Error(
        Fault::usage,
        "--config cannot be {}. Name one of the task's YAML files, or a NAME.toml to write here, other than best.toml",
        excerpt(given));
  }
  return {.toml = path};
}

// Returns the paths that the task now has here.
Strings copy_task(const TaskFolder& folder, ImportWriter& writer) {
  Strings paths = folder.links;
  for (const std::string& name : folder.files) {
    if (is_among(name, folder.secrets) || is_among(name, folder.strays)) continue;
    const fs::path source = folder.root / name;
    const bool executable = (fs::status(source).permissions() & fs::perms::owner_exec) != fs::perms::none;
    writer.add_file(name, read_user_file(source, SIZE_MAX), executable);
    if (!is_among(name, folder.uncommitted)) paths.push_back(name);
  }
  for (const std::string& name : folder.links) {
    const fs::path source = folder.root / name;
    const fs::path target = fs::read_symlink(source);
    const fs::path reached = (source.parent_path() / target).lexically_normal();
    // A relative link that leaves the task would lead elsewhere from here.
    const bool still_holds = is_within(reached, folder.root) || folder.root == fs::current_path();
    writer.add_link(name, still_holds ? target : reached);
  }
  return paths;
}

// Asks the Python that `bench` will run.
void find_missing_packages(Imported& imported) {
  ImportedTask& task = imported.task;
  const std::string command = fmt::format("{} {}/missing_packages.py {} {} requirements.txt", task.python,
                                          k_runner_folder, shell_quote(task.evaluator), shell_quote(task.seed));
  const Finished probe = run({.arguments = {"/bin/sh", "-c", command},
                              .environment = host_environment(),
                              .folder = fs::current_path(),
                              .seconds = k_probe_seconds});
  if (!probe.succeeded()) {
    task.notes.push_back(fmt::format("`{}` does not run here ({}). Install Python 3.9 or later, or change bench in {}",
                                     task.python, excerpt(last_lines(probe.err, 1)), imported.config));
    return;
  }
  for (const std::string_view name : split(probe.out, "\n")) imported.missing.emplace_back(name);
  if (imported.missing.empty()) return;
  task.notes.push_back(fmt::format("Python lacks packages that the task names. Install them: {} -m pip install {}",
                                   task.python, join(imported.missing, " ")));
}

Imported import_task(const fs::path& source, const ConfigNames& names) {
  const fs::path here = fs::current_path();
  const fs::path root = fs::weakly_canonical(fs::absolute(source));
  TaskFolder folder =
      list_task_folder(source, {here, root / names.toml, root / k_statement_file, root / k_runner_folder});
  Imported imported{.task = read_task(folder, names.yaml), .config = names.toml, .left_out = folder.results};
  ImportedTask& task = imported.task;
  sort_out_content(folder, task);
  imported.left_out.insert(imported.left_out.end(), folder.strays.begin(), folder.strays.end());
  if (!folder.uncommitted.empty())
    task.notes.push_back(
        fmt::format("the task names files that its git leaves out. They are here, and not committed: {}",
                    join(folder.uncommitted, ", ")));
  for (const std::string& name : folder.secrets) {
    imported.left_out.push_back(name);
    task.notes.push_back(fmt::format("{} may hold a key, so it was neither copied nor committed", name));
  }
  if (trim(task.statement).empty())
    task.notes.push_back(
        fmt::format("the task has no statement for the model. Write one in {}, and commit it", k_statement_file));

  ImportWriter writer(here);
  Strings paths = copy_task(folder, writer);
  // Where the task is the user's own repository, its other changes are theirs to commit.
  if (folder.root == here && has_history(here)) paths = {task.evaluator, task.seed};
  for (const auto& [name, content] : generated_files(folder, task, names.toml)) {
    writer.add_file(name, content);
    paths.push_back(name);
  }
  find_missing_packages(imported);
  const std::string message =
      fmt::format("Import the {} task {}", name_of(task.format), excerpt(folder.root.filename().string()));
  imported.commit = commit_paths(here, paths, message);
  writer.keep();
  imported.written = writer.written();
  return imported;
}

std::string next_step(const Imported& imported) {
  return fmt::format("arbor run{} --model NAME",
                     imported.config == k_usual_config ? "" : " --config " + shell_quote(imported.config));
}

Json import_json(const Imported& imported) {
  const ImportedTask& task = imported.task;
  return {{"format", lower(name_of(task.format))},
          {"seed", task.seed},
          {"evaluator", task.evaluator},
          {"settings", or_null(task.config)},
          {"config", imported.config},
          {"written", imported.written},
          {"left_out", imported.left_out},
          {"commit", or_null(imported.commit)},
          {"missing_packages", imported.missing},
          {"notes", task.notes},
          {"next", next_step(imported)}};
}

// Arbor's own files by name, and the task's by their number.
std::string summary_of_written(const Imported& imported) {
  Strings parts;
  int64_t copied = 0;
  for (const std::string& name : imported.written) {
    const bool is_runner = name.starts_with(fmt::format("{}/", k_runner_folder));
    const std::string part = is_runner ? name.substr(0, name.find('/') + 1) : name;
    if (!is_runner && name != imported.config && name != k_statement_file) {
      ++copied;
    } else if (!is_among(part, parts)) {
      parts.push_back(part);
    }
  }
  if (copied > 0) parts.push_back(count_of(copied, "file") + " of the task");
  return parts.empty() ? "nothing: it was all here" : join(parts, ", ");
}

std::string import_text(const Imported& imported) {
  const ImportedTask& task = imported.task;
  std::string text = fmt::format("Imported a task of {}.\n", name_of(task.format));
  const auto row = [&](const char* label, const std::string& value) {
    if (!value.empty()) text += fmt::format("  {:<10} {}\n", label, excerpt(value, 400));
  };
  row("seed", task.seed);
  row("evaluator", task.evaluator);
  row("settings", task.config);
  row("written", summary_of_written(imported));
  row("left out", join(imported.left_out, ", "));
  row("commit", imported.commit.value_or("").substr(0, 12));
  for (const std::string& note : task.notes) text += fmt::format("note: {}\n", excerpt(note, 1000));
  return text + fmt::format("Next: look over {}, then start with `{}`.\n", imported.config, next_step(imported));
}

}  // namespace

Answer import_command(const Arguments& arguments) {
  if (arguments.subject.empty()) throw Error(Fault::usage, "name the task's folder: arbor import TASK_DIR");
  const Imported imported = import_task(arguments.subject, config_names(arguments.config));
  return {arguments.json ? printed(import_json(imported)) : import_text(imported)};
}

}  // namespace arbor
