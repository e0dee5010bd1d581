#include "campaign/export/export_inputs.h"

#include <fmt/core.h>

#include <algorithm>

#include "build/build_cache.h"
#include "campaign/export/export_scripts.h"
#include "campaign/summary.h"
#include "exec/checkouts.h"
#include "exec/mentions.h"
#include "exec/mirror.h"
#include "exec/private_files.h"

namespace arbor {
namespace {

bool is_there(const fs::path& path) {
  std::error_code unreadable;
  return fs::exists(fs::symlink_status(path, unreadable));
}

// The report, or a part of an earlier export.
bool is_arbors_own(const fs::path& path, const fs::path& root) {
  for (fs::path folder = path; folder != root && is_within(folder, root); folder = folder.parent_path()) {
    if (is_there(folder / k_export_folder / "products")) return true;
  }
  return path.filename() == "arbor-report.html";
}

// On a cluster they are a node's.
fs::path checkouts_of(const Project& project) {
  fs::path work = project.folder() / "work";
  std::error_code absent;
  for (const auto& node : fs::directory_iterator(project.folder() / "nodes", absent)) {
    if (!untracked_in_checkouts(work)) work = node.path() / "work";
  }
  return work;
}

std::set<std::string> products_in(const fs::path& work) {
  std::set<std::string> products;
  std::error_code absent;
  for (const auto& entry : fs::directory_iterator(work, absent)) {
    if (is_there(entry.path() / "build.cbor"))
      products.merge(unpacked_build(read_file(entry.path() / "build.cbor")).products);
  }
  return products;
}

Untracked in_working_tree(const Repository& repository, const std::vector<SourceRoot>& roots) {
  Untracked found;
  for (const std::string& path : untracked_in_all(repository, roots)) {
    const fs::path from = host_path(path, repository.root(), roots);
    if (is_installed_packages(from)) {
      found.borrowed.push_back(path);
    } else if (fs::is_directory(fs::symlink_status(from))) {
      for (const auto& [inner, state] : list_files(from)) found.files.push_back(fs::path(path) / inner);
    } else {
      found.files.push_back(path);
    }
  }
  return found;
}

// The virtual environment or the like that holds `path`, or `path` itself.
std::string whole_of(const std::string& path, const fs::path& root) {
  fs::path folder;
  for (const fs::path& part : fs::path(path)) {
    if (is_installed_packages(root / (folder /= part))) break;
  }
  return folder;
}

void note(Exported& exported, std::string_view text, const Strings& paths) {
  if (!paths.empty()) exported.notes.push_back(fmt::format("{}: {}", text, excerpt(join(paths, ", "), 2000)));
}

}  // namespace

Inputs add_inputs(const Project& project, const Spec& spec, const std::vector<FileChange>& tree, Exported& exported) {
  const Repository& repository = project.repository();
  const fs::path work = checkouts_of(project);
  const Layers seed = Checkout{work / Checkouts::k_seed}.sources();
  const auto measured = untracked_in_checkouts(work);
  const Untracked untracked = measured ? *measured : in_working_tree(repository, spec.target.roots);
  const auto origin = [&](const std::string& path) { return host_path(path, repository.root(), spec.target.roots); };
  Strings unmeasured;
  const auto as_measured = [&](const std::string& path) -> fs::path {
    fs::path shared = measured ? seed.find(path) : "";
    if (shared.empty() || is_among(path, untracked.borrowed)) shared = origin(path);
    if (is_within(shared, seed.top())) return shared;
    std::error_code absent;
    if (!measured || fs::last_write_time(shared, absent) > fs::last_write_time(work / "untracked"))
      unmeasured.push_back(path);
    return shared;
  };

  Strings sources;
  for (const FileChange& file : tree) {
    if (file.mode != "160000") sources.push_back(file.path);
    if (file.mode != "160000" || !is_there(fs::path(origin(file.path)) / ".git")) continue;
    for (const std::string& inner : Repository(origin(file.path), &repository).indexed()) {
      sources.push_back(fs::path(file.path) / inner);
      copy_tree(as_measured(sources.back()), exported.sources / sources.back());
    }
  }
  // Code names its own folders for many reasons, which say nothing of a file that lies in one.
  std::set<fs::path> source_folders{""};
  for (const fs::path path : sources) {
    if (path.filename().string().starts_with('.')) continue;
    for (fs::path folder = path.parent_path(); source_folders.insert(folder).second;) folder = folder.parent_path();
  }

  std::set<std::string> products = products_in(work);
  for (const std::string& path : read_campaign(project).products()) products.insert(path);
  std::set<std::string> wholes(untracked.borrowed.begin(), untracked.borrowed.end());
  for (const std::string& path : untracked.files) wholes.insert(whole_of(path, repository.root()));
  for (const SourceRoot& package : packages_among(spec.target.roots))
    std::erase_if(wholes, [&](const std::string& path) { return is_within(path, package.folder()); });
  Inputs inputs;
  Strings links;
  Strings others;
  for (const std::string& path : wholes) {
    if (products.contains(path) || is_in_build_folder(repository.root(), path) || contains(path, "__pycache__/") ||
        contains(path, "/.git/") || is_arbors_own(origin(path), repository.root()) || is_there(exported.sources / path))
      continue;
    (is_installed_packages(origin(path)) ? links : others).push_back(path);
    inputs.has_python_packages = inputs.has_python_packages || is_there(fs::path(origin(path)) / "pyvenv.cfg");
  }

  Mentions mentions(spec, exported.sources, sources);
  const Strings needed = mentions.follow(measured ? seed.top() : repository.root(), others, [&](const fs::path& path) {
    fs::path above = path.parent_path();
    while (!source_folders.contains(above)) above = above.parent_path();
    return mentions.reaches(path, above) || mentions.has_pattern_in(path.parent_path());
  });
  Strings copied;
  Strings withheld;
  for (const std::string& path : needed) {
    const fs::path from = as_measured(path);
    if (holds_credentials(from)) {
      inputs.private_files[path] = origin(path);
      withheld.push_back(path);
    } else if (is_better_mounted(from)) {
      links.push_back(path);
    } else {
      copy_tree(from, exported.sources / path);
      copied.push_back(path);
    }
  }
  for (const std::string& path : links) {
    fs::create_directories((exported.sources / path).parent_path());
    fs::create_symlink(origin(path), exported.sources / path);
  }
  const std::set<std::string> taken(needed.begin(), needed.end());
  std::erase_if(others, [&](const std::string& path) { return taken.contains(path); });
  inputs.left_out = others;
  note(exported, "git does not track these, but the commands may need them, so they are included", copied);
  note(exported, "these may hold a secret, so they are left out, and the scripts link to your own", withheld);
  note(exported, "these are links to the repository's own", links);
  note(exported, "git does not track these and nothing names them, so they are left out", others);
  note(exported, "these may have changed since they were measured", unmeasured);
  inputs.has_python_packages = inputs.has_python_packages || std::ranges::any_of(sources, [](const fs::path& path) {
                                 return path.filename() == "pyproject.toml" || path.filename() == "setup.py";
                               });
  return inputs;
}

}  // namespace arbor
