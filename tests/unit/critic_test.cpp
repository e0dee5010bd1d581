// The Critic's rules: what it may conclude from failures, and what it watches.
#include <gmock/gmock.h>

#include "campaign/monitors.h"
#include "propose/agent/balance.h"
#include "propose/retry/root_cause.h"
#include "propose/retry/shared_cause.h"
#include "store/traits.h"
#include "workload/registry.h"

namespace arbor {
namespace {

using testing::HasSubstr;

Tree tree_of(const std::vector<std::pair<std::string, Reason>>& nodes) {
  Tree tree;
  for (const auto& [value, reason] : nodes) {
    Verdict verdict{.reason = reason};
    if (outcome_of(reason) != Outcome::crashed) verdict.metrics = {{"time", 1}};
    tree.put({.id = tree.next_id(), .candidate = {.knobs = {{"N", value}}}, .verdict = verdict});
  }
  return tree;
}

Spec spec_with_a_knob() {
  return read_spec("[target]\nbench = 'x'\n[knobs]\nN = { values = [1, 2, 3, 4] }", {});
}

TEST(Balance, AConstraintNeedsFailuresUnderItAndNoCleanRun) {
  const Spec spec = spec_with_a_knob();
  const Tree tree = tree_of(
      {{"1", Reason::baseline}, {"2", Reason::bench_failed}, {"3", Reason::screened}, {"4", Reason::timed_out}});
  const auto holds = [&](const Condition& condition, const std::vector<NodeId>& evidence) {
    return founded({{condition}, "", evidence}, tree, spec).has_value();
  };
  EXPECT_TRUE(holds({"N", ">=", "4"}, {3}));
  EXPECT_FALSE(holds({"N", ">=", "4"}, {}));
  EXPECT_FALSE(holds({"N", ">=", "4"}, {1}));
  EXPECT_FALSE(holds({"N", ">=", "4"}, {9}));
  EXPECT_FALSE(holds({"N", ">=", "2"}, {1, 3}));
  EXPECT_FALSE(holds({"M", "=", "4"}, {3}));
}

TEST(Traits, AChangeAppliesIfItAltersSomethingAndIsStillAllowed) {
  const Spec spec = spec_with_a_knob();
  const Candidate from{.settings = {{"allocator", {.id = "a"}}}};
  EXPECT_EQ(traits_after({.settings = {{"allocator", {.id = "b"}}}}, from, spec),
            (Traits{{"N", "1"}, {"[allocator]", "b"}}));
  EXPECT_EQ(traits_after({.knobs = {{"N", "2"}}}, from, spec), (Traits{{"N", "2"}, {"[allocator]", "a"}}));
  EXPECT_TRUE(is_applicable({.knobs = {{"N", "2"}}}, from, spec));
  EXPECT_FALSE(is_applicable({.knobs = {{"N", "1"}}}, from, spec));
  EXPECT_FALSE(is_applicable({.knobs = {{"N", "5"}}}, from, spec));
}

TEST(RootCauses, AFailureIsStillTracedAfterManyVerifiedRuns) {
  const Spec spec = spec_with_a_knob();
  RootCauses causes(spec, {});
  NodeId id = k_root;
  for (; id < 1000; ++id)
    causes.tell({.id = id, .verdict = Verdict{.reason = Reason::no_gain, .metrics = {{"time", 1}}, .verified = true}},
                true);
  causes.tell({.id = id, .candidate = {.knobs = {{"N", "2"}}}, .verdict = Verdict{.reason = Reason::bench_failed}},
              true);
  ASSERT_EQ(causes.constraints().size(), 1);
  EXPECT_THAT(causes.constraints()[0].text(), HasSubstr("avoid N = 2"));
}

TEST(RootCauses, AShortLoadDoesNotShowThatAFailureUnderTheFullOneIsFlaky) {
  const Spec spec = spec_with_a_knob();
  RootCauses causes(spec, {});
  const Verdict clean{.reason = Reason::screened, .metrics = {{"time", 1}}, .verified = true};
  const Candidate wide{.settings = {{"batch", {.id = "wide"}}}};
  causes.tell({.id = k_root, .verdict = clean}, true);
  Node step{.id = 1, .candidate = wide, .verdict = clean};
  step.action = {.origin = Origin::playbook, .depth = Depth::verified_screen};
  causes.tell(step, true);
  causes.tell({.id = 2, .candidate = wide, .verdict = Verdict{.reason = Reason::out_of_memory}}, true);
  ASSERT_EQ(causes.constraints().size(), 1);
  EXPECT_THAT(causes.constraints()[0].text(), HasSubstr("wide"));
}

TEST(RootCauses, AConstraintOnTwoValuesIsTriedWithoutWhatItsOwnFailuresShare) {
  const Spec spec = read_spec(
      "[target]\nbench = 'x'\n[knobs]\nA = { values = [0, 1] }\nB = { values = [0, 1] }\nC = { values = [0, 1] }\n"
      "D = { values = [0, 1] }",
      {});
  Tree tree = tree_of({{"", Reason::baseline}});
  for (const KnobValues& knobs : {KnobValues{{"A", "1"}, {"B", "1"}, {"D", "1"}}, {{"A", "1"}, {"B", "1"}, {"C", "1"}}})
    tree.put({.id = tree.next_id(), .candidate = {.knobs = knobs}, .verdict = Verdict{.reason = Reason::bench_failed}});
  RootCauses causes(spec, {{{{"A", "=", "1"}, {"B", "=", "1"}}, "", {1, 2}}, {{{"D", "=", "1"}}, "", {1}}});
  causes.recall(tree, {});
  EXPECT_EQ(causes.probe(tree).value().action.change.knobs, (KnobValues{{"A", "1"}, {"B", "1"}}));
  tree.set_constraints({{.conditions = {{"B", "=", "1"}}, .is_users = true}});
  EXPECT_EQ(causes.probe(tree).value_or(Proposal{}).action.change.knobs.count("B"), 0);
}

TEST(RootCauses, AResumeRecallsWhateverAConstraintCites) {
  const Spec spec = spec_with_a_knob();
  Tree tree = tree_of({{"1", Reason::baseline}, {"2", Reason::check_failed}});
  tree.put({.id = 2,
            .action = {.lineage = Lineage{}},
            .candidate = {.knobs = {{"N", "3"}}},
            .verdict = Verdict{.reason = Reason::check_failed}});
  RootCauses causes(spec, {{{{"N", "=", "2"}}, "pardoned once", {1}}, {{{"N", "=", "3"}}, "of an expansion", {2}}});
  causes.recall(tree, {1});
  NodeId id = tree.next_id();
  // Only a run whose answers were looked at lifts them, as wrong answers are behind both.
  for (const bool verified : {false, true}) {
    for (const char* value : {"2", "3"})
      causes.tell({.id = id++,
                   .candidate = {.knobs = {{"N", value}}},
                   .verdict = Verdict{.reason = Reason::screened, .metrics = {{"time", 1}}, .verified = verified}},
                  true);
    EXPECT_EQ(causes.constraints().size(), verified ? 0 : 2);
  }
}

TEST(SharedCauses, ARetryIsKnownByItsChangeWhateverItIsCalled) {
  const Spec spec = spec_with_a_knob();
  Tree tree = tree_of({{"1", Reason::baseline}});
  SharedCauses causes(spec, tree);
  for (const char* patch : {"a", "b", "c"}) {
    tree.put({.id = tree.next_id(),
              .action = {.change = {.patches = {patch}}},
              .candidate = {.knobs = {{"N", "4"}}},
              .verdict = Verdict{.reason = Reason::bench_failed}});
    causes.tell(tree.nodes().back());
  }
  Action retry = causes.retry().value().action;
  retry.title = "Renamed";
  tree.put(
      {.id = tree.next_id(), .action = retry, .verdict = Verdict{.reason = Reason::no_gain, .metrics = {{"time", 1}}}});
  EXPECT_THAT(causes.tell(tree.nodes().back()).value().finding.text, HasSubstr("because of N=4"));
}

TEST(Watch, ADiskThatKeepsFillingIsEscalatedOnceAndThenStopsTheSearch) {
  DiskWatch leaking("/data");
  DiskWatch settling("/data");
  DiskWatch roomy("/data");
  std::vector<bool> alarms;
  for (int step = 0; step < 19; ++step) {
    if (const auto alarm = leaking.tell(1e9 - step * 5e7, 1000)) alarms.push_back(alarm->must_stop);
    EXPECT_FALSE(settling.tell(1e9 - std::min(step, 2) * 3e8, 1000));
    EXPECT_FALSE(roomy.tell(1e9 - step * 5e7 / 10, 100));
  }
  EXPECT_EQ(alarms, (std::vector{false, true}));
}

TEST(Watch, AnIncumbentThatDriftsIsEscalatedOnce) {
  const Objective objective;
  DriftWatch watch(objective);
  Strings alarms;
  for (const double seconds : {1.0, 1.1, 0.9, 3.0, 1.0, 1.2, 1.1, 2.0, 2.1, 2.2, 2.3}) {
    if (const auto alarm = watch.tell({.parent = 0, .verdict = Verdict{.incumbent_metrics = {{"time", seconds}}}}))
      alarms.push_back(alarm->text);
  }
  EXPECT_THAT(alarms, testing::ElementsAre(HasSubstr("from 1 to 2")));
}

}  // namespace
}  // namespace arbor
