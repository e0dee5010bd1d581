#pragma once

#include <map>
#include <string>
#include <vector>

#include "base/text.h"

namespace arbor {

// How to make an engine trace itself. "{folder}" stands for where the traces go.
struct EngineProfiler {
  Strings args;
  std::map<std::string, std::string> env;
  std::string start, stop;  // routes
};

// A way in which an engine is known to fail.
struct CrashSignature {
  std::string pattern;  // a regular expression for its log
  std::string cause, remedy;
  Strings cures;  // steps of its playbook, the likeliest first
};

// What an engine's playbook says of it, beside its steps.
struct EngineFacts {
  Strings help{"--help"};
  Strings caches;
  std::map<std::string, std::string> cache_variables;  // that move a cache out of /tmp, and where to
  std::string reset;                                   // the route that makes it forget earlier requests
  std::vector<EngineProfiler> profilers;
  std::vector<CrashSignature> crashes;

  // The first that matches; null if none does.
  [[nodiscard]] const CrashSignature* recognise(const std::string& log) const;
};

}  // namespace arbor
