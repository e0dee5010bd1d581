#include "source/source_change.h"

namespace arbor {

std::vector<SourceChange> source_changes(const Repository& repository, const Candidate& original,
                                         const Candidate& incumbent, const Candidate& candidate) {
  std::vector<SourceChange> changes;
  const auto file = [&](const std::string& path, const std::string& blob) {
    return SourceFile(path, blob.empty() ? "" : repository.blob(blob));
  };
  for (const FileChange& change : repository.changes(incumbent.tree, candidate.tree)) {
    const auto first = repository.resolve(original.tree + ":" + change.path);
    changes.push_back({file(change.path, change.earlier_blob.empty() ? "" : first.value_or("")),
                       file(change.path, change.earlier_blob),
                       file(change.path, change.mode.starts_with("100") ? change.blob : ""), !first});
  }
  return changes;
}

Strings paths_of(const std::vector<SourceChange>& changes) {
  Strings paths;
  for (const SourceChange& change : changes) paths.push_back(change.after.path);
  return paths;
}

std::vector<FileChange> editable_files(const Repository& repository, const Spec& spec, const std::string& tree,
                                       const Strings& near) {
  std::multimap<std::ptrdiff_t, FileChange, std::greater<>> by_nearness;
  for (FileChange& file : repository.files(tree)) {
    if (!file.mode.starts_with("100") || !spec.is_editable(file.path)) continue;
    std::ptrdiff_t shared = 0;
    for (const std::string& path : near)
      shared = std::max(shared, std::ranges::mismatch(path, file.path).in1 - path.begin());
    by_nearness.emplace(shared, std::move(file));
  }
  std::vector<FileChange> files;
  for (auto& [shared, file] : by_nearness) files.push_back(std::move(file));
  return files;
}

std::vector<SourceFile> editable_sources(const Repository& repository, const Spec& spec, const Candidate& candidate,
                                         const Strings& near) {
  constexpr size_t k_most = 300;
  std::vector<SourceFile> files;
  for (const FileChange& file : editable_files(repository, spec, candidate.tree, near)) {
    if (files.size() == k_most) break;
    if (SourceFile source(file.path, repository.blob(file.blob)); source.language != nullptr)
      files.push_back(std::move(source));
  }
  return files;
}

Candidate with_planted(const Repository& repository, Candidate candidate, const FileContents& files) {
  Strings executables;
  for (const auto& [path, content] : files) {
    if (repository.is_executable(candidate.tree, path)) executables.push_back(path);
  }
  candidate.tree = repository.with_files(candidate.tree, files, executables);
  candidate.fault = std::to_string(k_no_fault);
  return candidate;
}

Version with_fault(Version version, int number) {
  version.candidate.fault = std::to_string(number);
  return version;
}

}  // namespace arbor
