#include "ui/views.h"

#include <algorithm>

namespace arbor {

std::optional<double> share_of(const Share& share, const Proof& proof) {
  const auto worth = [](const Share& one) {
    return one.effect ? std::max(one.effect->is_difference ? one.effect->value : one.effect->advantage, 0.0) : 0;
  };
  double total = 0;
  for (const Share& other : proof.shares) total += worth(other);
  const bool all_measured =
      std::ranges::all_of(proof.shares, [](const Share& other) { return other.effect.has_value(); });
  return all_measured && total > 0 ? std::optional(worth(share) / total) : std::nullopt;
}

}  // namespace arbor
