// The limits of docs/security.md. Nothing is timed: without its limit, an input here overflows the stack, or takes
// hours or terabytes.

#include <gmock/gmock.h>

#include "knowledge/knowledge_base.h"
#include "knowledge/playbook.h"
#include "knowledge/skills.h"
#include "llm/dialect.h"
#include "llm/recording.h"
#include "parsers/targets.h"
#include "profile/readers.h"
#include "propose/agent/patches.h"
#include "setup/import/import_folder.h"
#include "setup/import/import_settings.h"
#include "setup/init/proposal.h"
#include "support/survey.h"
#include "workload/formats/metrics.h"
#include "workload/registry.h"
#include "workload/server/completion.h"
#include "workload/server/questions.h"

namespace arbor {
namespace {

using parsers::gzipped;
using parsers::scratch_file;
using testing::AllOf;
using testing::Contains;
using testing::HasSubstr;

std::string times(size_t count, const std::string& piece) {
  std::string text;
  while (count-- > 0) text += piece;
  return text;
}

// `pattern` for each number from 1 to `count`, with that number for {0} and the one before for {1}.
std::string numbered(int count, const std::string& pattern) {
  std::string text;
  for (int i = 1; i <= count; ++i) text += fmt::format(fmt::runtime(pattern), i, i - 1);
  return text;
}

// The message of the usage Error that `step` throws; empty if it throws none.
std::string refusal_of(const std::function<void()>& step) try {
  step();
  return "";
} catch (const Error& error) {
  EXPECT_EQ(error.fault(), Fault::usage);
  return error.what();
}

fs::path sparse_file(const std::string& name, size_t size) {
  fs::path path = scratch_file(name, "");
  fs::resize_file(path, size);
  return path;
}

TEST(InputLimits, AFileIsRefusedByItsSize) {
  const auto over = [](const char* limit) {
    return HasSubstr(fmt::format("larger than the limit of {}. Check", limit));
  };
  EXPECT_THAT(refusal_of([] { load_playbooks(sparse_file("books/a.toml", 1'000'001).parent_path()); }), over("1.0 MB"));
  EXPECT_THAT(refusal_of([] { read_task_text(sparse_file("a.yaml", 4'000'001)); }), over("4.0 MB"));
  EXPECT_THAT(refusal_of([] { Skills({sparse_file("manuals/a.md", 20'000'001).parent_path()}, {}); }), over("20.0 MB"));
  EXPECT_THAT(refusal_of([] { RecordedModel(sparse_file("replies", 200'000'001)); }), over("200.0 MB"));
  EXPECT_THAT(refusal_of([] { QuestionMaker({.dataset = sparse_file("prompts", 256'000'001)}); }), over("256.0 MB"));
  EXPECT_THAT(refusal_of([] { list_task_folder(sparse_file("task/data", 256'000'001).parent_path(), {}); }),
              HasSubstr("limit of 256.0 MB or 10000 files"));
  EXPECT_THAT(refusal_of([] { read_user_file("/dev/zero", 1'000'000); }), over("1.0 MB"));
}

TEST(InputLimits, AManualInUtf16IsRefusedByName) {
  const fs::path manual = scratch_file("wide/a.md", std::string("\xFF\xFEh\0i\0", 6));
  EXPECT_THAT(refusal_of([&] { Skills({manual.parent_path()}, {}); }), AllOf(HasSubstr("a.md"), HasSubstr("as UTF-8")));
}

std::string toml_refusal(const std::string& rest) {
  return refusal_of([&] { read_spec("[target]\nbench = 'x'\n" + rest, {}); });
}

TEST(InputLimits, TomlNestsNoDeeperThan64LevelsInAnyWay) {
  for (const size_t levels : {65, 9'000, 200'000}) {
    const std::string key = times(levels, "a.") + "a";
    for (const std::string& deep : {key + " = 1", "[" + key + "]", "x = { " + key + " = 1 }", "'='." + key + " = 1"})
      EXPECT_THAT(toml_refusal(deep),
                  HasSubstr(levels > 10'000 ? "10000 dots" : "toml:3: this is nested over 64 levels"));
  }
  for (const std::string& deep : {times(65, "[") + times(65, "]"), times(30, "{ a.b.c = ") + "1" + times(30, "}")})
    EXPECT_THAT(toml_refusal("x = " + deep), AllOf(HasSubstr("arbor.toml:3:"), HasSubstr("over 64 levels")));
  EXPECT_THAT(toml_refusal("x = " + times(200'000, "[")), AllOf(HasSubstr("arbor.toml:3:"), HasSubstr("nested")));
}

TEST(InputLimits, TomlTextsAndCommentsAreNoNesting) {
  const std::string marks = times(3000, ".[{");
  EXPECT_EQ(toml_refusal(fmt::format("check = '{0}' # it's {0}\nbuild = \"\"\"\n\\\"\"\"{0}\"\"\"\n"
                                     "[knobs.A]\nvalues = [{1}]",
                                     marks, numbered(100, "{0}.5, "))),
            "");
}

std::string yaml_refusal(const std::string& text) {
  return refusal_of([&] { TaskSettings().read_yaml(scratch_file("limits.yaml", text)); });
}

TEST(InputLimits, YamlIsMeasuredWithItsAliasesWrittenOut) {
  EXPECT_THAT(yaml_refusal("a0: &a0 [x]\n" + numbered(40, "a{0}: &a{0} [*a{1}, *a{1}]\n")), HasSubstr("20000 values"));
  EXPECT_THAT(yaml_refusal("a: &a " + times(100'000, "x") + "\nb: [" + times(100, "*a, ") + "]"), HasSubstr("4.0 MB"));
  EXPECT_THAT(yaml_refusal("a: &a {<<: *a}"), HasSubstr("holds itself"));
  EXPECT_THAT(yaml_refusal("a: " + times(65, "[") + times(65, "]")), HasSubstr("over 64 levels"));
  EXPECT_EQ(yaml_refusal("a: &a " + times(60, "[") + times(60, "]") + "\nb: *a"), "");
}

TEST(InputLimits, JsonNestsNoDeeperThan64Levels) {
  const auto nested = [](size_t depth) { return times(depth, "{\"a\":") + "1" + times(depth, "}"); };
  EXPECT_TRUE(parse_json(nested(64)).is_object());
  EXPECT_TRUE(parse_json(nested(65)).is_null());
  EXPECT_TRUE(parse_json("[\"\\\"" + times(100, "[") + "\"]").is_array());
  EXPECT_TRUE(read_metrics(nested(64), {"a"}, {}));
  const std::string request = R"({"prompt": "p", "max_tokens": )" + nested(100'000) + "}";
  EXPECT_THAT(refusal_of([&] { QuestionMaker({.dataset = scratch_file("deep", request)}); }), HasSubstr("max_tokens"));
  EXPECT_THAT(refusal_of([&] { std::ignore = KnowledgeBase(":memory:").import(nested(100'000), "a.json"); }),
              HasSubstr("nothing was imported"));
  EXPECT_THAT(read_profile("[" + nested(100'000) + "]").error(), HasSubstr("no timed event"));

  CompletionReader reader({.tokens = 1});
  EXPECT_FALSE(reader.take("data: " + nested(100'000) + "\n", 0));
}

TEST(InputLimits, AModelsObjectHasAtMostTenThousandKeys) {
  EXPECT_EQ(parse_json("[" + times(11'000, "{\"a\":{\"b\":1}},") + "1]").size(), 11'001);
  EXPECT_TRUE(parse_json("{" + numbered(10'000, "\"{0}\":1,") + "\"a\":1}").is_null());
}

TEST(InputLimits, AGzipBombIsNotUnpackedToItsEnd) {
  // NOLINTNEXTLINE(bugprone-string-constructor): it is meant to be large
  const std::string bomb = times(1000, gzipped(std::string(10'000'000, 'a')));
  EXPECT_THAT(read_metrics(bomb, {"a"}, {}).error().detail, HasSubstr("over 256 MB"));
  EXPECT_THAT(read_profile(gzipped("[{\"name\": \"") + bomb).error(), HasSubstr("an event of over 64 MB"));
  EXPECT_TRUE(read_metrics(times(300'000, gzipped("")) + gzipped("a: 1"), {"a"}, {}));
}

TEST(InputLimits, AServerCannotGoOnForEver) {
  CompletionReader reader({.tokens = 1});
  EXPECT_FALSE(reader.take(times(17, std::string(1'000'000, ' ')), 0));
  EXPECT_THAT(reader.finish(200, "").error, HasSubstr("far past its length"));
}

TEST(InputLimits, ManyPiecesAreEachReadOnce) {
  EXPECT_TRUE(read_metrics(times(30'000, "{\"a\":1}") + std::string(2'000'000, ' '), {"a"}, {}));
  EXPECT_TRUE(
      read_metrics("{\"a\":1,\"" + times(500'000, "k") + "\":{" + times(20'000, "\"b\":1,") + "\"b\":1}}", {"a"}, {}));
  EXPECT_EQ(events_in("data: [\n" + times(100'000, "data: {},\n") + "data: 1]\n\n").at(0).size(), 100'001);
  EXPECT_EQ(code_in("a.c", times(100'000, "/**/") + "x"), "x\n");

  CompletionReader reader({.tokens = 1, .wants_odds = true});
  reader.take(R"({"choices": [{"text": "a", "logprobs": {"tokens": [)" + times(300'000, "\"\",") + "\"a\"]}}]}", 0);
  EXPECT_EQ(reader.finish(200, "").tokens.size(), 300'001);
}

TEST(InputLimits, AGlobDoesNotBacktrackForEver) {
  EXPECT_FALSE(glob_matches(times(100, "**/") + "b", times(100, "a/")));
  EXPECT_FALSE(glob_matches(times(100, "*a") + "b", times(250, "a")));
}

ConfigProposal proposal_for(Files files) {
  files["a.c"] = "";
  return propose_config(survey_of(files), {});
}

TEST(InputLimits, AComposeFilePastTheLimitsIsLeftOutWithANote) {
  const ConfigProposal proposal = proposal_for({{"compose.yml", "a: &a {command: vllm serve " + times(50'000, "x ") +
                                                                    "}\nservices:\n" + numbered(99, " s{0}: *a\n")}});
  EXPECT_FALSE(proposal.server);
  EXPECT_THAT(proposal.notes, Contains(AllOf(HasSubstr("compose.yml"), HasSubstr("4.0 MB"))));
}

}  // namespace
}  // namespace arbor
