#pragma once

#include "config/spec.h"
#include "store/constraint.h"

namespace arbor {

// A version as constraints see it, with the defaults of `spec` for the knobs that it does not set.

Traits traits_of(const Candidate& candidate, const Spec& spec);

// Those that `from` would have after `change`.
Traits traits_after(const Change& change, const Candidate& from, const Spec& spec);

// Whether `change` would alter `from`, and sets no value that `spec` has ceased to allow.
bool is_applicable(const Change& change, const Candidate& from, const Spec& spec);

}  // namespace arbor
