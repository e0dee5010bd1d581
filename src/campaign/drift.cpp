#include "campaign/drift.h"

#include <algorithm>

#include "base/error.h"
#include "campaign/inputs.h"
#include "exec/roots.h"
#include "exec/worktree.h"

namespace arbor {
namespace {

std::string listed(Strings paths) {
  constexpr size_t k_most_named = 20;
  const size_t count = paths.size();
  paths.resize(std::min(count, k_most_named));
  return printable(join(paths, ", ")) + (count > paths.size() ? fmt::format(" and {} more", count - paths.size()) : "");
}

bool have_same_content(const fs::path& one, const fs::path& other) {
  if (!fs::is_regular_file(one) || !fs::is_regular_file(other))
    return one == other || fs::exists(one) == fs::exists(other);
  return read_file(one) == read_file(other);
}

// Takes out of `paths` those that the user has as they are in `tree`, or as `request` would make them.
void drop_measured(Strings& paths, const Project& project, const Spec& spec, const std::string& original,
                   std::string tree, const Request& request) {
  const Repository& repository = project.repository();
  const auto own = [&](const std::string& path) { return host_path(path, repository.root(), spec.target.roots); };
  std::erase_if(paths, [&](const std::string& path) {
    const bool is_offered = !request.folder.empty() && own(path) == repository.root() / path &&
                            have_same_content(own(path), fs::path(request.folder) / path);
    const bool is_read_in_place =
        path == spec.file || path == "arbor.toml" || fs::path(path).filename() == ".gitignore";
    return is_offered || is_read_in_place;
  });
  if (paths.empty() || !repository.resolve(tree + "^{tree}") || !repository.resolve(original + "^{tree}")) return;
  for (const std::string& patch : request.patches) tree = repository.apply(tree, patch).value_or(tree);
  for (const FileChange& change : repository.changes(original, tree)) {
    const fs::path file = own(change.path);
    if (fs::is_regular_file(file) ? change.mode.starts_with("100") && read_file(file) == repository.blob(change.blob)
                                  : change.mode == "000000")
      std::erase(paths, change.path);
  }
}

// By their paths in a candidate's tree.
Strings edits_in(const Project& project, const Spec& spec) {
  Strings paths = edited_files(project.repository());
  for (const SourceRoot& root : repositories_among(spec.target.roots)) {
    for (const std::string& path : edited_files(open_root(root, project.repository())))
      paths.push_back(fs::path(root.folder()) / path);
  }
  return paths;
}

Strings as_the_user_knows(Strings paths, const Spec& spec) {
  for (std::string& path : paths) path = host_path(path, "", spec.target.roots);
  return paths;
}

void add_moves(const Repository& repository, const std::string& place, const RootHistory& history,
               const std::string& branch, const std::string& option, Drift& drift) {
  const auto head = repository.resolve("HEAD^{commit}");
  if (!head) return;
  const auto tree_of = [&](const std::string& commit) { return repository.resolve(commit + "^{tree}"); };
  const bool has_result = !history.published.empty() && history.published != history.base;
  const bool is_best = has_result && tree_of(*head) == tree_of(history.published);
  const bool is_merged = is_best && (*head == history.published || tree_of(*head) != tree_of(history.base));
  if (*head != history.base && !is_merged) {
    Strings paths;
    if (const auto base = tree_of(history.base)) {
      for (const FileChange& change : repository.changes(*base, tree_of(*head).value())) paths.push_back(change.path);
    }
    drift.head_moved = true;
    drift.notices.push_back(fmt::format(
        "This campaign measures commit {:.10}{}. HEAD has moved to {:.10}{}. `arbor run --fresh{}` starts from HEAD",
        history.base, place, *head, paths.empty() ? "" : ", which differs in " + listed(paths), option));
  }
  const auto tip = repository.resolve("refs/heads/" + branch);
  if (has_result && !is_merged && tip != history.published && !repository.is_ancestor(history.published, *head) &&
      !(tip && repository.is_ancestor(history.published, *tip))) {
    drift.notices.push_back(
        fmt::format("The branch {}{} no longer holds this campaign's best version. `arbor run{}` publishes it again",
                    branch, place, option));
  }
}

// A campaign can still be read once one of its roots has gone.
Spec with_present_roots(Spec spec) {
  std::erase_if(spec.target.roots, [](const SourceRoot& root) { return !fs::exists(fs::path(root.path) / ".git"); });
  return spec;
}

}  // namespace

Drift drift_of_commits(const Project& project, const Spec& spec, const Header& header) {
  Drift drift;
  add_moves(project.repository(), "", {header.base, header.published}, header.branch, project.config_option(), drift);
  const Spec present = with_present_roots(spec);
  for (const SourceRoot& root : repositories_among(present.target.roots)) {
    if (header.roots.contains(root.name))
      add_moves(open_root(root, project.repository()), " of " + root.path, header.roots.at(root.name), header.branch,
                project.config_option(), drift);
  }
  return drift;
}

Drift drift_of(const Project& project, const Spec& spec, const Store& store, const Request& request) {
  const std::vector<Node> kept = store.kept_nodes();
  if (kept.empty()) return {};
  Drift drift = drift_of_commits(project, spec, store.header());
  if (!project.repository().resolve("HEAD^{commit}")) return drift;
  const Spec present = with_present_roots(spec);
  Strings paths = edits_in(project, present);
  std::ranges::copy(changed_inputs(project, spec, store.products()), std::back_inserter(paths));
  std::ranges::sort(paths);
  paths.erase(std::unique(paths.begin(), paths.end()), paths.end());
  drop_measured(paths, project, spec, kept.front().candidate.tree, kept.back().candidate.tree, request);
  drift.left_out = as_the_user_knows(paths, spec);
  if (!paths.empty()) {
    drift.notices.push_back(
        fmt::format("This campaign began before the uncommitted changes to {}, and does not include them. To measure "
                    "them, commit those that git tracks and use `arbor run --fresh{}`",
                    listed(drift.left_out), project.config_option()));
  }
  return drift;
}

void require_committed(const Project& project, const Spec& spec, const Request& request) {
  Strings paths = edits_in(project, spec);
  const std::string tree = project.repository().resolve("HEAD^{tree}").value();
  for (const SourceRoot& package : packages_among(spec.target.roots)) {
    if (project.repository().resolve("HEAD:" + package.folder()))
      throw Error(Fault::usage,
                  "this repository has its own {}, which is the name for the installed package. Rename it",
                  package.folder());
  }
  drop_measured(paths, project, spec, tree, tree, request);
  if (paths.empty()) return;
  throw Error(Fault::usage,
              "a campaign starts from HEAD, which lacks your uncommitted changes to {}. Commit them, or set them aside "
              "with `git stash`. To measure them against HEAD, use `arbor try --from .{}`",
              listed(as_the_user_knows(paths, spec)), project.config_option());
}

}  // namespace arbor
