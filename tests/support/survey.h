#pragma once

#include "setup/init/survey.h"

namespace arbor {

using Files = std::map<std::string, std::string>;  // each text by its path

// A repository of those files, on a machine with no tools.
inline Survey survey_of(const Files& files) {
  Survey survey{.read = [files](const std::string& path) { return files.at(path); },
                .ask = [](const ToolQuery& query) { return ToolReply{.problem = query.program + " is not on PATH"}; }};
  for (const auto& [path, text] : files) survey.files[path] = {.is_executable = text.starts_with("#!")};
  return survey;
}

}  // namespace arbor
