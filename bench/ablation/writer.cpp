#include "writer.h"

#include <algorithm>
#include <bitset>

#include "support/landscape.h"

namespace arbor {
namespace {

constexpr size_t k_designs = 6;
constexpr size_t k_tweaks = 24;
constexpr double k_broken = 0.15;
constexpr double k_rethinks = 0.2;

struct Kernel {
  size_t design = 0;
  std::bitset<k_tweaks> tweaks;
  size_t latest = 0;  // the tweak that made it from its parent
};

class Writer {
 public:
  Writer(const Temper& temper, bool has_valleys, uint64_t seed)
      : m_temper(temper), m_random(seed), m_has_valleys(has_valleys) {
    for (size_t design = 0; design < k_designs; ++design) m_designs.push_back(design == 0 ? 0 : 0.8 * unit());
    for (size_t tweak = 0; tweak < k_tweaks; ++tweak) {
      m_effects.push_back((!is_paired(tweak) && unit() < 0.4 ? 0.3 : -0.15) * unit());
      m_habits.push_back(std::pow(static_cast<double>(tweak + 1), -temper.habit));
    }
  }

  [[nodiscard]] double best_level() const {
    Kernel kernel{static_cast<size_t>(std::ranges::max_element(m_designs) - m_designs.begin())};
    for (size_t tweak = 0; tweak < k_tweaks; ++tweak) kernel.tweaks[tweak] = m_effects[tweak] > 0 || is_paired(tweak);
    return level_of(kernel);
  }

  std::optional<double> write(const Lineage& lineage) {
    const auto recalled = static_cast<double>(lineage.trajectory.size() + lineage.siblings.size());
    Kernel kernel = at(lineage.parent);
    if (lineage.move == Move::crossover) {
      for (size_t tweak = 0; tweak < k_tweaks; ++tweak) {
        if (at(lineage.mate.value()).tweaks[tweak] && unit() < 0.5) kernel.tweaks.set(tweak);
      }
    } else if (lineage.move == Move::mutation && unit() > k_rethinks * (recalled > 0 ? 1 - m_temper.anchoring : 1)) {
      kernel.latest = next_tweak(lineage);
      kernel.tweaks.flip(kernel.latest);
    } else if (lineage.move != Move::repair) {
      kernel.design = m_random() % k_designs;
      if (m_has_valleys) kernel.tweaks.reset();
    }
    m_kernels.push_back(kernel);
    return unit() < k_broken + m_temper.confusion * recalled ? std::nullopt : std::optional(level_of(kernel));
  }

 private:
  double unit() { return std::uniform_real_distribution()(m_random); }
  [[nodiscard]] const Kernel& at(NodeId node) const { return m_kernels.at(static_cast<size_t>(node)); }

  // It loses alone, and gains together with its neighbour.
  [[nodiscard]] bool is_paired(size_t tweak) const { return m_has_valleys && tweak < 6; }

  [[nodiscard]] double level_of(const Kernel& kernel) const {
    double level = m_designs[kernel.design];
    for (size_t tweak = 0; tweak < k_tweaks; ++tweak) level += kernel.tweaks[tweak] ? m_effects[tweak] : 0;
    for (size_t tweak = 0; is_paired(tweak); tweak += 2)
      level += kernel.tweaks[tweak] && kernel.tweaks[tweak + 1] ? 0.45 : 0;
    return level;
  }

  // A tweak that the parent has already is taken out again. The trajectory shows which not to undo, and the siblings
  // which not to repeat.
  size_t next_tweak(const Lineage& lineage) {
    std::vector<double> odds = m_habits;
    for (const auto* nodes : {&lineage.trajectory, &lineage.siblings}) {
      for (const NodeId node : *nodes) odds[at(node).latest] = 0;
    }
    const bool sees_further = !lineage.trajectory.empty() && unit() < m_temper.insight;
    for (size_t tweak = 0; sees_further && tweak < k_tweaks; ++tweak) {
      if (m_effects[tweak] > 0 && !at(lineage.parent).tweaks[tweak]) odds[tweak] = 100;
    }
    return std::discrete_distribution<size_t>(odds.begin(), odds.end())(m_random);
  }

  Temper m_temper;
  std::mt19937_64 m_random;
  bool m_has_valleys;
  std::vector<double> m_designs, m_effects, m_habits;
  std::vector<Kernel> m_kernels{{}};  // by node
};

}  // namespace

double search_with(const Temper& temper, bool has_valleys, const SearchSpec& settings, int expansions, uint64_t seed) {
  Writer writer(temper, has_valleys, seed);
  Landscape landscape(settings, seed);
  landscape.grow(expansions, [&](const Lineage& lineage, double /*parent*/) { return writer.write(lineage); });
  return landscape.best / writer.best_level();
}

}  // namespace arbor
