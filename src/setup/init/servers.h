#pragma once

#include <optional>

#include "setup/init/survey.h"

namespace arbor {

// How a repository starts an LLM server, rewritten for [serve].
struct ServerLaunch {
  std::string command, engine, stop;
  std::string source;  // the file that it was taken from
  bool is_only_weights = false;
  Strings writable;
  Strings notes;
};

std::optional<ServerLaunch> detect_server(const Survey& survey);

}  // namespace arbor
