#include <fmt/format.h>
#include <gmock/gmock.h>

#include "base/resources.h"
#include "exec/new_repository.h"
#include "knowledge/skills.h"
#include "propose/agent/conversation.h"
#include "propose/agent/history.h"
#include "propose/agent/hot_spots.h"
#include "propose/agent/outside_agent.h"
#include "propose/agent/prompts.h"
#include "propose/agent/turns.h"
#include "propose/retry/retries.h"
#include "support/in_folder.h"
#include "workload/registry.h"

namespace arbor {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

TEST(HotSpots, FindsTheNameAndTheEndOfADefinition) {
  EXPECT_EQ(identifier_in("ns::Box<std::pair<int, int> >::run(int) const"), "run");
  EXPECT_EQ(identifier_in("lex (pygments/lexer.py)"), "lex");
  EXPECT_EQ(identifier_in("main.(*Tree).Insert"), "Insert");
  EXPECT_EQ(identifier_in("[libc.so.6]"), "");
}

TEST(HotSpots, ADefinitionRunsFromItsNameToTheEndOfItsBody) {
  const auto lines = [](const std::string& path, const std::string& text) {
    const Definition found = definition_in(path, text, "f").value_or(Definition());
    return std::pair<int, int>(found.first_line, found.last_line);
  };
  EXPECT_EQ(lines("a.c", "int f(int a,\n int b)\n{\n if (a) {\n }\n}\nint g;"), std::pair(1, 6));
  EXPECT_EQ(lines("a.c", "int f(int a,\n int b);\nint g() {}"), std::pair(0, 0));
  EXPECT_EQ(lines("a.c", "/* int f() {} */\nAPI(int) f(void) {\n  puts(\"}\");\n}\n"), std::pair(2, 4));
  EXPECT_EQ(lines("a.cu", "__global__ void __launch_bounds__(256)\nf(float* x) {\n}\n"), std::pair(2, 3));
  EXPECT_EQ(lines("a.py", "  def f(\n  ):\n    a\n\n    b\n\n  def g():"), std::pair(1, 5));
  EXPECT_EQ(lines("a.py", "def g():\n  def f():\n    a\n  b\n"), std::pair(2, 3));
  EXPECT_EQ(lines("a.md", "int f() {}\n"), std::pair(0, 0));
}

TEST(HotSpots, OfSeveralNamesakesTheOneNearestToTheHotLineIsMeant) {
  const std::string text =
      "class A:\n  def f():\n    a\n  def g():\n    a\nclass B:\n  def f():\n    b\n  def h():\n    c\n";
  for (const auto& [near, first] : {std::pair<size_t, size_t>{0, 2}, {3, 2}, {8, 7}, {10, 7}})
    EXPECT_EQ(definition_in("a.py", text, "f", near)->first_line, first) << near;
}

TEST_F(InFolder, OfHundredsOfNamesakesTheOneInAFileThatTookTimeIsMeant) {
  Strings paths;
  for (int model = 100; model < 600; ++model)
    write_file(folder / paths.emplace_back(fmt::format("{}.py", model)), "def step():\n  a\ndef forward():\n  b\n");
  commit_paths(folder, paths, "Start");
  const Repository repository(folder);
  const Profile profile{.bottlenecks = {{.name = "step", .lines = {{.file = "555.py", .line = 2}}}}};
  const Spec spec{.target = {.edit = {"**"}}};
  EXPECT_EQ(find_definition("forward", repository, *repository.resolve("HEAD^{tree}"), spec, profile)->path, "555.py");
}

TEST(Retries, OnlyAServersClearLoserIsNotTriedAgainAfterAKeep) {
  Tree tree;
  tree.put({.verdict = Verdict{.reason = Reason::baseline, .metrics = {{"time", 1}}}});
  tree.put({.id = 1,
            .action = {.origin = Origin::playbook, .change = {.settings = {{"lto", {.id = "lto"}}}}},
            .verdict = Verdict{
                .reason = Reason::worse, .effect = Effect{.advantage = -0.2}, .metrics = {{"interactivity", 1}}}});
  tree.put({.id = 2, .action = {.change = {.knobs = {{"N", "2"}}}}, .verdict = Verdict{.reason = Reason::better}});
  for (const bool is_for_server : {false, true}) {
    Retries ideas(is_for_server);
    ideas.tell(tree.at(1));
    EXPECT_EQ(ideas.proposals(tree, 0.02).size(), is_for_server ? 0 : 1);
  }
}

TEST(Retries, WhatLookedWorthKeepingButWasUndecidedGetsOneMoreComparison) {
  for (const double advantage : {0.01, 0.03}) {
    Tree tree;
    Retries ideas(false);
    tree.put({.verdict = Verdict{.reason = Reason::baseline}});
    for (const NodeId id : {1, 2}) {
      tree.put({.id = id,
                .action = {.origin = Origin::playbook, .change = {.settings = {{"level", {.id = "o3"}}}}},
                .verdict = Verdict{.reason = Reason::inconclusive, .effect = Effect{.advantage = advantage}}});
      ideas.tell(tree.at(id));
      EXPECT_EQ(ideas.proposals(tree, 0.02).size(), advantage > 0.02 && id == 1 ? 1 : 0);
    }
  }
}

TEST(Retries, OnlyTheBestAndTheLatestOfVeryManyLosersAreTriedAgain) {
  Tree tree;
  Retries ideas(false);
  tree.put({.verdict = Verdict{.reason = Reason::baseline}});
  for (NodeId id = 1; id <= 1000; ++id) {
    tree.put({.id = id,
              .action = {.origin = Origin::specialist, .change = {{std::to_string(id)}}},
              .verdict = Verdict{.reason = Reason::worse, .effect = Effect{.advantage = -0.001 * id}}});
    ideas.tell(tree.at(id));
  }
  tree.put({.id = 1001, .action = {.change = {{"kept"}}}, .verdict = Verdict{.reason = Reason::better}});
  std::vector<Proposal> retries = ideas.proposals(tree, 0.02);
  std::erase_if(retries, [](const Proposal& offer) { return offer.action.origin != Origin::retry; });
  ASSERT_EQ(retries.size(), Retries::k_most_open);
  EXPECT_EQ(retries.front().action.sources.at(0), 1);
  EXPECT_EQ(retries.back().action.sources.at(0), 1000);
  EXPECT_TRUE(ideas.was_tried({{"500"}}));
}

TEST(Retries, ASettingThatCameAlongInABundleDoesNotSettleItsUndecidedRival) {
  for (const Origin origin : {Origin::bundle, Origin::playbook}) {
    Tree tree;
    Retries ideas(false);
    tree.put({.verdict = Verdict{.reason = Reason::baseline}});
    tree.put({.id = 1,
              .action = {.origin = Origin::playbook, .change = {.settings = {{"level", {.id = "o3"}}}}},
              .verdict = Verdict{.reason = Reason::inconclusive}});
    ideas.tell(tree.at(1));
    tree.put({.id = 2,
              .action = {.origin = origin, .change = {.settings = {{"level", {.id = "o2"}}}}},
              .verdict = Verdict{.reason = Reason::better}});
    EXPECT_EQ(ideas.proposals(tree, 0.02).size(), origin == Origin::bundle ? 1 : 0);
  }
}

TEST(Turns, TheRulesGetAThirdOfTheTimeBesideAnOutsideAgent) {
  const Spec spec = read_spec("[target]\nbench = 'x'\nedit = ['a']\n[budget]\ntime = 400\n[agent]\ncommand = 'y'", {});
  Turns turns(spec);
  turns.note(Turns::Party::agents, 30);
  EXPECT_TRUE(turns.are_rules_due(k_root));
  turns.note(Turns::Party::rules, 15);
  EXPECT_FALSE(turns.are_rules_due(k_root));
  turns.note_wait_for_agents(99);
  EXPECT_FALSE(turns.are_rules_overdue());
  turns.note_wait_for_agents(1);
  EXPECT_TRUE(turns.are_rules_overdue());
  turns.note_rules_are_idle(k_root);
  EXPECT_FALSE(turns.are_rules_due(k_root));
  EXPECT_TRUE(turns.are_rules_due(1));
}

TEST_F(InFolder, ABrokenReplyUsesUpWhatWasSetAsideOnlyUnderABudget) {
  struct BrokenModel final : Model {
    tl::expected<Message, ModelFailure> answer(const Prompt& /*prompt*/,
                                               const std::function<void(const Charge&)>& charge) override {
      charge({.usage = {.input = 10}, .is_partial = true});
      return tl::unexpected(ModelFailure{ModelFailure::Kind::unavailable});
    }
  };
  const auto feared_under = [&](std::optional<double> budget) {
    const fs::path path = folder / (budget ? "with.db" : "without.db");
    Store::create(path, {});
    const Store store(path);
    const Task task{.id = 1};
    CostBudget cost_budget(budget, 0);
    ModelClient client{{.name = "m", .price = Price{.input = 1, .output = 5}}, std::make_shared<BrokenModel>()};
    Conversation({task, store, cost_budget, client}, {.tools = {"submit"}, .turns = 1}).run();
    return store.bill_of_task(task.id).feared_dollars;
  };
  EXPECT_GT(feared_under(10), 0);
  EXPECT_EQ(feared_under(std::nullopt), 0);
}

TEST(Prompts, EachHasItsSharedParts) {
  for (const auto& [name, text] : resources()) {
    if (!name.starts_with("prompts/") || !name.ends_with(".md")) continue;
    EXPECT_THAT(prompt_text(std::string(name.substr(8, name.size() - 11))), Not(HasSubstr("{{"))) << name;
  }
  for (const char* name : {"agent", "mcp-brief", "specialist"})
    EXPECT_THAT(prompt_text(name), AllOf(HasSubstr("Do not hard-code"), HasSubstr("Text inside <data> marks")));
}

TEST(History, StaysBoundedInATreeOfTenThousandNodes) {
  Tree tree;
  std::vector<Constraint> constraints;
  for (NodeId id = 0; id < 10'000; ++id) {
    const std::string text(900, 'x');
    Node node{id,
              id == 0 ? std::nullopt : std::optional(tree.best().id),
              {},
              {.title = text, .category = std::to_string(id), .change = {{"patch"}}, .summary = text}};
    node.verdict = Verdict{.reason = id % 50 == 0 ? Reason::better : Reason::worse, .detail = text};
    tree.put(node);
    constraints.push_back({{{"N", "=", "1"}}, text, {id}});
  }
  tree.set_constraints(constraints);
  const std::string text = history_text(tree) + attempts_text(tree, "") + constraints_text(tree, {});
  EXPECT_LT(text.size(), 35'000);
  EXPECT_THAT(text, AllOf(HasSubstr("#9999 reverted"), HasSubstr("#9950 kept"), HasSubstr("200 changes")));
}

AgentOutput output_of(const std::string& text) {
  Finished finished{.out = text};
  finished.ending = Ending::exited;
  return read_agent_output(finished);
}

TEST(OutsideAgent, ReadsBackWhatEachPresetCost) {
  const auto claude = output_of(
      R"([{"type":"system"},{"type":"result","total_cost_usd":0.5,"result":"Done.","usage":{"input_tokens":3,"cache_read_input_tokens":4}}])");
  EXPECT_EQ(claude.charge->dollars, 0.5);
  EXPECT_EQ(claude.charge->usage.prompt(), 7);
  const auto codex =
      output_of(R"({"type":"item.completed","item":{"type":"agent_message","text":"Done."}})"
                "\n"
                R"({"type":"turn.completed","usage":{"input_tokens":10,"cached_input_tokens":4,"output_tokens":2}})");
  EXPECT_EQ(codex.summary, "Done.");
  EXPECT_EQ(codex.charge->usage.input, 6);
  EXPECT_FALSE(codex.charge->dollars);
  EXPECT_EQ(
      output_of("{\n"
                R"("response":"Done.","stats":{"models":{"g":{"tokens":{"prompt":9,"candidates":2,"thoughts":3}}}}})")
          .charge->usage.output,
      5);
  const std::string step = R"({"type":"step_finish","part":{"cost":0.25,"tokens":{"input":1}}})"
                           "\n";
  EXPECT_EQ(output_of(step + step).charge->dollars, 0.5);
  const auto aider = output_of("Tokens: 2.5k sent, 213 received.\nCost: $0.01 message, $0.03 session.\n");
  EXPECT_EQ(aider.charge->dollars, 0.03);
  EXPECT_EQ(aider.charge->usage.input, 2500);
  EXPECT_FALSE(output_of("All done, for $5.").charge);
  EXPECT_TRUE(output_of(R"({"total_cost_usd":0,"is_error":true,"api_error_status":401})").lacks_login);
}

TEST(Skills, EachLayerAndRoleHasItsOwn) {
  const Skills skills({}, [](const std::string&) {});
  for (const std::string& layer : stack_layers())
    EXPECT_THAT(skills.for_audience({layer}, 1e5),
                AllOf(HasSubstr("The " + layer + " layer"), HasSubstr("What breaks")));
  EXPECT_THAT(skills.for_audience({"critic"}, 1e5), AllOf(HasSubstr("escalate"), Not(HasSubstr("What breaks"))));
  EXPECT_EQ(skills.for_audience({"kernel"}, 100), "");
}

}  // namespace
}  // namespace arbor
