#pragma once

#include "config/table.h"
#include "setup/init/survey.h"

namespace arbor {

// Empty if it is missing or broken.
toml::table toml_manifest(const Survey& survey, const std::string& path);

// One for each TOML or YAML file at the root that detection would have read, and could not.
Strings notes_on_broken_manifests(const Survey& survey);

// For a build script that would have taken too long to follow.
std::string note_on_partial_reading(const std::string& path);

}  // namespace arbor
