// Which of the files in a folder are a change to the repository.

#include <re2/re2.h>

#include <algorithm>

#include "exec/git.h"
#include "exec/mentions.h"
#include "exec/mirror.h"
#include "exec/private_files.h"

namespace arbor {
namespace {

constexpr std::string_view k_nul("\0", 1);

// Those of `files`, which lie in `folder`, that `patch` cannot do without.
Strings needed_by(const std::string& patch, const fs::path& folder, const Strings& files) {
  // Builds take these by the folder, so no line need name the file. The change shares a function with it.
  static const RE2 compiled(R"(.*\.(c|cc|cpp|cxx|cu|hip|go|java|kt|scala|cs|swift|f90|S))");
  static const RE2 function(R"(\b([A-Za-z_]\w*)[({.])");
  static const Strings everywhere{"if", "for", "while", "switch", "return", "sizeof", "func", "main", "printf", "fmt"};
  Mentions added;
  Mentions removed;
  std::set<std::string> functions;
  fs::path file;
  for (const std::string_view line : lines_of(patch)) {
    if (line.starts_with("+++ ")) file = trim(line.substr(4));
    if (line.starts_with("+++ ") || line.starts_with("--- ") || !(line.starts_with('+') || line.starts_with('-')))
      continue;
    (line.starts_with('+') ? added : removed).read(file, line.substr(1));
    re2::StringPiece rest(line.data(), line.size());
    for (std::string name; RE2::FindAndConsume(&rest, function, &name);) {
      if (!is_among(name, everywhere)) functions.insert(name);
    }
  }
  const auto shares_a_function = [&](const std::string& path) {
    const std::string text = RE2::FullMatch(path, compiled) ? small_text(folder / path) : "";
    return std::ranges::any_of(split(text, " \t\r\n(){}[];,.*&:<>"),
                               [&](std::string_view word) { return functions.contains(std::string(word)); });
  };
  return added.follow(folder, files, [&](const std::string& path) {
    return ((added.names(path) && !removed.names(path)) || shares_a_function(path)) && !has_private_name(path);
  });
}

}  // namespace

std::set<std::string> Repository::indexed() const {
  const std::string listed = git({"ls-files", "-z", "--recurse-submodules"});
  const auto paths = split(listed, k_nul);
  return {paths.begin(), paths.end()};
}

std::string Repository::snapshot(const fs::path& folder, const std::string& tree, const Spec& spec,
                                 const std::set<std::string>& products, Strings* left_out) const {
  const bool is_users = left_out != nullptr;
  const std::string own_index =
      is_users && fs::exists(folder / ".git") ? attempt({"-C", folder, "ls-files", "-z", "-v"}).out : "";
  const auto own_entries = split(own_index, k_nul);
  Environment index = private_index(tree);
  // The user's index has the files' times, without which git reads every one. Not if git was told to overlook some.
  if (!own_entries.empty() && fs::equivalent(folder, m_root) && !m_environment.contains("GIT_INDEX_FILE") &&
      std::ranges::all_of(own_entries, [](std::string_view entry) { return entry.starts_with('H'); })) {
    copy_tree(m_git_folder / "index", index.at("GIT_INDEX_FILE"));
    if (!attempt({"read-tree", "--reset", "-i", tree}, "", index).succeeded()) index = private_index(tree);
  }
  index["GIT_WORK_TREE"] = folder;
  const auto list = [&](Strings arguments) {
    arguments.insert(arguments.begin(), {"-C", folder, "ls-files", "-z"});
    const std::string listed = git(arguments, "", index);
    Strings paths;
    for (const std::string_view path : split(listed, k_nul)) {
      if (!products.contains(std::string(path))) paths.emplace_back(path);
    }
    return paths;
  };
  const auto take = [&](const Strings& paths) {
    if (!paths.empty())
      git({"-C", folder, "update-index", "--add", "--remove", "-z", "--stdin"}, join(paths, k_nul), index);
    return std::string(trim(git({"write-tree"}, "", index)));
  };

  const Strings others = list({"--others", "--exclude-standard"});
  const std::set<std::string> added = is_users && !others.empty() ? indexed() : std::set<std::string>();
  std::set<std::string> sparse;  // which a sparse checkout leaves out, and has not deleted
  for (const std::string_view entry : own_entries) {
    if (entry.starts_with('S') || entry.starts_with('s')) sparse.emplace(entry.substr(2));
  }

  Strings paths = list({"--modified", "--deleted"});
  std::erase_if(paths, [&](const std::string& path) {
    // A copy of the user's own repository has no other roots in it, and has not deleted them.
    const auto lacks = [&](const SourceRoot& root) {
      return is_within(path, root.folder()) && !fs::exists(folder / root.folder());
    };
    return path == spec.file || sparse.contains(path) || std::ranges::any_of(spec.target.roots, lacks);
  });
  Strings lying_about;
  for (const std::string& path : others) {
    static const RE2 litter(R"((^|/)(__pycache__/|\.aider|\.\w+_cache/)|(\.(o|pyc|orig|rej|bak|swp|gcda)|~|/)$)");
    if (!spec.is_editable(path) || RE2::PartialMatch(path, litter)) continue;
    std::error_code absent;
    // What a package has and the tree lacks was borrowed, and this is only its mount point.
    const std::string installed = host_path(path, "", packages_among(spec.target.roots));
    if (installed != path && fs::exists(installed, absent)) continue;
    const bool is_in_tree =
        is_users && fs::exists(fs::symlink_status(host_path(path, m_root, spec.target.roots), absent));
    (added.contains(path) || (!is_in_tree && !has_private_name(path)) ? paths : lying_about).push_back(path);
  }
  const std::string changed = take(paths);
  const Strings needed = lying_about.empty() ? Strings() : needed_by(diff(tree, changed), folder, lying_about);
  std::erase_if(lying_about, [&](const std::string& path) { return is_among(path, needed); });
  if (is_users) *left_out = lying_about;
  return needed.empty() ? changed : take(needed);
}

}  // namespace arbor
