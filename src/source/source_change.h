#pragma once

#include "build/version.h"
#include "exec/git.h"
#include "source/planting.h"

namespace arbor {

// One file that a patch changes. A file that is not there has no text.
struct SourceChange {
  SourceFile original, before, after;
  bool is_new = false;  // the original does not have it
};

// What `candidate` changes in the sources of `incumbent`.
std::vector<SourceChange> source_changes(const Repository& repository, const Candidate& original,
                                         const Candidate& incumbent, const Candidate& candidate);

Strings paths_of(const std::vector<SourceChange>& changes);

// The ordinary editable files of `tree`. A repository may have too many to read, so those come first that share the
// longest start of a path with one of `near`.
std::vector<FileChange> editable_files(const Repository& repository, const Spec& spec, const std::string& tree,
                                       const Strings& near);

// The editable files of `candidate` in a known language: the few hundred that are nearest to the paths in `near`.
std::vector<SourceFile> editable_sources(const Repository& repository, const Spec& spec, const Candidate& candidate,
                                         const Strings& near = {});

// `candidate` with planted sources, by path, and with no fault switched on.
Candidate with_planted(const Repository& repository, Candidate candidate, const FileContents& files);

// The same build with the fault of that number switched on.
Version with_fault(Version version, int number);

}  // namespace arbor
