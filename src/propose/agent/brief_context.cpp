#include "propose/agent/brief_context.h"

#include <algorithm>

namespace arbor {

void BriefContext::look_at(Profile latest) {
  constexpr size_t k_most_hot_spots = 24;
  constexpr double k_least_share = 0.015;
  profile = std::move(latest);
  hot_spots.clear();
  if (!is_telling(profile)) return;
  // A caller counts too, as the cure for a hot function is often to call it less.
  const auto heat = [](const Bottleneck& function) { return function.share + function.inclusive / 5; };
  std::vector<Bottleneck> functions = profile.finest();
  std::erase_if(functions, [](const Bottleneck& function) { return function.is_harness; });
  std::ranges::stable_sort(functions, std::greater(), heat);
  for (const Bottleneck& bottleneck : functions) {
    if (hot_spots.size() == k_most_hot_spots || heat(bottleneck) < k_least_share * profile.scale()) break;
    const auto definition = find_definition(bottleneck.name, repository, tree.best().candidate.tree, spec, profile);
    hot_spots.push_back({bottleneck, definition, definition && spec.is_editable(definition->path)});
  }
}

}  // namespace arbor
