#pragma once

#include "profile/readers.h"

namespace arbor {

// A pprof profile, unpacked.
ParsedProfile read_pprof(std::string_view bytes, const ProjectFiles& project);

}  // namespace arbor
