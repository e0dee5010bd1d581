#include "setup/apply/settings_writer.h"

#include <fmt/format.h>
#include <re2/re2.h>

#include <algorithm>

#include "exec/mirror.h"
#include "setup/init/shell.h"

namespace arbor {
namespace {

constexpr size_t k_most_trial_builds = 6;
constexpr const char* k_direct_flags = "ARBOR_DIRECT_FLAGS";
constexpr std::string_view k_cargo_profile = "CARGO_PROFILE_RELEASE_";

bool is_for_c(const Setting& setting) {
  return setting.env.empty() && setting.post_link.empty() && setting.flags.size() == 1 &&
         (setting.flags.contains("gcc") || setting.flags.contains("clang"));
}

bool is_for_cargo(const Setting& setting) {
  const auto is_cargos = [](const auto& variable) { return variable.first.starts_with(k_cargo_profile); };
  return setting.rebuild && setting.training_flags.empty() && setting.flags.size() == setting.flags.count("rust") &&
         std::ranges::all_of(setting.env, is_cargos);
}

Settings those_that(Settings settings, const auto& holds) {
  std::erase_if(settings, [&](const auto& setting) { return !holds(setting.second); });
  return settings;
}

Strings flags_of(const Settings& settings) {
  Strings all;
  for (const auto& [group, setting] : settings) {
    for (const auto& [toolchain, flags] : setting.flags) {
      for (const std::string& flag : flags) {
        // The project's own -Werror stays, and a function that is edited later only loses its part of the profile.
        const char* milder = toolchain == "gcc" ? "-Wno-coverage-mismatch" : "-Wno-backend-plugin";
        all.push_back(flag == "-Wno-error" ? milder : flag);
      }
    }
  }
  return all;
}

class SettingsPlanner {
 public:
  SettingsPlanner(const Summary& summary, const Repository& repository, ScratchCampaign& scratch)
      : m_summary(summary),
        m_spec(summary.spec),
        m_best(summary.best.candidate),
        m_repository(repository),
        m_scratch(scratch),
        m_plan{.unwritten = m_best} {}

  SettingsPlan plan() {
    const Settings for_c = those_that(m_best.settings, is_for_c);
    if (!add_c_flags(for_c) && needs_training(for_c))
      add_c_flags(those_that(for_c, [](const Setting& setting) { return setting.training_flags.empty(); }));
    add_cargo_settings(those_that(m_best.settings, is_for_cargo));
    add_variables();
    return m_plan;
  }

 private:
  [[nodiscard]] bool is_own_file(const std::string& path) const {
    const fs::path inside =
        fs::path(path).is_relative() && !path.starts_with("..") ? path_inside(m_repository.root(), path) : "";
    std::error_code no_such_name;
    return !inside.empty() && fs::is_regular_file(fs::symlink_status(inside, no_such_name));
  }

  // As in the best version, or else in the working tree.
  [[nodiscard]] std::string text_of(const std::string& path) const {
    const auto blob = m_repository.resolve(m_best.tree + ":" + path);
    return blob ? m_repository.blob(*blob) : is_own_file(path) ? read_file(m_repository.root() / path) : "";
  }

  // The shell scripts of the repository that `command` starts.
  [[nodiscard]] Strings scripts_of(const std::string& command) const {
    Strings scripts;
    for (const ShellWords& words : simple_commands(command)) {
      const auto program = std::ranges::find_if(words, [](const ShellWord& word) {
        return !RE2::FullMatch(word.plain, R"(\w+=.*|exec|env|(/\S*/)?(ba|da)?sh|-\w+)");
      });
      const std::string path = program == words.end() ? "" : fs::path(program->plain).lexically_normal().string();
      if (!is_own_file(path)) continue;
      const std::string text = text_of(path);
      if (text.starts_with("#!") ? RE2::PartialMatch(text.substr(0, text.find('\n')), R"(\b(ba|da)?sh\b)")
                                 : path.ends_with(".sh"))
        scripts.push_back(path);
    }
    return scripts;
  }

  // Those of the tools that the build runs, in the root or in a folder that it names, and its scripts.
  [[nodiscard]] Strings build_files() const {
    const Strings scripts = scripts_of(m_spec.target.build);
    std::string commands = m_spec.target.setup + "\n" + m_spec.target.build;
    for (const std::string& script : scripts) commands += "\n" + join(shell_lines(text_of(script)), "\n");
    Strings places{"."};
    for (const std::string_view line : lines_of(commands)) {
      for (const ShellWord& word : shell_words(line))
        places.push_back(word.plain.substr(word.plain.starts_with("-C") ? 2 : 0));
    }
    Strings files;
    const auto add = [&](const fs::path& path) {
      const std::string name = path.lexically_normal();
      if (is_own_file(name) && m_repository.resolve(m_best.tree + ":" + name) && !is_among(name, files))
        files.push_back(name);
    };
    for (const auto& [tool, name] : {std::pair{"cmake", "CMakeLists.txt"},
                                     {"meson", "meson.build"},
                                     {"make", "GNUmakefile"},
                                     {"make", "Makefile"},
                                     {"make", "makefile"},
                                     {"cargo", "Cargo.toml"}}) {
      for (const fs::path place : RE2::PartialMatch(commands, fmt::format(R"(\b{}\b)", tool)) ? places : Strings())
        add(is_makefile(place) ? place : place / name);
    }
    files.insert(files.end(), scripts.begin(), scripts.end());
    return files;
  }

