#include "propose/proposer.h"

#include <fmt/format.h>

namespace arbor {

size_t TriedChanges::hash_of(const Change& change) {
  std::string text = join(change.patches, "") + describe(change.knobs);
  for (const auto& [group, setting] : change.settings) text += fmt::format("\n{}={}", group, setting.id);
  return std::hash<std::string>()(text);
}

}  // namespace arbor
