#include "campaign/export/export.h"

#include <algorithm>

#include "base/error.h"
#include "base/resources.h"
#include "build/commands.h"
#include "campaign/export/export_inputs.h"
#include "campaign/export/export_record.h"
#include "campaign/export/export_scripts.h"
#include "campaign/opening.h"
#include "campaign/summary.h"
#include "exec/compilers.h"
#include "exec/installed.h"
#include "exec/private_files.h"
#include "exec/roots.h"
#include "workload/kernel/kernel_harness.h"
#include "workload/registry.h"

namespace arbor {

namespace {

// The export's scripts put these links on PYTHONPATH.
void link_package(const SourceRoot& package, const Exported& exported) {
  const fs::path installed = package.path;
  const fs::path own = exported.sources / package.folder();
  const auto link = [](const fs::path& target, const fs::path& place) {
    fs::create_directories(place.parent_path());
    if (!fs::exists(fs::symlink_status(place))) fs::create_symlink(target, place);
  };
  for (const std::string& path : InstalledFiles(package).borrowed) link(installed / path, own / path);
  // Where a wheel keeps the libraries that it has brought along.
  for (const auto& entry : fs::directory_iterator(installed.parent_path())) {
    if (entry.path().extension() == ".libs") link(entry.path(), exported.sources / entry.path().filename());
  }
  const fs::path links = exported.folder / k_export_folder / "packages";
  link(own.lexically_relative(links), links / package.name);
}

}  // namespace

Exported export_best(const Project& project, const fs::path& folder) {
  const Summary summary = summarise(project);
  if (summary.kept.empty())
    throw Error(Fault::usage, "the campaign has not measured its baseline yet. Run `arbor run` first");
  if (fs::exists(folder) && (!fs::is_directory(folder) || !fs::is_empty(folder))) {
    throw Error(Fault::usage, "{} is there already, and is not an empty folder. Name a new one", folder.string());
  }
  require_same_packages(summary.spec, summary.header);
  const Repository& repository = project.repository();
  const Candidate& best = summary.best.candidate;
  Exported exported{.folder = fs::weakly_canonical(fs::absolute(folder))};
  Strings files;
  const std::vector<FileChange> tree = repository.files(best.tree);
  for (const FileChange& file : tree) {
    if (file.mode != "160000") files.push_back(file.path);
  }
  const Spec& spec = summary.spec;
  const ExportPlan plan = workload_type_of(spec).plan_export(spec, summary.best);
  Strings own_files{"build.sh", plan.script, "changes.patch"};
  for (const auto& [path, text] : plan.files) {
    if (!is_within(path, k_export_folder)) own_files.push_back(path);
  }
  const bool clashes = std::ranges::any_of(own_files, [&](const std::string& name) {
    const bool is_needed = contains(summary.header.config, name) && fs::exists(repository.root() / name);
    return is_needed || std::ranges::find(files, name) != files.end();
  });
  exported.sources = clashes ? exported.folder / "source" : exported.folder;
  fs::create_directories(exported.folder);
  fs::permissions(exported.folder, denied_by(repository.root()), fs::perm_options::remove);
  repository.check_out(best.tree, files, exported.sources);
  const Inputs inputs = add_inputs(project, spec, tree, exported);
  if (inputs.has_python_packages)
    write_file(exported.folder / k_export_folder / "python/sitecustomize.py",
               resources().at("src/exec/sitecustomize.py"));

  const Strings products = read_campaign(project).products();
  const std::string& original = summary.kept.at(k_root).candidate.tree;
  const std::vector<SourceRoot>& roots = spec.target.roots;
  write_file(exported.folder / "changes.patch",
             repository.diff(without_roots(original, repository, roots), without_roots(best.tree, repository, roots)));
  for (const SourceRoot& root : roots) {
    write_file(exported.folder / fmt::format("changes-{}.patch", root.name),
               repository.diff(part_of(original, root, repository), part_of(best.tree, root, repository)));
    if (root.is_package) {
      link_package(root, exported);
      for (const std::string& path : repository.mentions(without_roots(best.tree, repository, roots), "PYTHONPATH")) {
        if (path.ends_with(".sh"))
          exported.notes.push_back(fmt::format(
              "{} must keep $ARBOR_PACKAGES first on PYTHONPATH, or it runs the installed {}", path, root.name));
      }
      exported.notes.push_back(fmt::format("the scripts import {} from {}, whose large files are links to {}",
                                           root.name, root.folder(), root.path));
      continue;
    }
    exported.notes.push_back(fmt::format(
        "{0} has the sources of {1}, and ${2} names it. A command that uses {1} itself needs changes-{3}.patch there",
        root.folder(), root.path, root.variable(), root.name));
  }
  const Placement placement{clashes ? "source" : ".", inputs.private_files,
                            inputs.has_python_packages ? repository.root() : ""};
  for (const auto& [path, text] : export_scripts(spec, best, placement, plan))
    write_file(exported.folder / path, text, path.ends_with(".sh"));
  write_file(exported.folder / k_export_folder / "products", join(products, std::string_view("\0", 1)));
  if (spec.kernel)
    install_harness(exported.folder / k_export_folder / k_harness, *spec.kernel,
                    repository.blob(original + ":" + spec.kernel->source));
  if (needs_wrappers(best))
    install_compiler_wrappers(exported.folder / k_export_folder / "bin", environment_value("PATH"));
  const std::vector<Task> tests = read_campaign(project).differential_tests();
  for (const Task& test : tests) {
    write_file(
        exported.folder / k_export_folder / "tests" / fmt::format("{}.sh", test.id),
        fmt::format("#!/bin/sh\n# A model wrote this, for: {}\nexport ARBOR_SEED=\"${{ARBOR_SEED:-1}}\"\n{}\n",
                    excerpt(replace_all(std::string(trim(test.mandate.target)), "\n", ", "), 2000), test.script));
  }
  if (!tests.empty())
    exported.notes.push_back(fmt::format("{}/tests has {}. Each prints what the changed code does", k_export_folder,
                                         count_of(std::ssize(tests), "differential test")));
  write_export_record(summary, repository, inputs, exported);
  if (!plan.note.empty()) exported.notes.push_back(plan.note);
  if (summary.keeps.empty()) exported.notes.emplace_back("no change has been kept, so this is the original");
  for (const auto& [group, setting] : best.settings) {
    if (setting.ties_to_cpu)
      exported.notes.push_back(fmt::format("\"{}\" ties the build to the CPU that it is made on", setting.title));
  }
  return exported;
}

}  // namespace arbor
