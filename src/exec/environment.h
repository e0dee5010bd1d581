#pragma once

#include "base/text.h"
#include "store/candidate.h"

namespace arbor {

// The variables of `host` that commands get. `extra` is the user's [sandbox] env.
Environment allowed_environment(const Environment& host, const Strings& extra, bool network);

// Whether it tunes an inference engine or a GPU library. Not one that moves a compile cache, as only the usual folders
// can be written to.
bool is_engine_variable(const std::string& name);

}  // namespace arbor
