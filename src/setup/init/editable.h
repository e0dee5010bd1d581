#pragma once

#include "setup/init/survey.h"

namespace arbor {

// A short list for `edit` that covers the tracked sources in `folder` with these extensions (a regular expression), and
// no test, benchmark, example or build script, nor anything in `frozen`.
Strings editable_globs(const Survey& survey, const std::string& folder, const std::string& extensions,
                       const Strings& frozen);

}  // namespace arbor
