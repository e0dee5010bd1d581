// What each part of the search is worth, in simulations. The arguments are the first seed and the number of stacks.
#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "campaign.h"
#include "writer.h"

namespace {

using namespace arbor;

constexpr std::array k_hours{4.0, 12.0};
constexpr std::array k_explorations{0.0, 0.1, 0.3, 1.0, 3.0};

struct Seeds {
  uint64_t first = 1;
  uint64_t count = 150;
};

double standard_error(const Values& values) {
  return deviation(values) / std::sqrt(static_cast<double>(values.size()));
}

struct Results {
  Values truly, as_reported;
};

Results results_of(const Variant& variant, bool has_lessons, double hours, const Seeds& seeds) {
  Results results;
  for (uint64_t seed = seeds.first; seed < seeds.first + seeds.count; ++seed) {
    SimulatedStack related(seed, ~seed / 2);
    SimulatedStack stack(seed, seed);
    const Candidate best = simulate(stack, variant, hours,
                                    has_lessons ? simulate(related, {}, k_hours.back()).trials : std::vector<Trial>())
                               .best;
    results.truly.push_back(stack.true_advantage(best));
    results.as_reported.push_back(stack.reported_advantage(best));
  }
  return results;
}

void ablate_the_heuristic_policy(double hours, const Seeds& seeds) {
  fmt::print("\nA simulated stack, {} hours\n{:<22}{:>10}{:>10}  against the full system\n", hours, "", "true gain",
             "reported");
  const Results full = results_of({}, false, hours, seeds);
  const auto print = [&](const std::string& name, const Results& results) {
    Values differences = results.truly;
    std::ranges::transform(differences, full.truly, differences.begin(), std::minus());
    fmt::print("{:<22}{:>+9.1f}%{:>+9.1f}%  {:+.1f}% ± {:.1f}\n", name, 100 * std::expm1(mean(results.truly)),
               100 * std::expm1(mean(results.as_reported)), 100 * std::expm1(mean(differences)),
               100 * standard_error(differences));
    std::fflush(stdout);
  };
  print("the full system", full);
  print("no tree", results_of({.has_tree = false}, false, hours, seeds));
  print("no specialists", results_of({.has_specialists = false}, false, hours, seeds));
  print("no Critic", results_of({.has_critic = false}, false, hours, seeds));
  print("greedy choice", results_of({.choice = Variant::Choice::greedy}, false, hours, seeds));
  print("random choice", results_of({.choice = Variant::Choice::random}, false, hours, seeds));
  print("with lessons", results_of({}, true, hours, seeds));
  for (const double exploration : k_explorations) {
    if (exploration != Variant().exploration)
      print(fmt::format("C = {}", exploration), results_of({.exploration = exploration}, false, hours, seeds));
  }
}

void ablate_the_tree_search(int expansions, const Seeds& seeds) {
  constexpr std::array<Temper, 4> k_tempers{{{"plain", 1, 0.1, 0.01, 0.5},
                                             {"repetitive", 2.5, 0, 0, 0},
                                             {"insightful", 0.5, 0.4, 0.02, 0.5},
                                             {"distracted", 0.5, 0, 0.07, 0.9}}};
  fmt::print("\nA simulated writer, {} expansions: the share of the best level\n{:<22}", expansions, "");
  for (const Temper& temper : k_tempers) fmt::print("{:>12}", temper.name);
  fmt::print("{:>12}{:>12}{:>12}\n", "no valleys", "valleys", "all");
  const auto print = [&](const std::string& name, const SearchSpec& settings) {
    fmt::print("{:<22}", name);
    Values overall(10 * seeds.count);
    std::array<Values, 2> by_valleys;
    for (const Temper& temper : k_tempers) {
      Values shares;
      for (size_t i = 0; i < overall.size(); ++i) {
        shares.push_back(search_with(temper, i % 2 == 1, settings, expansions, 10 * seeds.first + i));
        overall[i] += shares.back() / k_tempers.size();
        by_valleys.at(i % 2).push_back(shares.back());
      }
      fmt::print("{:>11.1f}%", 100 * mean(shares));
    }
    for (const Values& shares : by_valleys) fmt::print("{:>11.1f}%", 100 * mean(shares));
    fmt::print("{:>11.1f}% ± {:.1f}\n", 100 * mean(overall), 100 * standard_error(overall));
  };
  print("the defaults", {});
  print("inherit", {.memory = MemoryMode::inherit});
  print("compare", {.memory = MemoryMode::compare});
  print("combine", {.memory = MemoryMode::combine});
  print("clean slate", {.memory = MemoryMode::clean_slate});
  print("greedy", {.selection = Selection::greedy});
  print("evolutionary", {.selection = Selection::evolutionary});
  for (const double exploration : k_explorations) {
    if (exploration != SearchSpec().exploration)
      print(fmt::format("C = {}", exploration), {.exploration = exploration});
  }
}

}  // namespace

int main(int count, char** words) {
  const Seeds seeds =
      count == 3 ? Seeds{std::strtoull(words[1], nullptr, 10), std::strtoull(words[2], nullptr, 10)} : Seeds{};

  for (const int expansions : {30, 150}) ablate_the_tree_search(expansions, seeds);

  for (const double hours : k_hours) ablate_the_heuristic_policy(hours, seeds);
}
