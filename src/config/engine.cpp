#include "config/engine.h"

#include <re2/re2.h>

#include <algorithm>

namespace arbor {

const CrashSignature* EngineFacts::recognise(const std::string& log) const {
  const auto found =
      std::ranges::find_if(crashes, [&](const CrashSignature& crash) { return RE2::PartialMatch(log, crash.pattern); });
  return found == crashes.end() ? nullptr : &*found;
}

}  // namespace arbor
