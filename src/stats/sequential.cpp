#include "stats/sequential.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "stats/estimate.h"

namespace arbor {
namespace {

// Rejects "no gain" at 0.5%. The bound is nearly tight, so 1% would show as more than 1% in half of all audits.
constexpr double k_evidence_to_keep = 200;

constexpr double k_confidence_of_each_look = 0.996;

constexpr double k_far_behind = -0.3;

// Far enough behind that noise does not explain it. Medians are used, as one spike may hide a loser.
bool is_clear_loser(std::span<const double> advantages, const Rule& rule) {
  const double far_behind = std::min(k_far_behind, -std::min(0.7 * rule.usual_spread, 0.45));
  if (advantages.size() == 2) return std::ranges::max(advantages) < 1.3 * far_behind;
  return advantages.size() >= 3 && median(advantages) < far_behind;
}

// Noise would have to favour the candidate greatly in each of four pairs, or twice as much in each of two.
bool is_obvious_gain(std::span<const double> advantages, const Rule& rule) {
  const double pairs = std::min(static_cast<double>(advantages.size()), 4.0);
  return rule.usual_spread > 0 && std::ssize(advantages) >= rule.obvious_pairs &&
         std::ranges::min(advantages) * pairs > 4 * obvious_advantage(rule.usual_spread);
}

// A few pairs often look calmer than the machine is, so earlier comparisons weigh in as three more pairs.
double cautious_spread(const Estimate& seen, const Rule& rule) {
  constexpr double k_weight = 3;
  const double pooled =
      std::sqrt((seen.freedom * seen.spread * seen.spread + k_weight * rule.usual_spread * rule.usual_spread) /
                (seen.freedom + k_weight));
  return std::max(seen.spread, pooled);
}

// Student's test, strict enough to be made after each pair. Earlier comparisons add to what is known of the spread.
bool is_clear_gain(Estimate seen, int pairs, const Rule& rule) {
  seen.error = cautious_spread(seen, rule) / std::sqrt(pairs);
  seen.freedom += 2;
  return seen.low(k_confidence_of_each_look) > 0;
}

Decision short_of_a_gain(const Estimate& seen, const Rule& rule) {
  if (seen.high() < 0) return Decision::loss;
  return seen.high() < rule.min_gain || seen.high() <= 0 ? Decision::no_gain : Decision::inconclusive;
}

}  // namespace

double obvious_advantage(double usual_spread) {
  return std::max(std::log(1.5), 4 * usual_spread);
}

double evidence_of_gain(std::span<const double> advantages) {
  // The stake is split between boldnesses, from one that suits a faint gain to one that suits an obvious gain.
  constexpr std::array k_boldness{0.2, 0.45, 1.0, 2.5};
  constexpr double k_most_staked = 0.98;
  std::array<double, k_boldness.size()> wealth;
  wealth.fill(1);
  Values sizes;
  for (const double advantage : advantages) {
    // A bet may depend on sizes, this one's included, and stay fair: only the sign is at stake.
    if (advantage == 0) continue;
    sizes.insert(std::ranges::lower_bound(sizes, std::abs(advantage)), std::abs(advantage));
    const double relative = std::clamp(advantage / sizes[sizes.size() / 2], -2.5, 2.5);
    for (size_t i = 0; i < wealth.size(); ++i) wealth[i] *= 1 + k_most_staked * std::tanh(k_boldness[i] * relative);
  }
  return mean(wealth);
}

Decision decide(std::span<const double> advantages, const Rule& rule) {
  const int pairs = static_cast<int>(advantages.size());
  if (pairs < 2) return Decision::more;
  if (is_clear_loser(advantages, rule)) return Decision::loss;
  const Estimate seen = estimate(advantages);
  const bool large_enough = seen.centre > 0 && seen.centre >= rule.min_gain - 1e-12;

  if (large_enough && is_obvious_gain(advantages, rule)) return Decision::gain;
  if ((rule.usual_spread == 0 || pairs > 3) && all_equal(advantages)) {
    if (!large_enough) return short_of_a_gain(seen, rule);
    return pairs >= rule.min_pairs ? Decision::gain : Decision::more;
  }
  // The plain mean must agree, or a change that is usually faster and sometimes far slower would pass.
  if (pairs >= rule.min_pairs && large_enough && mean(advantages) > 0 && seen.low() > 0 &&
      (evidence_of_gain(advantages) >= k_evidence_to_keep ||
       (rule.has_dear_pairs && is_clear_gain(seen, pairs, rule)))) {
    return Decision::gain;
  }
  // Among so few pairs, one unlucky start would otherwise cost a large gain.
  const bool is_promising = rule.has_dear_pairs && seen.centre > std::max(0.2, rule.min_gain);
  if (pairs >= (is_promising ? 3 : 1) * rule.max_pairs) return short_of_a_gain(seen, rule);
  if (pairs < 3) return Decision::more;

  // Give up once even a hopeful reading is below what is worth a change, or below what the remaining pairs could show.
  const double spread = cautious_spread(seen, rule);
  const double hopeful = seen.centre + (pairs < 8 ? 3.0 : 2.0) * spread / std::sqrt(pairs);
  const double provable = 3.2 * spread / std::sqrt(rule.max_pairs);
  return hopeful < std::max(rule.min_gain, provable) || hopeful <= 0 ? short_of_a_gain(seen, rule) : Decision::more;
}

bool trails_when_undisturbed(std::vector<double> incumbent, std::vector<double> candidate) {
  if (incumbent.size() < 4 || candidate.size() < 4) return false;
  std::ranges::sort(incumbent, std::greater());
  std::ranges::sort(candidate, std::greater());
  const double best = candidate[0] - incumbent[0];
  const double second = candidate[1] - incumbent[1];
  return best < 0 && second < 0 && (second < k_far_behind || best + second < 2.2 * k_far_behind);
}

int pairs_to_prove(double advantage, double spread) {
  constexpr double k_errors = 3.6;  // 1.96 for the interval, and 1.64 for the chance of clearing it
  constexpr double k_most = 1e6;
  if (advantage <= 0) return static_cast<int>(k_most);
  return static_cast<int>(std::min(k_most, std::ceil(std::pow(k_errors * spread / advantage, 2)) + 2));
}

}  // namespace arbor
