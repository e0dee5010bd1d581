#include <gmock/gmock.h>

#include "propose/knobs/knob_proposer.h"
#include "propose/knobs/knob_search.h"
#include "propose/retry/retry_proposer.h"
#include "support/fake_campaign.h"
#include "support/noise.h"

namespace arbor {
namespace {

using testing::HasSubstr;

// The knob search and the Critic's diagnoses on a function of the knobs, with an evaluation that knows the truth.
class KnobLandscape {
  FakeCampaign m_fake;

 public:
  using Function = std::function<Attempt<double>(const std::map<std::string, double>&)>;

  KnobLandscape(const std::string& knobs, Function function, uint64_t seed = 1, double noise = 0)
      : m_fake("metric = 'score'\ngoal = 'max'\n[knobs]\n" + knobs),
        m_function(std::move(function)),
        m_noise([noise, source = make_noise("gaussian", seed)] { return std::pow(source(), noise / 0.12); }) {
    m_baseline = {.metrics = {{"score", *score_of({})}}, .run_seconds = 1, .spread = noise * 1.414};
    const ProposerSetup setup{
        m_spec, m_fake.state, m_fake.executor, m_fake.sources, m_fake.campaign.constraints(), m_fake.scorer, seed};
    for (const auto make : {make_retry_proposer, make_knob_proposer, make_diagnosis_proposer})
      m_proposers.push_back(make(setup));
    record({.action = {.origin = Origin::baseline},
            .verdict = Verdict{.metrics = m_baseline.metrics, .plain_runs = 6, .verified = true}});
  }

  // Returns the true score of the best version. `lent` more runs are there for a comparison that has begun.
  double search(double runs, bool is_counted = false, double lent = 0) {
    while (runs > 0) {
      std::vector<Proposal> proposals;
      for (const auto& proposer : m_proposers)
        std::ranges::move(proposer->propose({.runs = runs + lent, .is_counted = is_counted, .screens = runs}),
                          std::back_inserter(proposals));
      if (proposals.empty()) break;
      const Proposal choice = m_fake.scorer.rank(proposals, 0).front();
      Node node{tree.next_id(), tree.best().id, {}, choice.action, tree.best().candidate, choice.score};
      for (const auto& [name, value] : node.action.change.knobs) node.candidate.knobs[name] = value;
      node.verdict = judge(node);
      runs -= node.ended(Outcome::kept) ? 24 : node.verdict->effect ? 8 : 1;
      record(node);
    }
    return best_score();
  }

  [[nodiscard]] auto count(Outcome outcome) const {
    return std::ranges::count_if(tree.nodes(), [&](const Node& node) { return node.ended(outcome); });
  }

  const Tree& tree = m_fake.tree;

 private:
  [[nodiscard]] Attempt<double> score_of(const KnobValues& knobs) const {
    std::map<std::string, double> numbers;
    for (const auto& [name, value] : m_spec.all_knobs(knobs)) numbers[name] = std::stod(value);
    return m_function(numbers);
  }

  [[nodiscard]] double best_score() const {
    for (;;) {
      if (const auto score = score_of(tree.best().candidate.knobs)) return *score;
    }
  }

  Verdict judge(const Node& node) {
    auto score = score_of(node.candidate.knobs);
    for (int run = 1; score && run < (node.action.depth == Depth::gate ? 12 : 1); ++run)
      score = score_of(node.candidate.knobs);
    const bool looks_at_answers = node.action.depth != Depth::screen;
    if (!score && (looks_at_answers || !is_incorrect(score.error().reason))) return verdict_of(score.error());
    Verdict verdict{.reason = Reason::screened,
                    .metrics = {{"score", score.value_or(1000) * m_noise()}},
                    .plain_runs = 1,
                    .verified = looks_at_answers};
    if (node.action.depth != Depth::gate) return verdict;
    const double advantage = std::log(*score / best_score());
    verdict.reason = advantage > 0.02 ? Reason::better : Reason::no_gain;
    verdict.effect = Effect{.advantage = advantage, .spread = m_baseline.spread, .pairs = 11};
    return verdict;
  }

  void record(Node node) {
    m_fake.campaign.constraints().enter(node, {});
    m_fake.scorer.tell(node);
    for (const auto& proposer : m_proposers) proposer->tell(node);
  }

