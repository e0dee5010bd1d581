// The real search loop and closing proof, on fakes.
#include <fmt/core.h>
#include <gmock/gmock.h>

#include "propose/knobs/knob_proposer.h"
#include "propose/retry/retry_proposer.h"
#include "support/fake_campaign.h"
#include "support/noise.h"

namespace arbor {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

// Proposes each of its patches once, the earlier ones as the more promising.
class PatchList final : public Proposer {
 public:
  explicit PatchList(Strings patches) : m_patches(std::move(patches)) {}

  std::vector<Proposal> propose(const Headroom& /*room*/) override {
    std::vector<Proposal> proposals;
    double gain = 1;
    for (const std::string& patch : m_patches) {
      const Action action{patch, "application", Origin::playbook, Depth::gate, {.patches = {patch}}};
      if (!m_tried.contains(action.change)) proposals.push_back({action, gain /= 2});
    }
    return proposals;
  }

  void tell(const Node& node) override { m_tried.tell(node); }

 private:
  Strings m_patches;
  TriedChanges m_tried;
};

// Each patch of a version multiplies its time by `factors` of it.
struct PatchedProgram : FakeCampaign {
  explicit PatchedProgram(const std::string& tables = "") : FakeCampaign(tables) {
    workload->program = [this](const FakeWorkload::Occasion& run) -> Attempt<Run> {
      if (const auto failure = fails(run.candidate)) return tl::unexpected(*failure);
      double seconds = noise();
      for (const auto& [patch, factor] : factors) seconds *= has_patch(run.candidate, patch) ? factor : 1;
      return timed(seconds);
    };
  }

  Stop try_patches(const Strings& patches) {
    const ProposerSetup setup = prepare();
    Proposers proposers;
    proposers.push_back(make_retry_proposer(setup));
    proposers.push_back(std::make_unique<PatchList>(patches));
    return search(std::move(proposers));
  }

  [[nodiscard]] Strings history() const {
    Strings lines;
    for (const Node& node : tree.nodes()) {
      if (node.parent) lines.push_back(fmt::format("{}: {}", node.action.title, name_of(node.verdict->reason)));
    }
    return lines;
  }

