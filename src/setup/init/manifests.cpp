#include "setup/init/manifests.h"

#include "base/error.h"
#include "setup/init/patterns.h"
#include "setup/yaml.h"

namespace arbor {

toml::table toml_manifest(const Survey& survey, const std::string& path) try {
  return parse_toml(survey.text(path), path);
} catch (const Error&) {
  return {};
}

Strings notes_on_broken_manifests(const Survey& survey) {
  Strings notes;
  const auto note = [&](const std::string& path, const std::string& line, const std::string& problem) {
    notes.push_back(fmt::format("{} was not read, as its line {} {}. Mend it, and run `arbor init --force`",
                                excerpt(path), line, problem));
  };
  for (const std::string& path : survey.paths(R"(pyproject\.toml)")) {
    try {
      parse_toml(survey.text(path), path);
    } catch (const Error& error) {
      note(path, capture(error.what(), R"(:(\d+):)"), "is not valid");
    }
  }
  for (const std::string& path : survey.paths(R"([^/]*compose[^/]*\.ya?ml)")) {
    if (const auto file = parse_yaml(survey.text(path)); !file)
      note(path, std::to_string(file.error().line), file.error().problem);
  }
  return notes;
}

}  // namespace arbor
