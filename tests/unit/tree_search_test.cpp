#include <gmock/gmock.h>

#include <span>

#include "support/landscape.h"

namespace arbor {
namespace {

int64_t count_with(const Landscape& landscape, const std::function<bool(const Lineage&)>& is_it) {
  return std::ranges::count_if(landscape.asked, is_it);
}

TEST(TreeSearch, BeginsWithIndependentDrafts) {
  Landscape landscape({.memory = MemoryMode::combine, .drafts = 4});
  landscape.grow(5, [](const Lineage&, double parent) { return parent + 1; });
  for (const Lineage& lineage : std::span(landscape.asked).first(4)) {
    EXPECT_EQ(std::tuple(lineage.move, lineage.parent, lineage.memory),
              std::tuple(Move::draft, k_root, MemoryMode::clean_slate));
    EXPECT_TRUE(lineage.siblings.empty());
  }
  EXPECT_NE(landscape.asked[4].move, Move::draft);
}

TEST(TreeSearch, WidensANodeOnlyAsItsVisitsGrow) {
  Landscape landscape({.crossover = 0});
  landscape.grow(400, [](const Lineage&, double parent) { return parent - 1; });
  EXPECT_THAT(count_with(landscape, [](const Lineage& one) { return one.parent == k_root; }),
              testing::AllOf(testing::Ge(20), testing::Le(31)));
}

// One draft starts best and leads nowhere. Another starts behind, and each child of it gains.
double on_two_hills(const Lineage& lineage, double parent) {
  if (lineage.move == Move::draft) return lineage.number == 1 ? 1.5 : lineage.number == 2 ? 1 : -1;
  return parent == std::floor(parent) && parent >= 1 ? parent + 1 : parent - 0.01;
}

TEST(TreeSearch, ClimbsFromANodeThatIsNotTheBestWhereGreedyStays) {
  Landscape uct({.crossover = 0});
  Landscape greedy({.selection = Selection::greedy, .crossover = 0});
  Landscape evolutionary({.selection = Selection::evolutionary, .crossover = 0});
  for (Landscape* landscape : {&uct, &greedy, &evolutionary}) landscape->grow(80, on_two_hills);
  EXPECT_EQ(greedy.best, 1.5);
  EXPECT_GT(uct.best, 10);
  EXPECT_GT(evolutionary.best, 5);
}

TEST(TreeSearch, ChoosesAlikeWhateverTheScoresUnit) {
  const auto parents_at = [](double unit) {
    Landscape landscape({});
    landscape.grow(
        60, [&](const Lineage& lineage, double parent) { return parent + unit * (lineage.number * 7 % 11 - 7); });
    std::vector<NodeId> parents;
    for (const Lineage& lineage : landscape.asked) parents.push_back(lineage.parent);
    return parents;
  };
  EXPECT_EQ(parents_at(1.0 / 1024), parents_at(1024));
}

TEST(TreeSearch, SpreadsExpansionsThatAreUnderWayAtOnce) {
  Landscape landscape({.drafts = 6, .crossover = 0});
  landscape.grow(6, [](const Lineage& lineage, double) { return 1 + 0.01 * lineage.number; });
  std::set<NodeId> parents;
  for (int seat = 0; seat < 12; ++seat) parents.insert(landscape.search.ask().parent);
  EXPECT_GE(parents.size(), 3);
  EXPECT_EQ(landscape.search.under_way(), 12);
}

TEST(TreeSearch, RepairsABrokenNodeTwiceAtMostAndMutatesNone) {
  Landscape landscape({.drafts = 1});
  landscape.grow(30, [](const Lineage&, double) { return std::nullopt; });
  for (size_t i = 0; i < landscape.asked.size(); ++i) {
    EXPECT_EQ(landscape.asked[i].move == Move::repair, i % 3 != 0);
    EXPECT_EQ(landscape.asked[i].parent, i % 3 == 0 ? k_root : static_cast<NodeId>(i));
  }
}

TEST(TreeSearch, PrefersAKernelWithHeadroomToOneAtItsRoofline) {
  const SearchSpec spec{.drafts = 0, .crossover = 0};
  TreeSearch search(spec, k_root, {0}, 1);
  search.adopt(1, k_root, {1, 0});
  search.adopt(2, 1, {0.98, 0.6});
  search.adopt(3, k_root, {0.1, 0.9});
  EXPECT_EQ(search.ask().parent, 2);
}

TEST(TreeSearch, TheBanditFindsTheMemoryModeThatPays) {
  for (const MemoryMode best :
       {MemoryMode::inherit, MemoryMode::compare, MemoryMode::combine, MemoryMode::clean_slate}) {
    Landscape landscape({});
    std::mt19937_64 random(2);
    landscape.grow(300, [&](const Lineage& lineage, double parent) {
      return parent + (random() % 10 < (lineage.memory == best ? 5 : 1) ? 1 : -1);
    });
    EXPECT_GT(count_with(landscape, [&](const Lineage& one) { return one.memory == best; }), 200);
  }
}

TEST(TreeSearch, RecallsTheBestAndTheLatestOfManySiblings) {
  Landscape landscape({.memory = MemoryMode::compare, .drafts = 10});
  landscape.grow(10, [](const Lineage& lineage, double) { return -lineage.number; });
  EXPECT_THAT(landscape.search.ask(Move::mutation, k_root, {}).siblings, testing::ElementsAre(1, 2, 3, 8, 9, 10));
}

}  // namespace
}  // namespace arbor
