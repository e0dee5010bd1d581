#include "detect/manifests.h"

#include <yaml-cpp/yaml.h>

#include "base/error.h"
#include "detect/patterns.h"

namespace arbor {

toml::table toml_manifest(const Survey& survey, const std::string& path) try {
  return parse_toml(survey.text(path), path);
} catch (const Error&) {
  return {};
}

Strings notes_on_broken_manifests(const Survey& survey) {
  Strings notes;
  const auto note = [&](const std::string& path, const std::string& line) {
    notes.push_back(fmt::format("{} was not read, as its line {} is not valid. Mend it, and run `arbor init --force`",
                                excerpt(path), line));
  };
  for (const std::string& path : survey.paths(R"((Cargo|pyproject)\.toml|[^/]*compose[^/]*\.ya?ml)")) {
    try {
      if (path.ends_with(".toml")) parse_toml(survey.text(path), path);
      if (!path.ends_with(".toml")) YAML::Load(survey.text(path));
    } catch (const Error& error) {
      note(path, capture(error.what(), R"(:(\d+):)"));
    } catch (const YAML::Exception& error) {
      note(path, std::to_string(error.mark.line + 1));
    }
  }
  return notes;
}

}  // namespace arbor
