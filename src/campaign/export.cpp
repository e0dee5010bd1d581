#include "campaign/export.h"

#include <algorithm>

#include "base/error.h"
#include "campaign/export_scripts.h"
#include "campaign/summary.h"
#include "exec/checkouts.h"
#include "exec/compilers.h"
#include "exec/mirror.h"
#include "exec/roots.h"
#include "gate/commands.h"
#include "workload/kernel_harness.h"

namespace arbor {
namespace {

// The report, or a part of an earlier export.
bool is_arbors_own(const fs::path& path, const fs::path& root) {
  std::error_code unreadable;
  for (fs::path folder = path; folder != root && is_within(folder, root); folder = folder.parent_path()) {
    if (fs::exists(folder / k_export_folder / "products", unreadable)) return true;
  }
  return path.filename() == "arbor-report.html";
}

// The inputs that git does not track, without what builds have made.
void add_untracked(const Repository& repository, const std::vector<SourceRoot>& roots, Strings paths,
                   const Strings& products, Exported& exported) {
  for (const std::string& path : untracked_in_all(repository, roots)) paths.push_back(path);
  Strings copied;
  for (const std::string& path : paths) {
    const fs::path from = host_path(path, repository.root(), roots);
    const fs::path to = exported.sources / path;
    const bool is_built = std::ranges::any_of(
        products, [&](const std::string& product) { return (product + "/").starts_with(path + "/"); });
    const bool is_submodule = fs::exists(from / ".git");

    if ((is_built && !is_submodule) || is_arbors_own(from, repository.root()) || from.filename() == "__pycache__" ||
        fs::exists(fs::symlink_status(to)) || is_within(exported.folder, from) || is_within(from, exported.folder)) {
      continue;
    }
    fs::create_directories(to.parent_path());
    if (!is_better_mounted(from)) {
      copy_tree(from, to);
      if (is_submodule) remove_tree(to / ".git");
      if (!is_submodule) copied.push_back(path);
      continue;
    }
    fs::create_symlink(from, to);
    exported.notes.push_back(
        fmt::format("{} is a link to the repository's own{}", path,
                    fs::exists(from / "pyvenv.cfg")
                        ? "; a package installed there in editable mode still loads the repository's sources"
                        : ""));
  }
  if (!copied.empty())
    exported.notes.push_back(
        fmt::format("it holds what git does not track, as the benchmark may need it. Before you share it, look at: {}",
                    excerpt(join(copied, ", "), 2000)));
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
  const Spec& spec = summary.spec;
  Strings own_files = script_names(spec);
  own_files.emplace_back("changes.patch");
  const bool clashes = std::ranges::any_of(own_files, [&](const std::string& name) {
    const bool is_needed = contains(summary.header.config, name) && fs::exists(repository.root() / name);
    return is_needed || std::ranges::find(files, name) != files.end();
  });
  exported.sources = clashes ? exported.folder / "source" : exported.folder;
  repository.check_out(best.tree, files, exported.sources);

  const Strings products = read_campaign(project).products();
  const std::string& original = summary.kept.at(k_root).candidate.tree;
  const std::vector<SourceRoot>& roots = spec.target.roots;
  write_file(exported.folder / "changes.patch",
             repository.diff(without_roots(original, repository, roots), without_roots(best.tree, repository, roots)));
  for (const SourceRoot& root : roots) {
    write_file(exported.folder / fmt::format("changes-{}.patch", root.name),
               repository.diff(part_of(original, root, repository), part_of(best.tree, root, repository)));
    exported.notes.push_back(fmt::format(
        "{0} has the sources of {1}, and ${2} names it. A command that uses {1} itself needs changes-{3}.patch there",
        root.folder(), root.path, root.variable(), root.name));
  }
  const Metrics& metrics = summary.best.verdict->metrics;
  for (const auto& [path, text] :
       export_scripts(spec, best, clashes ? "source" : ".", metrics.contains("gpus") ? metrics.at("gpus") : 0))
    write_file(exported.folder / path, text, path.ends_with(".sh"));
  write_file(exported.folder / k_export_folder / "products", join(products, std::string_view("\0", 1)));
  if (spec.kernel)
    install_harness(exported.folder / k_export_folder / k_harness, *spec.kernel,
                    repository.blob(original + ":" + spec.kernel->source));
  if (needs_wrappers(best))
    install_compiler_wrappers(exported.folder / k_export_folder / "bin", environment_value("PATH"));
  add_untracked(repository, roots, submodules, products, exported);
  if (spec.serve) exported.notes.emplace_back("./serve.sh starts the server by itself, on $ARBOR_PORT or 8000");
  if (summary.keeps.empty()) exported.notes.emplace_back("no change has been kept, so this is the original");
  for (const auto& [group, setting] : best.settings) {
    if (setting.ties_to_cpu)
      exported.notes.push_back(fmt::format("\"{}\" ties the build to the CPU that it is made on", setting.title));
  }
  return exported;
}

}  // namespace arbor
