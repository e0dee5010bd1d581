#pragma once

#include "config/spec.h"
#include "config/table.h"

namespace arbor {

// `packages` under [target], each with the folder where the commands of `spec` would import it from. Nothing is run to
// find that out, as the Python of a pull request is not to be trusted. One that is not found gets a folder that is not
// there, so that its campaign can still be read.
std::vector<SourceRoot> parse_packages(const Table& target, const Spec& spec, const SpecContext& context);

// The shell commands that compile what patches have put into the native folder of the package in `folder`.
std::string native_build_script(const std::string& folder);

}  // namespace arbor
