#pragma once

#include <set>
#include <string>

namespace arbor {

// What runs of the original have shown about its output; see workload/same_output.h. A "place" is a digest that names
// a kind of line, or one word of it, in a stream or a file.
struct OutputPattern {
  std::set<std::string> varying;  // places that differ between two runs of one seed
  std::set<std::string> answers;  // files that every run writes, and kinds of line that follow the seed
  std::set<std::string> folders;  // in which a run writes files
  bool has_answer = false;        // something is left to compare
  bool follows_seed = false;      // and that depends on ARBOR_SEED
};

}  // namespace arbor
