#include "campaign/export.h"

#include <algorithm>

#include "base/error.h"
#include "campaign/summary.h"
#include "exec/checkouts.h"
#include "exec/compilers.h"
#include "exec/mirror.h"

namespace arbor {
namespace {

constexpr std::string_view k_own = ".arbor-export";

class Scripts {
 public:
  Scripts(const Spec& spec, const Candidate& best, std::string sources)
      : m_spec(spec), m_best(best), m_sources(std::move(sources)) {}

  [[nodiscard]] bool needs_wrappers() const {
    return std::ranges::any_of(m_best.settings, [](const auto& setting) { return !setting.second.flags.empty(); });
  }

  [[nodiscard]] std::string build() const {
    std::string text = opening("Builds the version that Arbor found best.");
    const Target& target = m_spec.target;
    if (!target.setup.empty()) {
      text += fmt::format("if [ ! -e \"$own/set-up\" ]; then\n  sh -c {}\n  touch \"$own/set-up\"\nfi\n",
                          shell_quote(target.setup));
    }
    if (target.build.empty()) return text + "# There is nothing to build.\n";
    text += fmt::format(
        "\nbuild() {{\n  # Build tools do not notice new flags or variables, so what they made before goes first.\n"
        "  xargs -0 rm -f -- <\"$own/products\"\n  sh -c {}\n}}\n\n",
        shell_quote(target.build));
    const auto trained = std::ranges::find_if(
        m_best.settings, [](const auto& setting) { return !setting.second.training_flags.empty(); });
    if (trained != m_best.settings.end()) {
      text += fmt::format(
          "# Profile-guided optimisation: a build that records, a training run, and then the real build.\n"
          "{}build\nrm -rf \"$own/profile\"\nmkdir \"$own/profile\"\nsh -c {} >/dev/null\n",
          settings(true), shell_quote(target.bench));
      if (!trained->second.merge.empty())
        text += replace_all(trained->second.merge, "{profile}", "\"$own/profile\"") + "\n";
    }
    return text + settings(false) + "build\n";
  }

  [[nodiscard]] std::string bench() const {
    const std::string libraries = preloaded_libraries(m_best.settings);
    return opening("Runs the benchmark with the settings that Arbor found best. Run build.sh first.") +
           settings(false) + (libraries.empty() ? "" : exports({{"LD_PRELOAD", libraries}})) +
           fmt::format("exec sh -c {}\n", shell_quote(m_spec.target.bench));
  }

 private:
  static std::string exports(const Environment& variables) {
    std::string text;
    for (const auto& [name, value] : variables) text += fmt::format("export {}={}\n", name, shell_quote(value));
    return text;
  }

  [[nodiscard]] std::string settings(bool training) const {
    return replace_all(exports(settings_environment(m_best.settings, "{profile}", training)), "{profile}",
                       "'\"$own/profile\"'");
  }

  [[nodiscard]] std::string opening(std::string_view purpose) const {
    std::string text = fmt::format(
        "#!/bin/sh\n# {}\nset -e\ncd \"$(dirname \"$0\")\"\nown=$PWD/{}\n{}export ARBOR_SEED=\"${{ARBOR_SEED:-1}}\"\n",
        purpose, k_own, m_sources == "." ? "" : "cd " + m_sources + "\n");
    for (const std::string& entry : m_spec.sandbox.env) {
      if (const size_t equals = entry.find('='); equals != std::string::npos)
        text += exports({{entry.substr(0, equals), entry.substr(equals + 1)}});
    }
    text += exports(m_spec.all_knobs(m_best.knobs));
    if (needs_wrappers())
      text +=
          "# These wrappers add the flags below after the build's own.\nexport PATH=\"$own/bin:$PATH\" "
          "CCACHE_DISABLE=1\n";
    return text;
  }

  const Spec& m_spec;
  const Candidate& m_best;
  std::string m_sources;
};

// The inputs that git does not track, without what builds have made.
void add_untracked(const Repository& repository, Strings paths, const Strings& products, Exported& exported) {
  for (const bool ignored : {false, true}) std::ranges::copy(repository.untracked(ignored), std::back_inserter(paths));
  for (const std::string& path : paths) {
    const fs::path from = repository.root() / path;
    const fs::path to = exported.sources / path;
    const bool is_built = std::ranges::any_of(
        products, [&](const std::string& product) { return (product + "/").starts_with(path + "/"); });
    const bool is_submodule = fs::exists(from / ".git");
    if ((is_built && !is_submodule) || from.filename() == "__pycache__" || fs::exists(fs::symlink_status(to)) ||
        is_within(exported.folder, from) || is_within(from, exported.folder)) {
      continue;
    }
    fs::create_directories(to.parent_path());
    if (!is_better_mounted(from)) {
      copy_tree(from, to);
      if (is_submodule) remove_tree(to / ".git");
      continue;
    }
    fs::create_symlink(from, to);
    exported.notes.push_back(
        fmt::format("{} is a link to the repository's own{}", path,
                    fs::exists(from / "pyvenv.cfg")
                        ? "; a package installed there in editable mode still loads the repository's sources"
                        : ""));
  }
}

}  // namespace

Exported export_best(const Project& project, const fs::path& folder) {
  const Summary summary = summarise(project);
  if (summary.kept.empty())
    throw Error(Fault::usage, "the campaign has not measured its baseline yet. Run `arbor run` first");
  if (fs::exists(folder) && (!fs::is_directory(folder) || !fs::is_empty(folder))) {
    throw Error(Fault::usage, "{} is there already, and is not an empty folder. Name a new one", folder.string());
  }
  const Repository& repository = project.repository();
  const Candidate& best = summary.best.candidate;
  Exported exported{.folder = fs::weakly_canonical(fs::absolute(folder))};
  Strings files;
  Strings submodules;
  for (const FileChange& file : repository.files(best.tree))
    (file.mode == "160000" ? submodules : files).push_back(file.path);
  const bool clashes =
      std::ranges::any_of(Strings{"build.sh", "bench.sh", "changes.patch"}, [&](const std::string& name) {
        const bool is_needed = contains(summary.header.config, name) && fs::exists(repository.root() / name);
        return is_needed || std::ranges::find(files, name) != files.end();
      });
  exported.sources = clashes ? exported.folder / "source" : exported.folder;
  repository.check_out(best.tree, files, exported.sources);

  const Scripts scripts(summary.spec, best, clashes ? "source" : ".");
  const Strings products = read_campaign(project).products();
  write_file(exported.folder / "changes.patch", repository.diff(summary.kept.at(k_root).candidate.tree, best.tree));
  write_file(exported.folder / "build.sh", scripts.build(), true);
  write_file(exported.folder / "bench.sh", scripts.bench(), true);
  write_file(exported.folder / k_own / "products", join(products, std::string_view("\0", 1)));
  if (scripts.needs_wrappers()) install_compiler_wrappers(exported.folder / k_own / "bin", environment_value("PATH"));
  add_untracked(repository, submodules, products, exported);
  if (summary.keeps.empty()) exported.notes.emplace_back("no change has been kept, so this is the original");
  for (const auto& [group, setting] : best.settings) {
    if (setting.ties_to_cpu)
      exported.notes.push_back(fmt::format("\"{}\" ties the build to the CPU that it is made on", setting.title));
  }
  return exported;
}

}  // namespace arbor
