#pragma once

#include <memory>
#include <set>

#include "exec/compilers.h"
#include "store/candidate.h"

namespace arbor {

// A finished build in a checkout. The checkout is not reused while anyone holds this.
struct Build {
  std::string checkout;
  std::string tree, knobs, settings;  // what it was built from; the last two as digests
  std::string c_flags;                // the part of `settings` that C compilers saw
  int padding = 0;
  std::string code;  // a digest of its programs; empty if it made none
  Compilation compilation;
  std::set<std::string> products;  // every path that it, or a build that it started from, wrote
  double seconds = 0;
};

constexpr const char* k_original_checkout = "original";

struct Version {
  Candidate candidate;
  std::shared_ptr<const Build> build;
};

}  // namespace arbor