  const Spec& m_spec = m_fake.spec;
  Baseline& m_baseline = m_fake.state.baseline();
  Function m_function;
  Noise m_noise;
  Proposers m_proposers;
};

std::string knobs_among(const std::string& names, const std::string& values) {
  std::string text;
  for (const char name : names) text += std::string(1, name) + " = { values = " + values + " }\n";
  return text;
}

TEST(KnobSearch, FindsTheOptimumOfASmallSpaceAndThenStops) {
  KnobLandscape landscape(knobs_among("AB", "[1, 2, 3, 4]"),
                          [](auto knobs) { return 100 - std::pow(knobs["A"] - 3, 2) * 5 + knobs["B"] * 5; });
  EXPECT_EQ(landscape.search(10000), 120);
  EXPECT_LE(landscape.tree.nodes().size(), 18);
}

TEST(KnobSearch, ClimbsEightNoisyKnobsInFewRuns) {
  Values reached;
  for (int seed = 0; seed < 5; ++seed) {
    KnobLandscape landscape(
        knobs_among("ABCDEF", "[0, 1, 2, 3, 4]") + "G = { range = [1, 512], log = true }\nH = { range = [0.0, 1.0] }",
        [](auto knobs) {
          return 100 * std::exp(-0.03 * std::pow(knobs["A"] - 3, 2) - 0.02 * std::pow(knobs["B"] - knobs["C"] - 2, 2) +
                                0.05 * (knobs["D"] - 4) - 0.03 * std::pow(std::log(knobs["G"] / 60), 2) -
                                0.4 * std::pow(knobs["H"] - 0.7, 2));
        },
        seed, 0.05);
    reached.push_back(landscape.search(250));
  }
  EXPECT_GT(mean(reached), 94);
}

TEST(KnobSearch, WithFewRunsGoesToTheGateOnceAndBeforeTheyEnd) {
  for (const double lent : {0, 60}) {
    KnobLandscape landscape(
        "A = { range = [0.0, 1.0] }\nB = { range = [0.0, 1.0] }",
        [](auto knobs) { return 100 + 50 * knobs["A"] + 50 * knobs["B"]; }, 1, 0.05);
    EXPECT_GT(landscape.search(120, true, lent), 190);
    EXPECT_EQ(landscape.tree.keeps().size(), 1);
    EXPECT_EQ(landscape.count(Outcome::kept), 2);  // with the root
    EXPECT_GT(landscape.tree.best().id, 80);
  }
}

TEST(KnobSearch, LeavesItsOnlyComparisonRoomForASpike) {
  KnobLandscape landscape(
      "A = { range = [0.0, 1.0] }\nB = { range = [0.0, 1.0] }",
      [](auto knobs) { return 100 + 50 * knobs["A"] + 50 * knobs["B"]; }, 1, 0.03);
  landscape.search(280, true);
  ASSERT_EQ(landscape.tree.keeps().size(), 1);
  const auto pairs_left = (280 - landscape.tree.best().id) / 2;
  EXPECT_THAT(pairs_left, testing::AllOf(testing::Ge(19), testing::Le(24)));
}

TEST(KnobSearch, FallsBackOnASettingThatHasRunWhenItsGuessesCannotBeUsed) {
  Values wasted;
  for (int seed = 0; seed < 5; ++seed) {
    std::set<std::map<std::string, double>> usable;
    int runs = 0;
    KnobLandscape landscape(
        "A = { range = [0.0, 1.0] }\nB = { range = [0.0, 1.0] }",
        [&](auto knobs) -> Attempt<double> {
          if (++runs <= 80) usable.insert(knobs);
          if (!usable.contains(knobs)) return tl::unexpected(Failure{Reason::limit_broken});
          return 200 - 200 * std::pow(knobs["A"] - 0.6, 2) - 200 * std::pow(knobs["B"] - 0.4, 2);
        },
        seed, 0.05);
    EXPECT_GT(landscape.search(120, true), 190) << seed;
    const auto is_wasted_gate = [](const Node& node) {
      return node.action.depth == Depth::gate && node.ended(Reason::limit_broken);
    };
    wasted.push_back(static_cast<double>(std::ranges::count_if(landscape.tree.nodes(), is_wasted_gate)));
  }
  EXPECT_EQ(std::ranges::max(wasted), 2);
}

TEST(KnobSpace, MixesChoicesAloneAndUntilTheyHaveMetOften) {
  const Spec spec = read_spec(
      "[target]\nbench = 'x'\n[knobs]\nN = { range = [1, 99] }\n" + knobs_among("AB", "['x', 'y', 'z', 'w']"), {});
  KnobSpace space(spec.knobs, 1);
  const Point start = *space.point_of({}, 0);
  std::set<KnobValues> mixes;
  for (int draw = 0; draw < 200; ++draw) mixes.insert(space.values_at(space.with_other_choices(start, 6)));
  EXPECT_EQ(mixes.size(), 16);
  for (const KnobValues& mix : mixes) EXPECT_EQ(mix.at("N"), space.values_at(start).at("N"));

  const Point met = *space.point_of({{"A", "y"}, {"B", "z"}}, 0);
  space.note_pairs(met);
  EXPECT_GT(space.rarity(met, start), 0);
  EXPECT_GT(space.rarity(*space.point_of({{"A", "y"}, {"B", "w"}}, 0), start), space.rarity(met, start));
  for (int run = 0; run < 30; ++run) space.note_pairs(met);
  EXPECT_EQ(space.rarity(met, start), 0);
}

TEST(KnobSearch, SwapsOneOfSeveralAlternativesForAnotherInFewRuns) {
  const std::string switches = "A = { values = [0, 1], default = 1 }\n" + knobs_among("BCDE", "[0, 1]");
  for (int seed = 0; seed < 5; ++seed) {
    KnobLandscape landscape(
        switches + knobs_among("FG", "[1, 2, 3, 4]"),
        [](auto knobs) -> Attempt<double> {
          if (knobs["A"] + knobs["B"] + knobs["C"] + knobs["D"] + knobs["E"] != 1)
            return tl::unexpected(Failure{Reason::bench_failed, "choose one codec"});
          return 100 + 100 * knobs["D"] + 5 * knobs["F"];
        },
        seed, 0.02);
    EXPECT_GT(landscape.search(70, true), 200);
    EXPECT_LT(landscape.count(Outcome::crashed), 20);
  }
}

TEST(FailureModel, BlamesWhatTheFailuresShareAndNoCleanRunHas) {
  const KnobSpace space(fake_spec("[knobs]\n" + knobs_among("ABC", "[1, 2, 3, 4, 5]")).knobs, 1);
  FailureModel model(space, 1);
  model.fit({.passed = {{0, 0, 0}, {0.5, 1, 0.25}, {0.25, 0.5, 1}, {0.5, 0.25, 0.5}},
             .failed = {{0.75, 0, 1}, {1, 1, 0}, {0.75, 0.5, 0.25}, {1, 0.25, 0.75}}});
  EXPECT_LT(model.chance_to_run({0.75, 0.75, 0.5}), 0.1);
  EXPECT_GT(model.chance_to_run({0.25, 0.75, 0.5}), 0.8);
  EXPECT_EQ(model.mended({1, 0.75, 0.5}, {0, 0, 0})[0], 0);
}

TEST(Cushion, KeepsTheOrderOfAllValuesAndTheScaleOfTheBetterHalf) {
  std::vector<Observation> seen{{{}, -900}, {{}, -8}, {{}, 0}, {{}, 0.1}, {{}, 0.5}};
  Cushion(seen).apply_to(seen);
  EXPECT_TRUE(std::ranges::is_sorted(seen, {}, &Observation::value));
  EXPECT_GT(seen[0].value, -5);
  EXPECT_EQ(seen[3].value, 0.1);
}

TEST(KnobSearch, CrossesAValleyWhereTwoLossesMakeAGain) {
  int crossed = 0;
  for (int seed = 0; seed < 10; ++seed) {
    KnobLandscape landscape(
        knobs_among("ABCDEF", "[0, 1, 2, 3]"),
        [](auto knobs) {
          return (knobs["A"] == 2 && knobs["B"] == 3 ? 160 : 100 - 4 * knobs["A"] - 4 * knobs["B"]) + 3 * knobs["C"] -
                 knobs["D"];
        },
        seed, 0.02);
    crossed += landscape.search(200) >= 150 ? 1 : 0;
  }
  EXPECT_GE(crossed, 9);
}

TEST(RootCauses, RunningOutOfMemoryBindsLaterCandidates) {
  for (int seed = 0; seed < 10; ++seed) {
    KnobLandscape landscape(
        knobs_among("AB", "[1, 2, 3]") + "N = { values = [8, 16, 32, 64, 128] }",
        [](auto knobs) -> Attempt<double> {
          if (knobs["N"] >= 64) return tl::unexpected(Failure{Reason::out_of_memory});
          return knobs["N"] + 5 * knobs["A"] + 5 * knobs["B"];
        },
        seed);
    EXPECT_EQ(landscape.search(1000), 62);
    EXPECT_LE(landscape.count(Outcome::crashed), 3);
    ASSERT_EQ(landscape.tree.constraints().size(), 1);
    EXPECT_THAT(landscape.tree.constraints()[0].text(), HasSubstr("N >= 64"));
    for (const NodeId node : landscape.tree.constraints()[0].evidence)
      EXPECT_TRUE(landscape.tree.at(node).ended(Outcome::crashed));
  }
}

TEST(RootCauses, ACrashOfTwoValuesTogetherForbidsNeitherAlone) {
  for (int seed = 0; seed < 10; ++seed) {
    KnobLandscape landscape(
        knobs_among("AB", "[0, 1]") + knobs_among("CD", "[0, 1, 2]"),
        [](auto knobs) -> Attempt<double> {
          if (knobs["A"] == 1 && knobs["B"] == 0) return tl::unexpected(Failure{Reason::bench_failed});
          return 100 + 50 * knobs["A"] - 5 * knobs["B"] + 5 * knobs["C"];
        },
        seed);
    EXPECT_EQ(landscape.search(1000), 155) << seed;
    EXPECT_LE(landscape.count(Outcome::crashed), 5) << seed;
  }
}

TEST(RootCauses, AFastSettingWithWrongAnswersIsFoundOutAndLeftBehind) {
  for (int seed = 0; seed < 10; ++seed) {
    KnobLandscape landscape(
        knobs_among("S", "[0, 1]") + knobs_among("AB", "[0, 1, 2, 3]"),
        [](auto knobs) -> Attempt<double> {
          if (knobs["S"] == 1) return tl::unexpected(Failure{Reason::check_failed});
          return 100 + 10 * knobs["A"] + 10 * knobs["B"];
        },
        seed);
    EXPECT_EQ(landscape.search(300), 160);
    EXPECT_THAT(landscape.tree.constraints().at(0).text(), HasSubstr("avoid S = 1: check failed"));
  }
}

TEST(RootCauses, OneBadValueDoesNotForbidAllOfARangeBeyondIt) {
  for (int seed = 0; seed < 10; ++seed) {
    KnobLandscape landscape(
        "N = { range = [1, 40] }",
        [](auto knobs) -> Attempt<double> {
          if (knobs["N"] > 1 && knobs["N"] < 30) return tl::unexpected(Failure{Reason::bench_failed});
          return knobs["N"];
        },
        seed);
    EXPECT_EQ(landscape.search(300), 40) << seed;
  }
}

// Ten knobs, of which the first four matter. A's best value is 3, and the best score with A = 2 is 158.7.
KnobLandscape::Function failing_at_times(const std::function<double(std::map<std::string, double>&)>& rate) {
  return [rate, random = std::make_shared<std::mt19937_64>(1)](auto knobs) -> Attempt<double> {
    if (static_cast<double>((*random)() % 1000) < 1000 * rate(knobs))
      return tl::unexpected(Failure{Reason::bench_failed});
    return 100 * (1 + 0.1 * knobs["A"]) * (1 + 0.05 * knobs["B"]) * (1 + 0.05 * knobs["C"]) * (1 - 0.05 * knobs["D"]);
  };
}

TEST(RootCauses, AValueThatFailsNowAndThenIsBlamedAndTheBestOfTheRestIsKept) {
  for (const double rate : {0.25, 0.6}) {
    KnobLandscape landscape(knobs_among("ABCDEFGHIJ", "[0, 1, 2, 3]"),
                            failing_at_times([=](auto& knobs) { return knobs["A"] == 3 ? rate : 0; }), 1, 0.03);
    EXPECT_GT(landscape.search(200, true, 15), 150);
    ASSERT_EQ(landscape.tree.constraints().size(), 1);
    EXPECT_THAT(landscape.tree.constraints()[0].text(),
                testing::ContainsRegex("avoid A = 3: [0-9]+ of [0-9]+ runs failed"));
  }
}

TEST(RootCauses, NoValueIsBlamedWhereAllFailNowAndThen) {
  KnobLandscape landscape(knobs_among("ABCDEFGHIJ", "[0, 1, 2, 3]"),
                          failing_at_times([](auto& /*knobs*/) { return 0.03; }), 1, 0.03);
  EXPECT_GT(landscape.search(200, true, 15), 165);
  EXPECT_GE(landscape.count(Outcome::crashed), 3);
}

TEST(Scorer, FollowsTheFormula) {
  Scorer scorer(0.5);
  const Score promised{.gain = 0.1, .cost = 10};
  for (int i = 0; i < 3; ++i)
    scorer.tell({.action = {.category = "risky"},
                 .score = promised,
                 .verdict = verdict_of({Reason::build_failed}),
                 .seconds = 10});
  const std::vector<Proposal> offers{{{.category = "risky"}, 0.2, 10}, {{.category = "fresh"}, 0.1, 10}};
  const Proposal choice = scorer.rank(offers, 0.5).front();
  EXPECT_EQ(choice.action.category, "fresh");
  EXPECT_DOUBLE_EQ(choice.score->total, 0.5 * 0.9 * 0.9 * 1.5 + 0.5 * std::sqrt(std::log(3)));
  const Score risky = *scorer.rank({offers[0]}, 7).front().score;
  EXPECT_DOUBLE_EQ(risky.total, (1 - 0.5 / 8) * (1 - 3.5 / 8) * 2 + 0.5 * std::sqrt(std::log(3) / 4));
}

}  // namespace
}  // namespace arbor
