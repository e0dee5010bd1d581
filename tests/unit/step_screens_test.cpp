#include "propose/playbooks/step_screens.h"

#include <gmock/gmock.h>

namespace arbor {
namespace {

using testing::ElementsAre;

// Steps on a server that takes a minute to start, and whose runs differ by 3%.
class SlowServer : public testing::Test {
 protected:
  // Steps of one `group` are rivals.
  void add_screened(const std::string& group, const std::string& title, double speed_up) {
    const Action action{.title = title, .origin = Origin::playbook, .change = {.settings = {{group, {.id = title}}}}};
    steps.push_back({action});
    Node node{.id = static_cast<NodeId>(steps.size()), .parent = k_root, .action = action};
    node.action.depth = Depth::verified_screen;
    node.verdict = {.reason = Reason::screened, .metrics = {{"time", 1}}, .incumbent_metrics = {{"time", speed_up}}};
    screens.tell(node);
  }

  void keep_first(double speed_up) {
    screens.tell({.parent = k_root,
                  .action = steps.at(0).action,
                  .verdict = Verdict{.reason = Reason::better, .effect = Effect{.advantage = std::log(speed_up)}}});
    steps.erase(steps.begin());
  }

  Strings next() {
    Strings titles;
    for (const Proposal& step : screens.next(steps, {}, [](const Change&) { return true; }))
      titles.push_back(step.action.title);
    return titles;
  }

  Spec spec{.objective = {.metric = "time", .goal = Goal::min}};
  Baseline baseline{.spread = 0.03, .start_seconds = 60};
  StepScreens screens{spec, baseline};
  std::vector<Proposal> steps;
};

TEST_F(SlowServer, ARivalOfAKeptStepMustBeatThatStep) {
  add_screened("threads", "all", 1.4);
  add_screened("threads", "half", 1.2);
  add_screened("batch", "wide", 1.2);
  EXPECT_THAT(next(), ElementsAre("Together: all + wide"));
  keep_first(1.4);
  EXPECT_THAT(next(), ElementsAre("wide"));
}

TEST_F(SlowServer, ASlowerStepIsComparedOnlyWhileALimitIsBroken) {
  add_screened("threads", "all", 1.2);
  add_screened("batch", "narrow", 0.8);
  EXPECT_THAT(next(), ElementsAre("all"));
  baseline.broken_limits = {"p99_ttft_ms is too high"};
  EXPECT_THAT(next(), ElementsAre("all", "narrow"));
  keep_first(1.2);
  EXPECT_THAT(next(), ElementsAre());
}

}  // namespace
}  // namespace arbor
