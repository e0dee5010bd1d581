#pragma once

#include "campaign/project.h"
#include "state/observer.h"
#include "store/verdict.h"

namespace arbor {

struct Applied {
  std::optional<Effect> effect;
  Strings files;         // that were changed now
  Strings instructions;  // for what no file could take
  Strings notes;
};

// `arbor apply`: puts the proven result into the working tree. It makes the closing proof first if that is still due.
// Throws a usage Error, and changes nothing, if there is no proven result or the user's edits clash with it.
Applied apply_result(const Project& project, Observer& observer);

}  // namespace arbor
