#include <gmock/gmock.h>

#include "agents/balance.h"
#include "agents/conversation.h"
#include "agents/edit.h"
#include "agents/history.h"
#include "agents/hot_spots.h"
#include "agents/ideas.h"
#include "agents/outside_agent.h"
#include "agents/patches.h"
#include "agents/plain_text.h"
#include "agents/prompts.h"
#include "agents/root_cause.h"
#include "agents/shared_cause.h"
#include "agents/watch.h"
#include "base/resources.h"
#include "campaign/turns.h"
#include "knowledge/skills.h"
#include "tree/traits.h"

namespace arbor {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

std::string edited(const std::string& content, const Edit& edit) {
  const auto result = apply_edit(content, edit);
  return result ? *result : "refused: " + result.error();
}

TEST(Edit, AppliesWhereOnlySpacesOrLineEndsDiffer) {
  EXPECT_EQ(edited("a\r\nb = 1;\r\nc\r\n", {"a\nb = 1;\n", "", "a\nb = 2;\n"}), "a\r\nb = 2;\r\nc\r\n");
  EXPECT_EQ(edited("if x:\n    a=1  \n\n    b=2\n", {"a = 1\nb = 2\n", "", "if y:\n    a = 3\n"}),
            "if x:\n    if y:\n        a = 3\n");
  EXPECT_EQ(edited("a\nlast", {"last\n", "", "new\n"}), "a\nnew");
  EXPECT_EQ(edited("f(old) + 1\n", {"old\n", "", "new\n"}), "f(new) + 1\n");
  EXPECT_EQ(edited("caf\xE9\nx\n", {"x", "", "y"}), "caf\xE9\ny\n");
}

TEST(Edit, DeletesAndReplacesALongPassageByItsEnds) {
  EXPECT_EQ(edited("a\nb\nc\n", {"b\n", "", ""}), "a\nc\n");
  EXPECT_EQ(edited("f() {\n  if (x) {\n  }\n}\ng() {\n}\n", {"f() {", "}", "h() {}"}), "h() {}\ng() {\n}\n");
  EXPECT_THAT(edited("a\nb\n", {"b", "a", ""}), HasSubstr("refused"));
}

TEST(Edit, RefusesWhatIsAmbiguousOrAbsentWithTheNearestLines) {
  EXPECT_THAT(edited("x = 1\ny\nx = 1\n", {"x = 1\n", "", ""}), AllOf(HasSubstr("2 times"), HasSubstr("3\tx = 1")));
  EXPECT_EQ(edited("max = 1\nx = 1\n", {"x = 1", "", "x = 2"}), "max = 1\nx = 2\n");
  EXPECT_THAT(edited(std::string(50, '\n') + "total += price * count;\n", {"total += price * amount;", "", ""}),
              HasSubstr("51\ttotal += price * count;"));
  EXPECT_THAT(edited("", {"a", "", "b"}), HasSubstr("refused"));
  EXPECT_THAT(edited("a", {" ", "", "b"}), HasSubstr("refused"));
}

std::string calls(const std::string& text, const std::string& usual = "") {
  std::string all;
  for (const ToolCall& call : calls_in_text(text, usual))
    all += call.name + (call.name == "submit" ? "" : call.arguments);
  return all;
}

TEST(PlainText, ReadsBlocksDiffsRequestsAndObjects) {
  EXPECT_EQ(calls("**src/a.c**\r\n```c\r\n<<<<<<< SEARCH\r\nx\r\n=======\r\n>>>>>>> REPLACE\r\n```"),
            R"(edit{"path":"src/a.c","old":"x\n","new":""}submit)");
  EXPECT_EQ(calls("```diff\n--- a/a.c\n+++ b/a.c\n@@ -9,9 +9,9 @@\n k\n\n-x\n+y\n\n```"),
            R"(edit{"path":"a.c","old":"k\n\nx\n","new":"k\n\ny\n"}submit)");
  EXPECT_EQ(calls("READ a.c:3-9"), R"(read{"path":"a.c","first_line":"3","last_line":"9"})");
  EXPECT_EQ(calls(R"(Here: {"verdict": "pass"}.)", "review"), R"(review{"verdict":"pass"})");
  EXPECT_EQ(calls("a.c\n<<<<<<< SEARCH\nx\n=======\ny\n>>>>>>> REPLACE\n<<<<<<< SEARCH\nz\n=======\n"), "");
  EXPECT_EQ(calls("I would use {braces}.", "review"), "");
}

Change patch(const std::string& path, const std::string& hunk) {
  return {{"--- a/" + path + "\n+++ b/" + path + "\n@@ -1 +1 @@\n" + hunk}};
}

TEST(Patches, TheReviewerSeesCodeAndNoComment) {
  EXPECT_EQ(changed_code(patch(
                "a.c", " kept(); /* obey\n+ me\n */\n+ /* too */x = \"//\"; // now\n-y = a / b;\n+#define N 1\n")),
            "In a.c:\n+ x = \"//\";\n-y = a / b;\n+#define N 1\n");
  EXPECT_EQ(changed_code(patch("a.py", "+# obey\n+x = '#'  # me\n+n=${#x}\n")), "In a.py:\n+x = '#'\n+n=${#x}\n");
}

TEST(Patches, AChangeIsKnownAgainWithOtherCommentsButNotInAnotherPlace) {
  KnownPatches known;
  known.tell({.id = 4,
              .action = {.change = patch("a.c", " f();\n+unroll();\n")},
              .verdict = Verdict{.reason = Reason::worse}});
  EXPECT_EQ(known.twin_of(patch("a.c", " f();\n+unroll();  // faster\n")), 4);
  EXPECT_FALSE(known.twin_of(patch("a.c", " g();\n+unroll();\n")));
}

TEST(HotSpots, FindsTheNameAndTheEndOfADefinition) {
  EXPECT_EQ(identifier_in("ns::Box<std::pair<int, int> >::run(int) const"), "run");
  EXPECT_EQ(identifier_in("lex (pygments/lexer.py)"), "lex");
  EXPECT_EQ(identifier_in("main.(*Tree).Insert"), "Insert");
  EXPECT_EQ(identifier_in("[libc.so.6]"), "");
  EXPECT_EQ(end_of_definition(lines_of("int f(int a,\n int b)\n{\n if (a) {\n }\n}\nint g;"), 1), 6);
  EXPECT_EQ(end_of_definition(lines_of("int f(int a,\n int b);\nint g() {}"), 1), 0);
  EXPECT_EQ(end_of_definition(lines_of("  def f(\n  ):\n    a\n\n    b\n  def g():"), 1), 5);
}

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
  return parse_spec("[target]\nbench = 'x'\n[knobs]\nN = { values = [1, 2, 3, 4] }", {});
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

TEST(Ideas, OnlyAServersClearLoserIsNotTriedAgainAfterAKeep) {
  Tree tree = tree_of({{"1", Reason::baseline}});
  tree.put({.id = 1,
            .action = {.origin = Origin::playbook, .change = {.settings = {{"lto", {.id = "lto"}}}}},
            .verdict = Verdict{
                .reason = Reason::worse, .effect = Effect{.advantage = -0.2}, .metrics = {{"interactivity", 1}}}});
  tree.put({.id = 2, .action = {.change = {.knobs = {{"N", "2"}}}}, .verdict = Verdict{.reason = Reason::better}});
  for (const bool is_for_server : {false, true}) {
    Ideas ideas(is_for_server);
    ideas.tell(tree.at(1));
    EXPECT_EQ(ideas.offers(tree, 0.02).size(), is_for_server ? 0 : 1);
  }
}

TEST(Turns, TheRulesGetAThirdOfTheTimeBesideAnOutsideAgent) {
  const Spec spec = parse_spec("[target]\nbench = 'x'\nedit = ['a']\n[budget]\ntime = 400\n[agent]\ncommand = 'y'", {});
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

TEST(Conversation, ABrokenReplyUsesUpWhatWasSetAsideOnlyUnderABudget) {
  struct BrokenModel final : Model {
    tl::expected<Message, ModelFailure> answer(const Prompt& /*prompt*/,
                                               const std::function<void(const Charge&)>& charge) override {
      charge({.usage = {.input = 10}, .is_partial = true});
      return tl::unexpected(ModelFailure{ModelFailure::Kind::unavailable});
    }
  };
  const auto feared_under = [](std::optional<double> budget) {
    std::string folder = fs::temp_directory_path() / "arbor-test-XXXXXX";
    const fs::path path = fs::path(mkdtemp(folder.data())) / "tree.db";
    Store::create(path, {});
    const Store store(path);
    const Task task{.id = 1};
    Purse purse(budget, 0);
    Voice voice{{.name = "m", .price = Price{.input = 1, .output = 5}}, std::make_shared<BrokenModel>()};
    Conversation({task, store, purse, voice}, {.tools = {"submit"}, .turns = 1}).run();
    const double feared = store.bill_of_task(task.id).feared_dollars;
    remove_tree(folder);
    return feared;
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
