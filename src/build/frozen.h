#pragma once

#include <set>

#include "config/spec.h"
#include "exec/git.h"
#include "exec/mirror.h"
#include "store/verdict.h"

namespace arbor {

// Refuses `changes` if they touch anything outside `edit`, directly or by a link, or outside a file's marks.
std::optional<Failure> check_patch(const std::vector<FileChange>& changes, const Spec& spec,
                                   const Repository& repository);

// Whether `after` keeps all that `before` has outside its regions between the comment lines EVOLVE-BLOCK-START and
// EVOLVE-BLOCK-END. True for a file without such lines.
bool keeps_to_marked_regions(std::string_view before, std::string_view after);

// `before`, with its marked regions taken from `rewrite`. A rewrite that has no marks stands for a file's only region.
// Where neither fits, just `rewrite`.
std::string with_regions_of(std::string_view before, std::string_view rewrite);

// The paths that were made, written to or removed between two listings, but for git's own.
std::set<std::string> written_between(const Listing& before, const Listing& after);

// What the files that a build may not change are compared with.
struct FrozenFiles {
  Layers pristine;  // the sources before any build
  std::set<std::string> tracked;
  std::set<std::string> usual_products;  // what the original's build writes

  // Refuses a build in `sources` that has changed a frozen file.
  [[nodiscard]] std::optional<Failure> check_build(const std::set<std::string>& written, const Layers& sources,
                                                   const Spec& spec) const;
};

}  // namespace arbor
