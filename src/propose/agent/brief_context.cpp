#include "propose/agent/brief_context.h"

namespace arbor {

void BriefContext::look_at(Profile latest) {
  constexpr size_t k_most_hot_spots = 16;
  constexpr double k_least_share = 0.015;
  profile = std::move(latest);
  hot_spots.clear();
  if (!is_telling(profile)) return;
  for (const Bottleneck& bottleneck : profile.finest()) {
    if (hot_spots.size() == k_most_hot_spots || bottleneck.share < k_least_share) break;
    const auto definition = find_definition(bottleneck.name, repository, tree.best().candidate.tree, spec);
    hot_spots.push_back({bottleneck, definition, definition && spec.is_editable(definition->path)});
  }
}

}  // namespace arbor
