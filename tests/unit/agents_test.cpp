#include <gmock/gmock.h>

#include "agents/balance.h"
#include "agents/edit.h"
#include "agents/history.h"
#include "agents/hot_spots.h"
#include "agents/outside_agent.h"
#include "agents/patches.h"
#include "agents/plain_text.h"
#include "agents/watch.h"
#include "knowledge/skills.h"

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

TEST(Balance, AConstraintNeedsFailuresUnderItAndNoCleanRun) {
  const Spec spec = parse_spec("[target]\nbench = 'x'\n[knobs]\nN = { values = [1, 2, 3, 4] }", {});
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
