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

std::vector<SourceFile> editable_sources(const Repository& repository, const Spec& spec, const Candidate& candidate) {
  constexpr size_t k_most = 300;
  std::vector<SourceFile> files;
  for (const FileChange& file : repository.files(candidate.tree)) {
    if (files.size() == k_most || !file.mode.starts_with("100") || !spec.is_editable(file.path)) continue;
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
