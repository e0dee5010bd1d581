#pragma once

#include <optional>
#include <string>
#include <vector>

namespace arbor {

// What "proven" consists of, in the order in which it is shown.
enum class ClaimName { faster, same_answer, guards_work, work_done, nothing_worse, reproduces };

std::string name_of(ClaimName name);

struct Claim {
  ClaimName name = ClaimName::faster;
  std::optional<bool> holds;  // nothing where it could not be checked
  std::string evidence;       // what was seen, or why it could not be checked
  std::string metric;         // that has got worse, where nothing_worse fails
};

// "same_answer: holds (the check passed on 12 seeds)".
std::string describe(const Claim& claim);
// "holds", "fails" or "not checked".
std::string standing_of(const Claim& claim);

// The claims that have been examined. Records from release 0.1.0 have none.
using Claims = std::vector<Claim>;

// Adds `claim`, in place of any earlier one of its name.
void record(Claims& claims, Claim claim);
// All six, in order. Those that `claims` lacks are not checked.
Claims all_six(const Claims& claims);

}  // namespace arbor
