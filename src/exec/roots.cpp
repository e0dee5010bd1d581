#include "exec/roots.h"

#include "base/error.h"
#include "exec/installed.h"

namespace arbor {

Repository open_root(const SourceRoot& root, const Repository& main) {
  if (!fs::exists(fs::path(root.path) / ".git")) {
    throw Error(Fault::usage,
                "roots under [target] names {}, which is not the top of a git repository. Correct the path, or make it "
                "one: git init && git add -A && git commit",
                root.path);
  }
  Repository repository(root.path, &main);
  const auto head = repository.resolve("HEAD^{commit}");
  if (!head) throw Error(Fault::usage, "the source root {} has no commit yet. Commit its files", root.path);
  if (head->size() != main.head().size())
    throw Error(Fault::usage,
                "the source root {} names its objects with another hash than this repository. Use one kind", root.path);
  if (main.resolve("HEAD:" + root.folder()))
    throw Error(Fault::usage,
                "this repository has its own {}. Give the root another name, as in roots = {{ other = ... }}",
                root.folder());
  return repository;
}

BaseRevision base_revision_of(const Header& header, const Repository& main, const std::vector<SourceRoot>& roots) {
  const auto tree_of = [](const Repository& repository, const std::string& commit) {
    if (const auto tree = repository.resolve(commit + "^{tree}")) return *tree;
    throw Error(Fault::usage, "{} no longer has the commit {} that the campaign started from. Use `arbor run --fresh`",
                repository.root().string(), commit.substr(0, 10));
  };
  BaseRevision revision{header.base, tree_of(main, header.base), header.roots, header.left_out};
  for (const SourceRoot& package : packages_among(roots)) {
    if (main.resolve(fmt::format("{}:{}", revision.tree, package.folder()))) continue;  // an export has its own
    const std::string& tree = header.roots.at(package.name).base;
    if (!main.resolve(tree + "^{tree}") && store_installed(package, main) != tree)
      throw Error(Fault::usage, "{} is no longer as it was when the campaign started. Use `arbor run --fresh`",
                  package.path);
    revision.tree = main.with_folder(revision.tree, package.folder(), tree);
  }
  for (const SourceRoot& root : repositories_among(roots)) {
    const Repository repository = open_root(root, main);
    const std::string tree = tree_of(repository, header.roots.at(root.name).base);
    main.take(repository, tree);
    revision.tree = main.with_folder(revision.tree, root.folder(), tree);
  }
  return revision;
}

Strings untracked_in_all(const Repository& main, const std::vector<SourceRoot>& roots) {
  Strings paths;
  const auto add = [&](const Repository& repository, const fs::path& folder) {
    for (const bool ignored : {false, true}) {
      for (const std::string& path : repository.untracked(ignored)) paths.push_back(folder / path);
    }
  };
  add(main, "");
  for (const SourceRoot& root : repositories_among(roots)) add(open_root(root, main), root.folder());
  return paths;
}

std::string without_roots(std::string tree, const Repository& main, const std::vector<SourceRoot>& roots) {
  for (const SourceRoot& root : roots) tree = main.with_folder(tree, root.folder(), "");
  return tree;
}

std::string part_of(const std::string& tree, const SourceRoot& root, const Repository& main) {
  const auto part = main.resolve(fmt::format("{}:{}", tree, root.folder()));
  return part ? *part : main.empty_tree();
}

}  // namespace arbor
