#include "store/tree.h"

#include <gmock/gmock.h>

#include "base/error.h"
#include "store/store.h"
#include "support/in_folder.h"

namespace arbor {
namespace {

// Each keep takes a knob over from each of the two before it. Were that history copied, it would have 1e20 entries.
TEST(Keeps, ALongHistoryOfTakeOversCanBeWithdrawnStepByStep) {
  constexpr NodeId k_last = 100;
  const auto knobs_of = [](const std::vector<Keep>& keeps) {
    Change all;
    for (const Keep& keep : keeps) all.add(keep.change);
    return all.knobs;
  };
  std::vector<Keep> keeps;
  std::vector<KnobValues> before;
  for (NodeId id = 1; id <= k_last; ++id) {
    before.push_back(knobs_of(keeps));
    const std::string value = std::to_string(id);
    const KnobValues knobs{{"ALWAYS", value}, {id % 2 == 0 ? "EVEN" : "ODD", value}};
    keeps = keeps_after(std::move(keeps), Node{.id = id, .action = {.change = {.knobs = knobs}}});
  }
  for (NodeId id = k_last; id >= 1; --id) {
    keeps = keeps_after(std::move(keeps), Withdrawal{.keep = id, .restores = true});
    ASSERT_EQ(knobs_of(keeps), before.at(static_cast<size_t>(id) - 1)) << id;
  }
}

TEST(Tree, ForgetsOnlyOldExpansionsThatLostAndReadsThemBack) {
  std::vector<Node> stored;
  int reads = 0;
  Tree tree([&](NodeId id) { return ++reads, stored.at(static_cast<size_t>(id)); });
  for (NodeId id = 0; id < 2000; ++id) {
    Node& node = stored.emplace_back(Node{.id = id, .action = {.title = std::to_string(id)}});
    if (id % 500 != 0) node.action.lineage = Lineage{};
    tree.put(node);
    node.verdict = Verdict{.reason = id == 7 ? Reason::better : Reason::screened};
    tree.put(node);
  }
  EXPECT_EQ(tree.nodes().size(), Tree::k_cached + 5);
  EXPECT_EQ(tree.best().id, 7);
  EXPECT_EQ(reads, 0);
  const Node* in_use = &tree.at(1);
  for (NodeId id = 0; id < tree.next_id(); ++id) {
    ASSERT_EQ(tree.at(id).action.title, std::to_string(id));
    ASSERT_EQ(&tree.at(1), in_use);
  }
  EXPECT_GT(reads, 1500);
}

TEST(Tree, EvictsOldPatchesThatLostButNotFailuresAndStillCountsThem) {
  Tree tree([](NodeId id) { return Node{.id = id}; });
  tree.put({.verdict = Verdict{.reason = Reason::baseline}});
  for (NodeId id = 1; id <= 1000; ++id) {
    tree.put({.id = id,
              .parent = k_root,
              .action = {.category = "kernel",
                         .origin = Origin::specialist,
                         .change = {{"patch"}},
                         .sources = {id - 1},
                         .target = "f"},
              .verdict = Verdict{.reason = id <= 10 ? Reason::build_failed : Reason::worse}});
  }
  EXPECT_EQ(tree.nodes().size(), 1 + 10 + Tree::k_cached);
  EXPECT_EQ(tree.counts().outcomes_by_category.at("kernel"), (std::array{0, 990, 10}));
  EXPECT_EQ(tree.counts().patches_by_target.at("f").count, 1000);
  EXPECT_EQ(tree.counts().patches_by_target.at("f").latest.front(), 993);
  EXPECT_TRUE(tree.was_taken_up(19, Origin::specialist));
  EXPECT_FALSE(tree.was_taken_up(19, Origin::retry));
}

TEST(Constraint, WithNoEvidenceItBindsNothing) {
  Constraint constraint{{{"N", ">=", "64"}}};
  EXPECT_FALSE(constraint.forbids({{"N", "128"}}));
  constraint.evidence = {3};
  EXPECT_TRUE(constraint.forbids({{"N", "128"}}));
  EXPECT_FALSE(constraint.forbids({{"N", "8"}}));
}

TEST_F(InFolder, StoreKeepsAPatchInAnyEncoding) {
  Store::create(folder / "tree.db", {});
  const Node node{.action = {.change = {.patches = {std::string("caf\xE9 \0 caf\xC3\xA9", 12)}}}};
  Store(folder / "tree.db").save(node);
  EXPECT_EQ(Store(folder / "tree.db").node(k_root)->action.change, node.action.change);
}

TEST_F(InFolder, StoreRefusesANewerFormat) {
  Store::create(folder / "tree.db", {});
  Database(folder / "tree.db", Database::IfMissing::fail).run("PRAGMA user_version = 99");
  EXPECT_THAT([&] { Store(folder / "tree.db"); }, testing::ThrowsMessage<Error>(testing::HasSubstr("newer Arbor")));
}

}  // namespace
}  // namespace arbor
