#include "workload/load.h"

#include <gmock/gmock.h>

#include "base/error.h"
#include "exec/gpus.h"
#include "spec/spec.h"
#include "workload/agreement.h"
#include "workload/server_flags.h"

namespace arbor {
namespace {

using testing::ElementsAre;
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

TEST(ServerFlags, KnowsOnlyWhatHelpListsAsAnOption) {
  const ServerFlags flags(R"(usage: serve [--host HOST]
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
  EXPECT_EQ(ServerFlags("Segmentation fault", "").spell({"--a|--b"}), Strings{"--a"});
}

TEST(Gpus, AreReadFromBothVendorsTools) {
  const auto nvidia =
      read_nvidia_smi("0, GPU-1, 81559, 4, 9.0, NVIDIA H100 80GB HBM3\n1, GPU-2, [N/A], [N/A], 12.1, GB10\n");
  ASSERT_EQ(nvidia.size(), 2);
  EXPECT_EQ(std::tuple(nvidia[0].memory, nvidia[0].architecture, nvidia[1].memory),
            std::tuple(81559.0 * 1048576, "sm_90", 0));
  EXPECT_TRUE(read_nvidia_smi("NVIDIA-SMI has failed, as, it, could, not, communicate").empty());
  const auto amd =
      read_amd_smi(R"({"gpu_data":[{"gpu":1,"asic":{"market_name":"MI300X","target_graphics_version":"gfx942"}}]})",
                   R"([{"gpu":1,"mem_usage":{"total_vram":{"value":2,"unit":"MB"},"used_vram":"1 MB"}}])");
  ASSERT_EQ(amd.size(), 1);
  EXPECT_EQ(std::tuple(amd[0].index, amd[0].architecture, amd[0].memory, amd[0].used),
            std::tuple(1, "gfx942", 2097152, 1048576));
}

Spec parse_served(const std::string& rest) {
  return parse_spec("[serve]\ncommand = 'x'\n" + rest,
                    {.root = "/repo", .home = "/home/u", .engines = {{"llama.cpp", {.caches = {"~/.c"}}}}});
}

TEST(ServingSpec, HasTheContractsDefaults) {
  const Spec spec = parse_served("engine = 'Llama-CPP'\n[load]\nsweep = [16, 1, 4]\ngoodput = { ttft = '2s' }");
  EXPECT_EQ(
      std::tuple(spec.objective.metric, spec.objective.goal, spec.serve->health, spec.objective.limits.at(0).text),
      std::tuple("output_throughput_per_gpu", Goal::max, "/health", "accuracy >= 0.99"));
  EXPECT_THAT(spec.load.sweep, ElementsAre(1, 4, 16));
  EXPECT_EQ(spec.load.goodput.at("ttft"), 2000);
  EXPECT_THAT(spec.sandbox.caches, ElementsAre("/home/u/.c"));
  EXPECT_EQ(parse_served("[objective]\nlimits = ['accuracy >= 0.9']").objective.limits.size(), 1);
}

TEST(ServingSpec, MistakesNameTheirRemedy) {
  for (const auto& [rest, remedy] :
       std::map<std::string, std::string>{{"engine = 'lama.cpp'", "Did you mean \"llama.cpp\""},
                                          {"[target]\nbench = 'x'", "has no use beside [serve]"},
                                          {"[load]\nconcurrency = 0", "must be from 1 to 10000"},
                                          {"[load]\nrequests = 100000\ninput_tokens = 100000", "Ask for fewer"},
                                          {"[objective]\nmetric = 'p99_ttft'", "Did you mean \"p99_ttft_ms\""},
                                          {"[objective]\nmetric = 'request_goodput'", "add goodput"}}) {
    const auto parse = [text = rest] { parse_served(text); };
    EXPECT_THAT(parse, testing::ThrowsMessage<Error>(HasSubstr(remedy)));
  }
}

}  // namespace
}  // namespace arbor