  Attempt<Version> built(const Candidate& candidate) {
    m_scratch.state().budget().allow({{INFINITY, INFINITY}});
    Evaluator& evaluator = m_scratch.executor().evaluator();
    evaluator.original();
    return evaluator.build(candidate);
  }

  // From clean, with the edits in place of the settings.
  Attempt<Version> built_with(const std::vector<FileEdit>& edits, FileContents files,
                              const std::string& direct_flags = "") {
    for (const auto& [path, edit] : edits) files[path] = edit(files.contains(path) ? *files[path] : text_of(path));
    return built({.tree = m_repository.with_files(m_best.tree, files, scripts_of(m_spec.target.build)),
                  .knobs = m_best.knobs,
                  .settings = {{"direct", {.env = {{k_direct_flags, direct_flags}}, .rebuild = true}}},
                  .revision = m_summary.header.base});
  }

  void mark_written(const Settings& settings) {
    for (const auto& [group, setting] : settings) m_plan.unwritten.settings.erase(group);
  }

  std::map<std::string, std::string> profile_of(const Version& version) {
    const fs::path folder =
        m_scratch.executor().evaluator().commands().checkouts().named(version.build->checkout).training();
    std::map<std::string, std::string> files;
    for (const auto& entry : fs::recursive_directory_iterator(folder)) {
      if (fs::is_regular_file(entry.symlink_status()) && entry.path().extension() != ".profraw")
        files[k_applied_profile_folder / entry.path().lexically_relative(folder)] = read_file(entry);
    }
    return files;
  }

  bool add_c_flags(const Settings& settings) {
    const Strings flags = flags_of(settings);
    const bool is_trained = needs_training(settings);
    // GCC finds its records by the build's path, which is the repository's only where the sandbox has mounts.
    const Sandbox& sandbox = m_scratch.executor().evaluator().commands().checkouts().sandbox();
    if (flags.empty() || (is_trained && !sandbox.has_mounts())) return false;
    std::vector<FileEdit> ways = ways_to_add_flags(build_files(), flags, k_applied_profile_folder);
    ways.resize(std::min(ways.size(), k_most_trial_builds));
    if (ways.empty()) return false;
    m_scratch.state().set_activity("building the proven version");
    const auto proven = built({.tree = m_best.tree, .knobs = m_best.knobs, .settings = settings, .from_clean = true});
    if (!proven) return false;
    const auto profile = is_trained ? profile_of(*proven) : std::map<std::string, std::string>();
    const std::string direct_flags = replace_all(join(flags, " "), "{profile}", k_applied_profile_folder);
    for (const FileEdit& way : ways) {
      m_scratch.state().set_activity("building with the flags in " + way.path);
      const auto tried = built_with({way}, {profile.begin(), profile.end()}, direct_flags);
      if (!tried) continue;
      const bool is_same = !proven->build->code.empty() && tried->build->code == proven->build->code;
      if (!is_same && (is_trained || !has_flags_of(*proven, *tried))) continue;
      m_plan.edits.push_back(way);
      m_plan.profile = profile;
      if (contains(m_spec.target.build, k_direct_flags))
        m_plan.notes.push_back("The build command in arbor.toml also calls the compiler itself. Add these there: " +
                               direct_flags);
      m_plan.notes.push_back(
          fmt::format("With the flags in {}, a clean build {}", way.path,
                      is_same ? "gave the same machine code as Arbor's own" : "passed them to each compiler call"));
      mark_written(settings);
      return true;
    }
    return false;
  }

  static bool has_flags_of(const Version& proven, const Version& tried) {
    const auto& seen = tried.build->compilation.common_flags;
    return std::ranges::all_of(proven.candidate.settings, [&](const auto& setting) {
      const auto& [toolchain, flags] = *setting.second.flags.begin();
      return seen.contains(toolchain) && std::ranges::all_of(flags, [&, &used = toolchain](const std::string& flag) {
               return seen.at(used).contains(flag);
             });
    });
  }

