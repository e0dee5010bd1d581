#include "propose/mcts/memory_bandit.h"

#include <algorithm>

namespace arbor {

void MemoryBandit::tell(MemoryMode mode, bool has_improved) {
  constexpr double k_kept = 0.99;
  for (Arm& arm : m_arms) arm = {arm.wins * k_kept, arm.losses * k_kept};
  Arm& arm = m_arms.at(static_cast<size_t>(mode));
  ++(has_improved ? arm.wins : arm.losses);
}

MemoryMode MemoryBandit::draw(std::mt19937_64& random) const {
  // A short search ends before it has learnt much, so it starts from what did best in the ablation benchmark: by mode,
  // the wins in ten expansions.
  constexpr std::array<double, 4> k_usual_wins{3, 2, 4, 2};
  std::array<double, 4> chances{};
  std::ranges::transform(m_arms, k_usual_wins, chances.begin(), [&](const Arm& arm, double usual) {
    const double won = std::gamma_distribution(usual + arm.wins)(random);
    return won / (won + std::gamma_distribution(10 - usual + arm.losses)(random));
  });
  return static_cast<MemoryMode>(std::ranges::max_element(chances) - chances.begin());
}

}  // namespace arbor
