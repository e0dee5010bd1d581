#pragma once

#include "setup/init/survey.h"

namespace arbor {

struct SourceHints {
  std::string extensions;  // a regular expression
  Strings compiled;        // by the build; empty if that is not known
  Strings frozen;
};

// A short list for `edit` that covers the tracked sources in `folder`, and new ones beside them. It leaves out tests,
// benchmarks, examples, build scripts, what is frozen, and what the build neither compiles nor includes.
Strings editable_globs(const Survey& survey, const std::string& folder, const SourceHints& hints);

}  // namespace arbor
