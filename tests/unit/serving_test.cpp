// What measures a server: its streams, the load and its metrics, the agreement of its answers, and its flags.
#include <fmt/format.h>
#include <gmock/gmock.h>

#include "support/in_folder.h"
#include "workload/program_flags.h"
#include "workload/server/agreement.h"
#include "workload/server/load.h"
#include "workload/server/questions.h"

namespace arbor {
namespace {

using testing::HasSubstr;

Completion read_stream(const std::string& bytes, size_t piece = SIZE_MAX, long status = 200) {
  CompletionReader reader({.tokens = 2, .wants_odds = true});
  for (size_t at = 0; at < bytes.size(); at += std::min(piece, bytes.size())) reader.take(bytes.substr(at, piece), 0);
  return reader.finish(status, "");
}

TEST(CompletionReader, ReadsAStreamHoweverItIsCut) {
  const std::string stream =
      ": ping\r\n\r\ndata:{\"choices\":[{\"text\":\"caf\xC3\xA9\"}]}\r\n\r\n"
      "data: {\"choices\":[{\"text\":\" au\",\"finish_reason\":\"length\"}],\"usage\":null}\n\n"
      "data: {\"choices\":[],\"usage\":{\"prompt_tokens\":7,\"completion_tokens\":2}}\n\ndata: [DONE]";
  for (size_t piece = 1; piece <= stream.size(); ++piece) {
    const Completion answer = read_stream(stream, piece);
    EXPECT_EQ(std::tuple(answer.error, answer.text, answer.input_tokens, answer.output_tokens, answer.chunks.size()),
              std::tuple("", "caf\xC3\xA9 au", 7, 2, 2));
  }
}

TEST(CompletionReader, CreditsNoMoreThanWasAskedForAndSeesErrorsInsideA200) {
  EXPECT_EQ(read_stream(R"(data: {"choices":[{"text":"a"}],"usage":{"completion_tokens":999}})").output_tokens, 2);
  EXPECT_EQ(read_stream(R"(data: {"choices":[{"text":"a"}]})").error, "the stream broke off");
  EXPECT_EQ(read_stream(R"(data: {"error":{"message":"full"}})").error, "full");
  EXPECT_EQ(read_stream(R"({"object":"error","message":"too long"})", 5, 400).error, "HTTP 400: too long");
  EXPECT_THAT(read_stream("data: {\"choices\":[{\"te\n").error, HasSubstr("not JSON"));
  EXPECT_EQ(read_stream("<html>").error, "the reply held no tokens");
}

TEST(ServingMetrics, FollowVllmsDefinitions) {
  // The second gets its five tokens in three chunks, as under speculation.
  const Completions answers{
      {.chunks = {{1, 0.1}, {2, 0.2}, {3, 0.3}}, .input_tokens = 10, .output_tokens = 3, .sent = 0, .ended = 0.3},
      {.chunks = {{1, 1.3}, {2, 1.5}, {3, 2.1}}, .input_tokens = 10, .output_tokens = 5, .sent = 1, .ended = 4}};
  const Metrics metrics = serving_metrics(answers, {.goodput = {{"ttft", 200}}}, 2, {"p50_e2el_ms", "std_ttft_ms"});
  for (const auto& [name, value] : Metrics{{"output_throughput", 2},
                                           {"output_throughput_per_gpu", 1},
                                           {"total_token_throughput", 7},
                                           {"request_goodput", 0.25},
                                           {"mean_ttft_ms", 200},
                                           {"p99_ttft_ms", 298},
                                           {"std_ttft_ms", 100},
                                           {"mean_tpot_ms", 150},
                                           {"mean_itl_ms", 250},
                                           {"median_itl_ms", 150},
                                           {"p50_e2el_ms", 700}})
    EXPECT_NEAR(metrics.at(name), value, 1e-9) << name;
}

TEST(Questions, AreFreshForEachSeedAndArriveAsAPoissonProcess) {
  const LoadSpec load{.requests = 4000, .input_tokens = 12, .rate = 50};
  const QuestionMaker maker(load);
  const Questions questions = maker.make(load, 1);
  EXPECT_EQ(split(questions[0].prompt, " ").size(), 12);
  EXPECT_EQ(questions[9].prompt, maker.make(load, 1)[9].prompt);
  EXPECT_NE(questions[9].prompt, maker.make(load, 2)[9].prompt);
  EXPECT_NEAR(questions.back().due, 80, 1e-9);
  double long_gaps = 0;
  for (size_t i = 1; i < questions.size(); ++i) long_gaps += questions[i].due - questions[i - 1].due > 0.02 ? 1 : 0;
  EXPECT_NEAR(long_gaps / 4000, std::exp(-1), 0.03);
}

TEST_F(InFolder, ADatasetIsReadAgainOnceItHasChanged) {
  const LoadSpec load{.requests = 1, .dataset = folder / "prompts.jsonl"};
  for (const char* prompt : {"one", "two", "two", "one"}) {
    write_file(load.dataset, fmt::format(R"({{"prompt": "{}"}})", prompt));
    EXPECT_THAT(QuestionMaker(load).make(load, 1).at(0).prompt, testing::EndsWith(prompt));
  }
}

Completion saying(const Strings& tokens) {
  Completion answer;
  for (const std::string& token : tokens) answer.chunks.push_back({answer.text.append(token).size()});
  return answer;
}

TEST(Agreement, CountsUpToTheFirstDifferenceAndScoresItByItsOdds) {
  const Completion reference{.tokens = {{" a"}, {" cat", {{" car", 0.5}, {" cats", 0.25}}}, {" sat"}, {" down"}}};
  const auto score = [&](const Strings& tokens) {
    Agreement agreement;
    agreement.add(reference, saying(tokens));
    return std::pair(agreement.tokens(), agreement.accuracy());
  };
  EXPECT_EQ(score({" a", " cat", " sat", " down"}), std::pair(4.0, 1.0));
  EXPECT_EQ(score({" a cat", " sat down"}), std::pair(4.0, 1.0));
  EXPECT_EQ(score({" a", " car", " sat", " down"}), std::pair(2.0, 0.75));
  EXPECT_EQ(score({" a", " cats", " sat"}), std::pair(2.0, 0.625));
  EXPECT_EQ(score({" a", " dog", " sat"}), std::pair(2.0, 0.5));
  EXPECT_EQ(score({" a", " cat", " sat"}), std::pair(4.0, 0.75));
}

TEST(Agreement, LongRightAnswersDoNotHideOnesThatAreWrongFromTheStart) {
  const Strings right(200, " a");
  Agreement agreement;
  for (int i = 0; i < 8; ++i) agreement.add(saying(right), saying(i % 2 == 0 ? right : Strings(200, " b")));
  EXPECT_GT(agreement.accuracy(), 0.99);
  EXPECT_EQ(agreement.damage_at_a_place(0.01), "4 of 8 answers go wrong at token 1");
}

TEST(Container, GetsTheHostsNumbersOfGpusOnlyIfItSeesThemAll) {
  const auto options = [](const std::string& given) {
    return container_arguments({.workload = {.command = "docker run " + given}}, {});
  };
  for (const char* given : {"--gpus all", "--device=/dev/kfd --device /dev/dri", "-e NVIDIA_VISIBLE_DEVICES=all"})
    EXPECT_TRUE(contains(options(given), "CUDA_VISIBLE_DEVICES")) << given;
  for (const char* given : {"--gpus device=3", R"(--gpus '"device=1,2"')", "--gpus=2", "--gpus $ARBOR_GPUS",
                            "-e NVIDIA_VISIBLE_DEVICES=3", "--device /dev/dri/renderD129"})
    EXPECT_EQ(options(given), "-e ARBOR_SEED -e ARBOR_FAULT") << given;
}

TEST(ProgramFlags, KnowsOnlyWhatHelpListsAsAnOption) {
  const ProgramFlags flags(R"(usage: serve [--host HOST]
  --tensor-parallel-size N, -tp N
                        --removed is now this
  --prefix-caching, --no-prefix-caching
-t,    --threads N      like --ancient
  --graph-max-bs-decode N)",
                           "A='x --threads 9' \"$BIN/my serve\" -tp=2 --no-prefix-caching \\\n -t \"$T\" $ARBOR_ARGS");
  EXPECT_EQ(flags.spell({"--new|--threads", "-1", "--host"}), (Strings{"--threads", "-1", "--host"}));
  for (const char* absent : {"--removed", "--ancient", "--graph-max-bs"})
    EXPECT_EQ(flags.spell({absent}), std::nullopt);
  EXPECT_TRUE(flags.has_all({"--tensor-parallel-size", "2", "--no-prefix-caching"}));
  EXPECT_FALSE(flags.has_all({"--tensor-parallel-size", "4"}));
  EXPECT_FALSE(flags.has_all({"--prefix-caching"}));
  EXPECT_EQ(flags.given("--threads"), "\"$T\"");
  EXPECT_EQ(flags.program(), "\"$BIN/my serve\"");
  EXPECT_EQ(ProgramFlags("Segmentation fault", "").spell({"--a|--b"}), Strings{"--a"});
}

TEST(ProgramFlags, AStepsJsonIsLaidOverTheUsersAndNeverReplacesIt) {
  const Strings step{"--config", R"({"pass":{"a":true}})"};
  const auto merged = [&](const std::string& command) { return ProgramFlags("", command).merged(step); };
  EXPECT_EQ(merged("serve"), step);
  const Strings both{"--config", R"({"mode":3,"pass":{"a":true,"b":1}})"};
  EXPECT_EQ(merged(R"(serve --config '{"mode": 3, "pass": {"b": 1}}')"), both);
  EXPECT_EQ(merged(R"(serve --config="{\"mode\": 3, \"pass\": {\"b\": 1}}")"), both);
  EXPECT_EQ(merged("serve --config \"$MINE\""), std::nullopt);
  EXPECT_TRUE(ProgramFlags("", R"(serve --config '{"pass": {"b": 1, "a": true}, "mode": 3}')").has_all(both));
}

}  // namespace
}  // namespace arbor
