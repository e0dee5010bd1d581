#include "workload/command/first_call_job.h"

#include <fmt/core.h>
#include <re2/re2.h>
#include <toml++/toml.h>

#include "base/resources.h"
#include "source/source_change.h"

namespace arbor {
namespace {

// What the benchmark prints says nothing of a run that is watched.
constexpr const char* k_watched = ": >\"$ARBOR_CALL_LOG\"; exec >/dev/null\n{}";

bool is_python(const std::string& path) {
  return path.ends_with(".py") || path.ends_with(".pyx");
}

bool is_native(const std::string& path) {
  return is_c_family(path) || path.ends_with(".rs");
}

// From a head that starts at the name. A template's arguments become "*", as their commas and floats fill no register.
// Nothing for an operator, whose symbol has no name, or a constructor's initialisers, as its name is in every method's.
std::optional<std::string> parameters_in(std::string head) {
  static const RE2 template_arguments(R"(<(?:->|[^<>])*>)");
  static const RE2 signature(R"((?s)\w+[\s*]*\(((?:[^()]|\([^()]*\))*)\)\s*(?:[^:\s].*)?)");
  while (RE2::GlobalReplace(&head, template_arguments, "*") > 0) {
  }
  std::string parameters;
  if (!RE2::FullMatch(head, signature, &parameters)) return std::nullopt;
  RE2::GlobalReplace(&parameters, R"(\([^()]*\))", "*");
  return parameters;
}

// What the watchers need to know of the editable code. False if they can watch none of it.
bool describe_editable_code(Commands& commands, const std::string& tree, const Strings& changed,
                            const fs::path& folder) {
  constexpr size_t k_most_read = 1000;  // of the unchanged ones, so that both versions have the same
  Strings modules;
  Strings functions;
  size_t read = 0;
  for (const FileChange& file : editable_files(commands.repository(), commands.spec(), tree, changed)) {
    if (is_python(file.path)) modules.push_back(commands.checkouts().as_seen(file.path));
    if (!is_native(file.path) || (std::ranges::count(changed, file.path) == 0 && ++read > k_most_read)) continue;
    const Strings defined = native_functions(file.path, commands.repository().blob(file.blob));
    functions.insert(functions.end(), defined.begin(), defined.end());
  }
  write_file(folder / "modules", join(modules, "\n"));
  write_file(folder / "functions", join(functions, "\n"));
  return !modules.empty() || !functions.empty();
}

}  // namespace

bool can_watch_calls_into(const std::string& path) {
  return is_native(path) || is_python(path);
}

std::optional<FirstCallSwitch> first_call_switch(const std::string& tool) {
  static const toml::table all = toml::parse(resources().at("src/workload/command/first-calls.toml"));
  const auto entry = all[tool];
  if (!entry) return std::nullopt;
  FirstCallSwitch found{.watch = entry["watch"].value_or(true),
                        .shows = entry["shows"].value_or(""),
                        .timed = entry["timed"].value_or("")};
  if (const toml::table* variables = entry["variables"].as_table()) {
    for (const auto& [name, value] : *variables) found.variables[std::string(name.str())] = value.value_or("");
  }
  const toml::array* commands = entry["commands"].as_array();
  if (commands == nullptr) return found;
  for (const toml::node& node : *commands) {
    const toml::table& command = *node.as_table();
    for (const toml::node& after : *command["after"].as_array())
      found.variables["ARBOR_ADDED_FLAGS"] += fmt::format("{} {}\n", after.value_or(""), command["flags"].value_or(""));
  }
  return found;
}

Strings native_functions(const std::string& path, const std::string& text) {
  static const RE2 floating(R"([^*&\[]*\b(float|double|f32|f64)\b[^*&\[]*)");
  const bool has_classes = !path.ends_with(".c") && !path.ends_with(".rs");
  Strings lines;
  for (const SourceFunction& function : all_functions(path, text)) {
    const auto parameters = parameters_in(function.head.substr(function.name_start - function.start));
    if (function.name.empty() || !parameters) continue;
    const std::string_view line = std::string_view(text).substr(text.rfind('\n', function.name_start) + 1);
    const bool is_member = line.starts_with(' ') || line.starts_with('\t') ||
                           std::string_view(text).substr(0, function.name_start).ends_with("::");
    int integers = has_classes && is_member ? 1 : 0;
    int floats = 0;
    for (const std::string_view parameter : split(*parameters, ",")) {
      if (trim(parameter).empty() || trim(parameter) == "void") continue;
      ++(RE2::FullMatch(std::string(parameter), floating) ? floats : integers);
    }
    lines.push_back(fmt::format("{} {} {}", function.name, integers, floats));
  }
  return lines;
}

std::optional<Job> first_call_job(Commands& commands, Call bench, const std::string& tool, const Strings& changed) {
  const fs::path folder = commands.checkouts().named("first-calls").folder;
  const fs::path inside = commands.checkouts().inside(folder);
  const FirstCallSwitch switched = first_call_switch(tool).value_or(FirstCallSwitch());
  const bool is_watched = tool.empty() || !switched.timed.empty();
  if (tool.empty() && !describe_editable_code(commands, bench.candidate.tree, changed, folder)) return std::nullopt;
  if (!switched.timed.empty()) {
    write_file(folder / "modules", "");
    write_file(folder / "functions", switched.timed + " 0 0");
  }
  write_file(folder / "arbor-watch", resources().at("arbor-watch"), true);
  write_file(folder / "sitecustomize.py", resources().at("src/workload/command/watch/sitecustomize.py"));

  if (is_watched) bench.command = fmt::format(k_watched, bench.command);
  Job job = commands.job(bench, {{Mount::Kind::read_only, {folder}, inside}});
  Environment& variables = job.environment;
  variables["LD_PRELOAD"] = trim(variables["LD_PRELOAD"] + " " + (inside / "arbor-watch").string());
  if (is_watched) {
    variables["ARBOR_WATCH"] = variables["ARBOR_PYTHON_FIRST"] = inside;
    job.collect = variables["ARBOR_CALL_LOG"] = commands.checkouts().sandbox().scratch() / "calls";
    variables["ARBOR_WATCHED_ROOT"] = commands.checkouts().root();
  }
  for (const auto& [name, value] : switched.variables) variables[name] = value;
  return job;
}

}  // namespace arbor
