#include "campaign/inputs.h"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>

#include "base/error.h"
#include "exec/roots.h"
#include "exec/worktree.h"

namespace arbor {
namespace {

// Bounds on the work of `status` beside a large data set.
constexpr off_t k_largest_read = 1'000'000;
constexpr size_t k_most_files = 10'000;

constexpr std::string_view k_separator("\0", 1);
constexpr const char* k_empty = "empty";

using Fingerprints = std::map<std::string, std::string>;  // by path in a candidate's tree

// Caches, editors' folders and installed packages change without the user's hand.
bool is_tools_folder(const fs::path& path) {
  std::error_code unreadable;
  const std::string name = path.filename();
  return fs::is_directory(path, unreadable) && (name.starts_with('.') || name == "__pycache__" ||
                                                name == "node_modules" || fs::exists(path / "pyvenv.cfg", unreadable));
}

std::string fingerprint_of(const fs::path& path) {
  struct stat facts {};
  if (stat(path.c_str(), &facts) != 0) return "gone";
  if (!S_ISREG(facts.st_mode)) return "special";
  if (facts.st_size == 0) return k_empty;
  if (facts.st_size <= k_largest_read && access(path.c_str(), R_OK) == 0) return digest(read_file(path));
  return fmt::format("{} bytes at {}.{}", facts.st_size, facts.st_mtim.tv_sec, facts.st_mtim.tv_nsec);
}

// `room` is how many more files may be looked at.
void add_files(const fs::path& path, const fs::path& name, size_t& room, Fingerprints& found) {
  std::error_code unreadable;
  if (room == 0 || is_tools_folder(path)) return;
  if (!fs::is_directory(fs::symlink_status(path, unreadable))) {
    --room;
    found[name] = fingerprint_of(path);
    return;
  }
  for (const auto& entry : fs::directory_iterator(path, unreadable))
    add_files(entry.path(), name / entry.path().filename(), room, found);
}

void add_repository(const Repository& repository, const fs::path& folder, Fingerprints& found) {
  for (const bool ignored : {false, true}) {
    size_t room = k_most_files;
    for (const std::string& path : repository.untracked(ignored))
      add_files(repository.root() / path, folder / path, room, found);
  }
}

// A submodule is taken as it stands, so its commit and its edits say what it holds.
std::string fingerprint_of(const Repository& submodule) {
  std::string text = submodule.head();
  for (const std::string& path : submodule.uncommitted()) text += path + fingerprint_of(submodule.root() / path);
  for (const std::string& path : submodules_of(submodule))
    text += fingerprint_of(Repository(submodule.root() / path, &submodule));
  return digest(text);
}

Fingerprints submodules_in(const Repository& repository) {
  Fingerprints found;
  for (const std::string& path : submodules_of(repository)) {
    try {
      found[path] = fingerprint_of(Repository(repository.root() / path, &repository));
    } catch (const Error& error) {
      if (error.fault() != Fault::usage) throw;
      found[path] = "broken";
    }
  }
  return found;
}

}  // namespace

void record_inputs(const Project& project, const Spec& spec) {
  const Repository& repository = project.repository();
  Fingerprints found = submodules_in(repository);
  add_repository(repository, "", found);
  for (const SourceRoot& root : repositories_among(spec.target.roots))
    add_repository(open_root(root, repository), root.folder(), found);
  Strings fields;
  for (const auto& [path, fingerprint] : found) fields.insert(fields.end(), {path, fingerprint});
  write_file(project.folder() / "inputs", join(fields, k_separator));
}

Strings changed_inputs(const Project& project, const Spec& spec, const Strings& products) {
  if (!fs::exists(project.folder() / "inputs")) return {};
  const Repository& repository = project.repository();
  const std::string text = read_file(project.folder() / "inputs");
  const auto fields = split(text, k_separator);
  const Fingerprints submodules = submodules_in(repository);
  std::set<std::string> known(products.begin(), products.end());
  known.insert(spec.target.results);
  Strings changed;
  for (size_t i = 0; i + 1 < fields.size(); i += 2) {
    const std::string path(fields[i]);
    // An empty file is most often where the shell was told to put Arbor's own output.
    if (!known.insert(path).second || (fields[i + 1] == k_empty && !spec.is_editable(path))) continue;
    const std::string now = submodules.contains(path)
                                ? submodules.at(path)
                                : fingerprint_of(host_path(path, repository.root(), spec.target.roots));
    if (now != fields[i + 1]) changed.push_back(path);
  }
  for (const std::string& path : repository.untracked(false)) {
    if (!known.contains(path) && spec.is_editable(path) && !contains(path, "__pycache__/")) changed.push_back(path);
  }
  return changed;
}

}  // namespace arbor
