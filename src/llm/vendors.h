#pragma once

#include "config/team.h"
#include "store/candidate.h"

namespace arbor {

// What models/vendors.toml knows of the hosted models.

// `model` with its API, base address, key variable and price filled in, where it does not give them itself.
// Throws a usage Error if its vendor is not known, or its key is needed and is not in `environment`.
ModelSpec resolve_model(ModelSpec model, const Environment& environment);

// The variables in which the vendors' keys usually are.
Strings usual_key_variables();

}  // namespace arbor
