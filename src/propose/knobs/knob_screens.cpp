// The part of KnobSearch that decides which settings get a single run.
#include <algorithm>
#include <utility>

#include "propose/knobs/knob_search.h"

namespace arbor {
namespace {

// Real programs are rougher than the model, which is therefore too sure of what it has not seen.
constexpr double k_distrust = 1.5;

constexpr size_t k_valley_period = 5;  // one screen in so many goes to values that have never met
constexpr size_t k_choice_period = 3;  // and one in so many to another mix of the choices
constexpr int k_leaps_weighed = 48;
constexpr double k_hopeless = 0.05;  // a chance of being usable that is worth no run

// The prospect with most merit, where that counts for less the nearer it is to one that is planned.
template <typename Prospects, typename Plan>
const auto& best_apart_from(const Plan& plan, const Prospects& prospects, const KnobSpace& space) {
  constexpr size_t k_weighed = 120;
  Values merits;
  for (size_t i = 0; i < std::min(prospects.size(), k_weighed); ++i) {
    double& merit = merits.emplace_back(prospects[i].merit);
    for (const auto& planned : plan) merit *= -std::expm1(-space.distance(planned.point, prospects[i].point) / 1.5);
  }
  return prospects[static_cast<size_t>(std::ranges::max_element(merits) - merits.begin())];
}

}  // namespace

void KnobSearch::plan_screens(const Tree& tree, const Headroom& room) {
  if (m_earlier_best) m_earlier_best->back() = m_incumbent.back();
  if (const auto point = std::exchange(m_earlier_best, std::nullopt); point && is_fresh(*point, tree))
    return m_planned.push_back({*point, 0.2});
  refit();
  m_caution = std::clamp(30 / room.runs, 0.5, 2.0);  // a crash is cheap while many runs are left
  const bool is_guided = m_model.follows_precedent();
  const size_t knobs = m_space.knob_count();
  // The runs that followed a misleading precedent have covered little.
  const double opening =
      (m_model.was_misled() ? 1.6 : 1) *
      std::min({3.0 * static_cast<double>(knobs) + 2, (m_screens + room.runs) / 5, (m_screens + room.candidates) / 3});
  if (const auto point = m_screens < opening && !is_guided ? cover_pairs(m_incumbent, knobs, tree) : std::nullopt)
    return m_planned.push_back({*point, 0.05});

  const std::vector<Point> best = leaders(5, k_safe, tree);
  for (const Belief& belief : m_model.objective().above(best, m_incumbent))
    m_promise = std::max(m_promise, belief.mean - 2 * belief.deviation);
  const std::vector<Prospect> prospects = promising(best, tree);
  // The last runs before the only gate decide among the leaders, unless something new promises more.
  if (gates_once(tree, room) && room.runs - room.runs_per_keep < 0.4 * m_screens) {
    if (const auto again = second_look(tree); again && (prospects.empty() || 6 * again->merit > prospects[0].merit))
      return m_planned.push_back(*again);
  }
  // A fit costs milliseconds. Where runs cost little more, it is shared by several.
  const size_t batch = m_baseline.run_seconds > 0.5 ? 1 : std::clamp<size_t>(m_model.experiences().size() / 60, 1, 12);
  for (size_t i = 0; i < batch && i < prospects.size(); ++i) {
    const size_t turn = static_cast<size_t>(m_screens) + i;
    const bool may_leap = !is_guided || turn > 2 * knobs + 10;  // the earlier campaign has looked for valleys
    const bool shakes = !may_leap && m_baseline.spread > 0 && turn % 4 != 3;
    if (const auto point = shakes ? shaken(prospects[0].point, tree) : std::nullopt)
      return m_planned.push_back({*point, 0.02});
    const auto leap = may_leap ? leap_from(best.empty() ? m_incumbent : best[0], turn, tree) : std::nullopt;
    const Prospect& pick = best_apart_from(m_planned, prospects, m_space);
    m_planned.push_back({leap.value_or(pick.point), pick.merit});
  }
}

// The leader whose next run is likeliest to change which one wins, by the knowledge gradient.
std::optional<KnobSearch::Prospect> KnobSearch::second_look(const Tree& tree) const {
  const std::vector<Point> best = leaders(10, k_safe, tree);
  const std::vector<Belief> beliefs = m_model.objective().at(best);
  std::optional<Prospect> choice;
  for (size_t i = 0; best.size() > 1 && i < best.size(); ++i) {
    const double doubt = beliefs[i].deviation;
    const Belief next{-std::abs(beliefs[i].mean - beliefs[i == 0 ? 1 : 0].mean),
                      doubt * doubt / std::hypot(doubt, m_model.run_noise())};
    if (best[i] != m_incumbent && !m_pending.contains(best[i]) && (!choice || next.expected_excess(0) > choice->merit))
      choice = {best[i], next.expected_excess(0)};
  }
  return choice;
}

// Fresh settings, most promising first. Each round varies the best of the one before.
std::vector<KnobSearch::Prospect> KnobSearch::promising(const std::vector<Point>& best, const Tree& tree) {
  std::vector<Point> starts = best.empty() ? std::vector<Point>{m_incumbent} : best;
  std::vector<Prospect> prospects;
  std::set<Point> weighed;
  const bool is_small = m_space.size() <= k_small_space;
  for (int round = 0; round < (is_small ? 1 : 4) || (!is_small && prospects.empty() && round < 20); ++round) {
    std::vector<Point> points = is_small ? m_space.all(m_incumbent) : std::vector<Point>();
    for (size_t i = 0; !is_small && i < 64; ++i) {
      const bool roams = round > 3 || (round == 0 && i % 6 == 0);
      const Point& start = starts[i % 2 == 0 ? 0 : m_space.pick(starts.size())];
      points.push_back(
          m_model.mended(m_space.vary(start, roams ? m_space.knob_count() : 1 + m_space.pick(3), !roams), start));
    }
    std::erase_if(points, [&](const Point& point) { return !weighed.insert(point).second || !is_fresh(point, tree); });
    std::ranges::move(ranked(points, best), std::back_inserter(prospects));
    std::ranges::stable_sort(prospects, std::greater(), &Prospect::merit);
    for (size_t i = 0; i < std::min(starts.size(), prospects.size()); ++i) starts[i] = prospects[i].point;
  }
  return prospects;
}

// By expected improvement, times the chance of being usable. Until some setting meets the limits, by that chance alone.
std::vector<KnobSearch::Prospect> KnobSearch::ranked(const std::vector<Point>& points,
                                                     const std::vector<Point>& best) const {
  const std::vector<Belief> beliefs = m_model.objective().at(points);
  const Values viability = m_model.viability(points);
  const double level = best.empty() ? 0 : m_model.objective().at({best[0]})[0].mean;
  std::vector<Prospect> prospects;
  for (size_t i = 0; i < points.size(); ++i) {
    const Belief hope{beliefs[i].mean, k_distrust * beliefs[i].deviation};
    // Past a limit the objective often goes on rising, which must not outweigh having next to no chance.
    const double improvement = best.empty() ? 1 : viability[i] < k_hopeless ? 0 : hope.expected_excess(level);
    prospects.push_back({points[i], viability[i] * (improvement + 1e-6)});
  }
  std::ranges::stable_sort(prospects, std::greater(), &Prospect::merit);
  return prospects;
}

// Expected improvement never crosses a valley, where two changes pay only together. Some turns are for that.
std::optional<Point> KnobSearch::leap_from(const Point& from, size_t turn, const Tree& tree) {
  if (turn % k_choice_period == 1 && m_space.size() > k_small_space) {
    if (auto point = mix_choices(from, tree)) return point;
  }
  if (turn % k_valley_period != 0) return std::nullopt;
  return cover_pairs(from, turn / k_valley_period % 2 == 0 ? 2 : std::max<size_t>(3, m_space.knob_count() / 2), tree);
}

std::optional<Point> KnobSearch::cover_pairs(const Point& from, size_t knobs, const Tree& tree) {
  return most_novel([&] { return m_model.mended(m_space.vary(from, knobs, false), from); },
                    [&](const Point& point) { return m_space.new_pairs(point); }, tree);
}

// Two choices that have met only among poor numbers may still be the best there is, so they meet again among good ones.
std::optional<Point> KnobSearch::mix_choices(const Point& from, const Tree& tree) {
  return most_novel([&] { return m_model.mended(m_space.with_other_choices(from, 6), from); },
                    [&](const Point& point) { return m_space.rarity(point, from); }, tree);
}

std::optional<Point> KnobSearch::most_novel(const std::function<Point()>& draw,
                                            const std::function<double(const Point&)>& novelty,
                                            const Tree& tree) const {
  std::optional<Point> best;
  double most = 0;
  for (int attempt = 0; attempt < k_leaps_weighed; ++attempt) {
    const Point point = draw();
    const double chance = m_model.failures().chance_to_run(point);
    if (const double own = chance < k_hopeless ? 0 : novelty(point) * std::pow(chance, m_caution);
        own > most && is_fresh(point, tree)) {
      most = own;
      best = point;
    }
  }
  return best;
}

// Under noise, small steps cannot show how the optimum has moved since the earlier campaign. Large ones in every knob
// at once can, as the trend accounts for most of what they cost.
std::optional<Point> KnobSearch::shaken(const Point& from, const Tree& tree) {
  const Point top = climbed(from, tree);
  for (int attempt = 0; attempt < 20; ++attempt) {
    const Point point = m_space.shaken(top, 0.3);
    if (is_fresh(point, tree) && m_model.viability({point})[0] > 0.7) return point;
  }
  return std::nullopt;
}

}  // namespace arbor
