#include "campaign/export/export_scripts.h"

#include <fmt/core.h>

#include <algorithm>

#include "config/packages.h"
#include "exec/compilers.h"

namespace arbor {
namespace {

class Scripts {
 public:
  Scripts(const Spec& spec, const Candidate& best, const Placement& placement)
      : m_spec(spec), m_best(best), m_placement(placement), m_sources(placement.sources) {}

  [[nodiscard]] std::string build() const {
    std::string text = opening("Builds the version that Arbor found best.");
    const Target& target = m_spec.target;
    if (!target.setup.empty()) {
      text += fmt::format("if [ ! -e \"$own/set-up\" ]; then\n  sh -c {}\n  touch \"$own/set-up\"\nfi\n",
                          shell_quote(target.setup));
    }
    std::string native;
    for (const SourceRoot& package : packages_among(target.roots))
      native += native_build_script(package.folder()) + "\n";
    std::string preparing;
    for (const auto& [group, setting] : m_best.settings) {
      if (!setting.prepare.empty())
        preparing +=
            fmt::format("mkdir -p \"$prepared\"\n{}\n", replace_all(setting.prepare, "{prepared}", "\"$prepared\""));
    }
    if (target.build.empty())
      return text + (native.empty() && preparing.empty() ? "# There is nothing to build.\n" : native + preparing);
    text += fmt::format(
        "\nbuild() {{\n  # Build tools do not notice new flags or variables, so what they made before goes first.\n"
        "  xargs -0 rm -f -- <\"$own/products\"\n{}  sh -c {}\n}}\n\n",
        native, quoted(target.build));
    const auto trained = std::ranges::find_if(
        m_best.settings, [](const auto& setting) { return !setting.second.training_flags.empty(); });
    if (trained != m_best.settings.end()) {
      text += fmt::format(
          "# Profile-guided optimisation: a build that records, a training run, and then the real build.\n"
          "{}build\nrm -rf \"$own/profile\"\nmkdir \"$own/profile\"\nsh -c {} >/dev/null\n",
          settings(true), quoted(m_spec.workload.command));
      if (!trained->second.merge.empty())
        text += replace_all(trained->second.merge, "{profile}", "\"$own/profile\"") + "\n";
    }
    return text + settings(false) + "build\n" + post_link_script(m_best.settings, m_spec.workload.command) + preparing;
  }

  [[nodiscard]] std::string start(const ExportPlan& plan) const {
    const std::string libraries = preloaded_libraries(m_best.settings);
    return opening(plan.purpose + " with the settings that Arbor found best. Run build.sh first.") + plan.preamble +
           settings(false) + (libraries.empty() ? "" : exports({{"LD_PRELOAD", libraries}})) +
           fmt::format("exec sh -c {}\n", quoted(m_spec.workload.command));
  }

 private:
  // A command that sets PYTHONPATH itself must still find the patched packages.
  [[nodiscard]] std::string quoted(const std::string& command) const {
    const bool has_packages = !packages_among(m_spec.target.roots).empty();
    return shell_quote(has_packages ? replace_all(command, "PYTHONPATH=", "PYTHONPATH=\"$ARBOR_PACKAGES\":") : command);
  }

  static std::string exports(const Environment& variables) {
    std::string text;
    for (const auto& [name, value] : variables) text += fmt::format("export {}={}\n", name, shell_quote(value));
    return text;
  }

  [[nodiscard]] std::string settings(bool training) const {
    const std::string text = exports(settings_environment(m_best.settings, "{profile}", training));
    return replace_all(replace_all(text, "{profile}", "'\"$own/profile\"'"), "{prepared}", "'\"$prepared\"'");
  }

  [[nodiscard]] std::string opening(std::string_view purpose) const {
    std::string text = fmt::format(
        "#!/bin/sh\n# {}\nset -e\ncd \"$(dirname \"$0\")\"\nown=$PWD/{}\n{}export ARBOR_SEED=\"${{ARBOR_SEED:-1}}\"\n",
        purpose, k_export_folder, m_sources == "." ? "" : "cd " + m_sources + "\n");
    for (const std::string& entry : m_spec.sandbox.env) {
      if (const size_t equals = entry.find('='); equals != std::string::npos)
        text += exports({{entry.substr(0, equals), entry.substr(equals + 1)}});
    }
    for (const auto& [path, own] : m_placement.private_files) {
      text += fmt::format("if [ ! -e {0} ] && [ -r {1} ]; then mkdir -p {2} && ln -sf {1} {0}; fi\n",
                          shell_quote("./" + path), shell_quote(own.string()),
                          shell_quote(fs::path("./" + path).parent_path().string()));
    }
    if (!m_placement.repository.empty()) {
      text += fmt::format(
          "# A Python package that is installed from the repository in editable mode loads from here.\n"
          "export ARBOR_REPOSITORY={} ARBOR_COPY=\"$(pwd -P)\" "
          "PYTHONPATH=\"$own/python${{PYTHONPATH:+:$PYTHONPATH}}\"\n",
          shell_quote(m_placement.repository.string()));
    }
    for (const SourceRoot& root : m_spec.target.roots)
      text += fmt::format("export {}=\"$PWD/{}\"\n", root.variable(), root.folder());
    if (!packages_among(m_spec.target.roots).empty())
      text += "export ARBOR_PACKAGES=\"$own/packages\" PYTHONPATH=\"$own/packages${PYTHONPATH:+:$PYTHONPATH}\"\n";
    // By a path with no spaces, as ARBOR_ARGS is split at each.
    if (std::ranges::any_of(m_best.settings, [](const auto& setting) { return !setting.second.prepare.empty(); }))
      text += fmt::format("prepared={}{}/prepared\n", m_sources == "." ? "" : "../", k_export_folder);
    if (m_spec.kernel) text += "export ARBOR_HARNESS=\"$own/harness\"\n";
    text += exports(m_spec.all_knobs(m_best.knobs));
    if (needs_wrappers(m_best))
      text +=
          "# These wrappers add the flags below after the build's own.\nexport PATH=\"$own/bin:$PATH\" "
          "CCACHE_DISABLE=1\n";
    return text;
  }

  const Spec& m_spec;
  const Candidate& m_best;
  const Placement& m_placement;
  const std::string& m_sources;
};

}  // namespace

bool needs_wrappers(const Candidate& best) {
  return std::ranges::any_of(best.settings, [](const auto& setting) { return !setting.second.flags.empty(); });
}

std::map<std::string, std::string> export_scripts(const Spec& spec, const Candidate& best, const Placement& placement,
                                                  const ExportPlan& plan) {
  const Scripts scripts(spec, best, placement);
  auto files = plan.files;
  files.insert({{"build.sh", scripts.build()}, {plan.script, scripts.start(plan)}});
  return files;
}

}  // namespace arbor
