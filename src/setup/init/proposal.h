#pragma once

#include "setup/init/ecosystem.h"
#include "setup/init/servers.h"

namespace arbor {

// What the user has said. An empty `build` or `check` means that there is none.
struct Answers {
  std::optional<std::string> bench, build, check;
  std::optional<Strings> edit;

  [[nodiscard]] bool any() const { return bench || build || check || edit; }
};

// A configuration for a repository, and how it was arrived at.
struct ConfigProposal {
  Strings ecosystems;  // the names of those that it draws on
  std::string setup, build, check;
  Benchmark bench;  // with no command if none was found
  std::vector<Benchmark> other_benchmarks;
  std::string unused_check;  // tests that were found, and not taken on trust
  std::optional<ServerLaunch> server;
  Strings edit;
  Strings env, caches;
  Strings missing;  // the keys for which nothing was found or said: bench, build, check, edit
  Strings notes;
};

enum class Guessing {
  freely,    // the user will look the result over
  carefully  // it runs at once, so a guess is taken only where the benchmark cannot do without it
};

ConfigProposal propose_config(const Survey& survey, const Answers& answers, Guessing guessing = Guessing::freely);

}  // namespace arbor