  std::map<std::string, double> factors{{"fast", 0.5}, {"faster", 0.8}, {"slow", 2}};
  std::function<std::optional<Failure>(const Candidate&)> fails = [](const Candidate&) { return std::nullopt; };
  Noise noise = [] { return 1.0; };
};

TEST(SearchLoop, KeepsEachWinnerOnTopOfTheBestAndEndsWhenNothingIsLeft) {
  PatchedProgram program;
  program.workload->checker = [](const Candidate& candidate, Seed) {
    return has_patch(candidate, "wrong") ? std::optional(Failure{Reason::check_failed}) : std::nullopt;
  };
  EXPECT_EQ(program.try_patches({"fast", "faster", "wrong", "slow"}).code, "exhausted");
  EXPECT_THAT(program.history(), ElementsAre("fast: better", "faster: better", "wrong: check_failed", "slow: worse"));
  EXPECT_EQ(program.campaign.best().tree, "original fast faster");
}

TEST(SearchLoop, TriesALoserAgainAfterAKeep) {
  PatchedProgram program;
  program.try_patches({"slow", "fast"});
  EXPECT_THAT(program.history(), ElementsAre("slow: worse", "fast: better", "slow, again after #2: worse"));
}

TEST(SearchLoop, AfterALargeGainItPlansWithTheShorterRuns) {
  PatchedProgram program("[budget]\ntime = 100");
  program.factors = {{"huge", 0.01}};
  Strings patches{"huge"};
  for (int i = 0; i < 30; ++i) patches.push_back(fmt::format("idle{}", i));
  EXPECT_EQ(program.try_patches(patches).code, "exhausted");
  EXPECT_LT(program.state.budget().run_seconds(), 0.05);
  EXPECT_TRUE(program.prove().proven);
}

TEST(SearchLoop, EachBudgetEndsItAndLeavesRoomForTheProof) {
  Strings patches{"fast"};
  while (patches.size() < 60) patches.push_back(fmt::format("idle{}", patches.size()));
  for (const auto& [limit, code] : {std::pair{"candidates = 3", "candidates"},
                                    {"stall = 4", "stall"},
                                    {"runs = 150", "runs"},
                                    {"time = 200", "time"}}) {
    PatchedProgram program(std::string("[budget]\n") + limit);
    program.noise = make_noise("spikes", 1);
    EXPECT_EQ(program.try_patches(patches).code, code);
    EXPECT_TRUE(program.prove().proven) << limit;
    EXPECT_GE(program.state.budget().left().runs, 0) << limit;
    EXPECT_GE(program.state.budget().left().seconds, 0) << limit;
  }
}

TEST(SearchLoop, StopsOnceTheTargetIsProven) {
  PatchedProgram program("target = '50%'");
  EXPECT_EQ(program.try_patches({"fast", "faster"}).code, "target");
  EXPECT_THAT(program.history(), ElementsAre("fast: better"));
}

TEST(SearchLoop, ObeysAnOrderToStopBeforeItTriesAnything) {
  PatchedProgram program;
  std::ignore = program.state.store().inbox().post({.order = Order{Order::Kind::stop}});
  EXPECT_EQ(program.try_patches({"fast"}).code, "stopped");
  EXPECT_THAT(program.history(), IsEmpty());
}

TEST(SearchLoop, AWinnerAgainstAnOlderBestIsMeasuredAgainBeforeItIsKept) {
  PatchedProgram program;
  program.executor.jobs = 3;
  program.fails = [](const Candidate& candidate) {
    return has_patch(candidate, "fast") && has_patch(candidate, "clashes")
               ? std::optional(Failure{Reason::bench_failed})
               : std::nullopt;
  };
  program.factors["clashes"] = 0.5;
  program.try_patches({"fast", "faster", "clashes"});
  EXPECT_THAT(program.history(), ElementsAre("fast: better", "faster: better", "clashes: bench_failed"));
  EXPECT_EQ(program.tree.at(2).parent, 1);
  EXPECT_EQ(program.campaign.best().tree, "original fast faster");
}

TEST(SearchLoop, AKeepThatBeginsToFailIsWithdrawnAndTheCandidateItVoidedIsTriedAgain) {
  PatchedProgram program;
  program.fails = [&](const Candidate& candidate) {
    const bool has_begun = program.tree.next_id() > 1 && candidate.tree == "original fast";
    return has_begun ? std::optional(Failure{Reason::bench_failed, "it crashed"}) : std::nullopt;
  };
  program.try_patches({"fast", "faster"});
  EXPECT_THAT(program.history(),
              ElementsAre("fast: better", "faster: voided", "Take out #1: fast: withdrawn", "faster: better"));
  EXPECT_EQ(program.campaign.best().tree, "original faster");
}

TEST(SearchLoop, NoProposalBreaksTheUsersConstraint) {
  FakeCampaign fake("[knobs]\nN = { values = [1, 2, 4, 8] }");
  fake.workload->program = [&](const FakeWorkload::Occasion& run) {
    return timed(1 / std::stod(fake.spec.all_knobs(run.candidate.knobs).at("N")));
  };
  Proposers proposers;
  proposers.push_back(make_knob_proposer(fake.prepare()));
  fake.campaign.constraints().constrain({.conditions = {{"N", ">=", "8"}}, .is_users = true});
  fake.search(std::move(proposers));
  EXPECT_EQ(fake.campaign.best().knobs.at("N"), "4");
  for (const Node& node : fake.tree.nodes()) EXPECT_NE(node.candidate.knobs, (KnobValues{{"N", "8"}}));
}

TEST(ClosingProof, MeasuresACleanBuildAgainstTheOriginalAndGivesEachKeepItsShare) {
  PatchedProgram program;
  program.try_patches({"fast", "faster"});
  bool was_clean = false;
  program.fails = [&](const Candidate& candidate) {
    was_clean = was_clean || candidate.from_clean;
    return std::nullopt;
  };
  const Proof& proof = program.prove();
  EXPECT_TRUE(proof.proven && was_clean);
  EXPECT_NEAR(proof.effect->value, 1.5, 1e-9);
  EXPECT_NEAR(proof.shares.at(0).effect->value, 1, 1e-9);
  EXPECT_NEAR(proof.shares.at(1).effect->value, 0.25, 1e-9);
  for (const Claim& claim : all_six(proof.claims)) EXPECT_EQ(claim.holds, true) << describe(claim);
}

TEST(ClosingProof, WithdrawsAKeepWhoseGainWasLuck) {
  for (const Strings& patches : {Strings{"faster"}, Strings{"faster", "fast"}}) {
    PatchedProgram program;
    program.try_patches(patches);
    program.factors["faster"] = 1;
    EXPECT_EQ(program.prove().proven, patches.size() == 2);
    EXPECT_FALSE(has_patch(program.campaign.best(), "faster"));
    EXPECT_THAT(program.tree.best().verdict->detail, HasSubstr("in the closing proof it gave +0.0%"));
  }
}

TEST(ClosingProof, TakesOutTheKeepThatDoesNotBuildFromClean) {
  PatchedProgram program;
  program.try_patches({"fast", "faster"});
  program.workload->builder = [](const Candidate& candidate) {
    return candidate.from_clean && has_patch(candidate, "fast")
               ? std::optional(Failure{Reason::build_failed, "no header"})
               : std::nullopt;
  };
  EXPECT_NEAR(program.prove().effect->value, 0.25, 1e-9);
  EXPECT_EQ(program.tree.best().verdict->detail, "built from clean, no header");
}

TEST(ClosingProof, TheSharesLeaveItRoomToTakeTwiceAsLongAsExpected) {
  PatchedProgram program;
  program.noise = make_noise("gaussian", 1);
  program.try_patches({"fast", "faster"});
  program.factors["faster"] = 0.98;  // at min_gain, so its share is never decided
  program.spec.budget.seconds = program.state.budget().spent().seconds + 150;
  program.workload->builder = [&](const Candidate& candidate) {
    program.clock.advance(candidate.from_clean ? 25 : 0);
    return std::nullopt;
  };
  EXPECT_TRUE(program.prove().proven);
}

TEST(ClosingProof, WithNoBudgetLeftProvesNothingAndSaysWhatItWouldTake) {
  PatchedProgram program;
  program.noise = make_noise("spikes", 1);
  program.try_patches({"fast"});
  program.spec.budget.seconds = program.state.budget().spent().seconds;
  const Proof& proof = program.prove();
  EXPECT_FALSE(proof.proven);
  EXPECT_THAT(proof.note, HasSubstr("The budget left no room for the closing proof. A proof would take about"));
  EXPECT_EQ(program.tree.keeps().size(), 1);
}

}  // namespace
}  // namespace arbor