  void add_cargo_settings(const Settings& settings) {
    const Strings files = build_files();
    const auto manifest =
        std::ranges::find_if(files, [](const fs::path& path) { return path.filename() == "Cargo.toml"; });
    if (settings.empty() || manifest == files.end()) return;
    std::vector<FileEdit> edits;
    Settings written;
    const auto set_key = [&](const std::string& path, const std::string& table, const std::string& key,
                             const std::string& value) {
      edits.push_back(
          {path, [=](const std::string& text) { return with_toml_key(text, table, key, value).value_or(text); }});
      return with_toml_key(text_of(path), table, key, value).has_value();
    };
    const Settings with_flags = those_that(settings, [](const Setting& setting) { return !setting.flags.empty(); });
    const std::string own_flags = fmt::format(R"(["{}"])", join(flags_of(with_flags), R"(", ")"));
    // Cargo takes its flags from one place only, so the project's own must not be replaced.
    const std::string config = fs::path(*manifest).parent_path() / ".cargo/config.toml";
    if (!with_flags.empty() && !contains(replace_all(text_of(config), "rustflags = " + own_flags, ""), "rustflags") &&
        text_of(config.substr(0, config.rfind('.'))).empty() && set_key(config, "build", "rustflags", own_flags))
      written = with_flags;
    for (const auto& [group, setting] : settings) {
      const auto is_set = [&](const auto& variable) {
        const auto& [name, value] = variable;
        return needs_no_quoting(value) &&
               set_key(*manifest, "profile.release", replace_all(lower(name.substr(k_cargo_profile.size())), "_", "-"),
                       RE2::FullMatch(value, R"(\d+|true|false)") ? value : '"' + value + '"');
      };
      if (setting.flags.empty() && std::ranges::all_of(setting.env, is_set)) written[group] = setting;
    }
    m_scratch.state().set_activity("building with Cargo's new settings");
    if (written.empty() || !built_with(edits, {})) return;
    m_plan.edits.insert(m_plan.edits.end(), edits.begin(), edits.end());
    mark_written(written);
  }

  // At the top of a script they have the effect that they had in Arbor's environment.
  void add_variables() {
    const Strings launchers = scripts_of(m_spec.workload.command);
    Strings builders = scripts_of(m_spec.target.build);
    if (builders.empty()) std::ranges::copy_if(build_files(), std::back_inserter(builders), is_makefile);
    std::map<std::string, Environment> by_file;
    const auto export_in = [&](const Strings& files, const Environment& variables) {
      if (files.size() != 1 ||
          !std::ranges::all_of(variables, [](const auto& one) { return needs_no_quoting(one.second); }))
        return false;
      by_file[files[0]].insert(variables.begin(), variables.end());
      return true;
    };
    for (const auto& [name, value] : m_best.knobs) {
      const auto& rebuilds = m_summary.header.knob_rebuilds;
      const bool is_built_in = !m_spec.target.build.empty() &&
                               m_spec.find_knob(name)->rebuild.value_or(rebuilds.contains(name) && rebuilds.at(name));
      // A command that names it has read it before any script runs.
      const auto is_written = [&, &knob = name, &setting = value](const Strings& files, const std::string& command) {
        return !RE2::PartialMatch(command, fmt::format(R"(\b{}\b)", knob)) && export_in(files, {{knob, setting}});
      };
      const bool is_at_launch = is_written(launchers, m_spec.workload.command);
      if (is_built_in ? is_written(builders, m_spec.target.build) : is_at_launch) m_plan.unwritten.knobs.erase(name);
    }
    const bool takes_args = !contains(m_spec.workload.command, "ARBOR_ARGS");
    for (const bool is_built_in : {true, false}) {
      const Settings settings = those_that(m_plan.unwritten.settings, [&](const Setting& setting) {
        return setting.rebuild == is_built_in && setting.flags.empty() && setting.prepare.empty() &&
               (setting.args.empty() || takes_args);
      });
      Environment variables = settings_environment(settings, "", false);
      if (const std::string libraries = preloaded_libraries(settings); !libraries.empty())
        variables["LD_PRELOAD"] = libraries;
      if (!settings.empty() && export_in(is_built_in ? builders : launchers, variables)) mark_written(settings);
    }
    for (const auto& [path, variables] : by_file) m_plan.edits.push_back(exporting(path, variables));
    if (launchers.size() == 1 && by_file.contains(launchers[0]))
      m_plan.notes.push_back(
          fmt::format("If you start the program in another way than {}, set the same variables there", launchers[0]));
  }

  const Summary& m_summary;
  const Spec& m_spec;
  const Candidate& m_best;
  const Repository& m_repository;
  ScratchCampaign& m_scratch;
  SettingsPlan m_plan;
};

}  // namespace

std::string build_for_trials(const std::string& build) {
  return with_flags_in_lines(build, fmt::format("${{{}:-}}", k_direct_flags));
}

SettingsPlan plan_settings(const Summary& summary, const Repository& repository, ScratchCampaign& scratch) {
  return SettingsPlanner(summary, repository, scratch).plan();
}

}  // namespace arbor
