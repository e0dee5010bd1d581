#pragma once

#include "config/table.h"
#include "setup/init/survey.h"

namespace arbor {

// Empty if it is missing or broken.
toml::table toml_manifest(const Survey& survey, const std::string& path);

// One for each TOML or YAML file at the root that detection would have read, and could not.
Strings notes_on_broken_manifests(const Survey& survey);

}  // namespace arbor
