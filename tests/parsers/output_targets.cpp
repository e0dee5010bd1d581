// What benchmarks, servers, profilers and the machine's tools print.

#include <algorithm>
#include <cmath>

#include "exec/compilers.h"
#include "exec/gpus.h"
#include "executor/slurm/slurm.h"
#include "parsers/targets.h"
#include "profile/readers.h"
#include "profile/samples.h"
#include "workload/formats/metrics.h"
#include "workload/formats/same_output.h"
#include "workload/program_flags.h"
#include "workload/registry.h"
#include "workload/server/completion.h"

namespace arbor::parsers {
namespace {

bool is_packed(const std::string& input) {
  return input.starts_with("\x1f\x8b");
}

// Reads the metric `name`.
auto metric(const std::string& name) {
  return [=](const std::string& input) {
    const auto reported = read_metrics(input, {name}, {});
    const auto agrees = [&](const std::string& other) {
      const auto again = read_metrics(other, {name}, {});
      return again.has_value() == reported.has_value() && (!again || again->metrics == reported->metrics);
    };
    if (is_plain_text(input) && !contains(input, "\x1b") && !contains(input, "\\\n") && !is_packed(input)) {
      REQUIRE(agrees("\x1b[1m" + replace_all(input, "\n", "\x1b[0m\n")));
      REQUIRE(agrees("\n\n" + input + "\ndone"));
    }
    if (!reported) {
      REQUIRE(!reported.error().detail.empty() && is_utf8(reported.error().detail));
      return false;
    }
    REQUIRE(reported->metrics.contains(name));
    for (const auto& [key, value] : reported->metrics) REQUIRE(std::isfinite(value));
    // The baseline's units fit the baseline, and a unit of another size gives a number or a refusal.
    REQUIRE(read_metrics(input, {name}, reported->units));
    if (const auto scaled = read_metrics(input, {name}, {{name, "ps"}}))
      REQUIRE(std::isfinite(scaled->metrics.at(name)));
    return true;
  };
}

bool same_output(const std::string& input) {
  static const OutputComparer outputs(
      read_spec("[target]\nbench='x'\nignore_output=['^took ']\n[objective]\nmetric='ms'\ngoal='min'", {}), {});
  const auto differ = [](const std::string& expected, const std::string& actual) {
    return outputs.difference({.output = expected}, {.output = actual});
  };
  const Strings runs = fields_of(input, 2);
  const auto difference = differ(runs[0], runs[1]);
  REQUIRE(differ(runs[1], runs[0]).has_value() == difference.has_value());
  REQUIRE(!differ("ms: 1\ntook 3\n" + input, "ms: 2.5\n" + input));
  REQUIRE(differ(input + "\nsum: 1\n", input + "\nsum: 2\n"));
  OutputComparer taught = outputs;
  taught.learn_variation({.output = runs[0]}, {.output = runs[1]});
  REQUIRE(!taught.difference({.output = runs[0]}, {.output = runs[1]}));
  if (difference) REQUIRE(printable(*difference) == *difference);
  return !difference;
}

Completion completion_of(std::string_view bytes, size_t piece) {
  CompletionReader reader({.tokens = 4, .wants_odds = true});
  while (!bytes.empty() && reader.take(bytes.substr(0, piece), 1)) bytes.remove_prefix(std::min(piece, bytes.size()));
  return reader.finish(200, "");
}

bool completion(const std::string& input) {
  const Completion whole = completion_of(input, input.size());
  for (const size_t piece : {1, 7}) {
    const Completion again = completion_of(input, piece);
    REQUIRE(again.text == whole.text && again.error == whole.error && again.chunks.size() == whole.chunks.size() &&
            again.output_tokens == whole.output_tokens);
  }
  REQUIRE(whole.output_tokens >= 0 && whole.output_tokens <= 4 && whole.input_tokens >= 0);
  std::string spelt;
  for (const Token& token : whole.tokens) {
    spelt += token.text;
    for (const auto& [rival, odds] : token.rivals) REQUIRE(odds >= 0 && odds <= 1);
  }
  REQUIRE(spelt == whole.text);
  return whole.error.empty();
}

bool server_help(const std::string& input) {
  const Strings fields = fields_of(input, 2);
  const ProgramFlags flags(fields[0], fields[1]);
  REQUIRE(contains(fields[1], flags.program()) && contains(fields[1], flags.given("-np|--parallel").value_or("")));
  if (const auto spelt = flags.spell({"--slots|--parallel", "4"}); spelt && flags.is_known())
    REQUIRE(contains(strip_colours(fields[0]), spelt->at(0)) && spelt->at(1) == "4");
  return flags.is_known();
}

void check_ranking(const Profile& profile) {
  double sum = 0;
  for (const Bottleneck& bottleneck : profile.bottlenecks) {
    REQUIRE(bottleneck.share >= 0 && bottleneck.launches >= 0 && printable(bottleneck.name) == bottleneck.name);
    REQUIRE(bottleneck.inclusive >= bottleneck.share - 1e-9 && bottleneck.inclusive <= 1 + 1e-9);
    sum += bottleneck.share;
  }
  REQUIRE(profile.bottlenecks.empty() || std::abs(sum - 1) < 1e-6);
  REQUIRE(std::ranges::is_sorted(profile.bottlenecks, std::greater(), &Bottleneck::share));
  REQUIRE(profile.idle.value_or(0) >= 0 && profile.idle.value_or(0) <= 1);
  REQUIRE(profile.launches >= 0 && !profile.diagnosis.empty());
}

bool profile(const std::string& input) {
  const ParsedProfile read = read_profile(input);
  if (!read) {
    REQUIRE(contains(read.error(), "expected") && is_utf8(read.error()));
    return false;
  }
  REQUIRE(!read->bottlenecks.empty());
  check_ranking(*read);
  if (is_packed(input)) return true;
  const ParsedProfile unpacked = read_profile(gzipped(input));
  REQUIRE(unpacked && unpacked->diagnosis == read->diagnosis && unpacked->groups == read->groups);
  return true;
}

// One field of a protobuf message, for short values.
std::string proto(int number, const std::string& bytes) {
  return std::string{static_cast<char>(number << 3 | 2), static_cast<char>(bytes.size())} + bytes;
}
std::string proto(int number, int value) {
  return {static_cast<char>(number << 3), static_cast<char>(value)};
}

std::string pprof_seed() {
  std::string bytes = proto(1, proto(1, 1)) + proto(3, proto(1, 1) + proto(5, 2));
  for (const int id : {1, 2}) {
    bytes += proto(2, proto(1, std::string(1, static_cast<char>(id))) + proto(2, 10 * id)) +
             proto(4, proto(1, id) + proto(2, 1) + proto(4, proto(1, id))) + proto(5, proto(1, id) + proto(2, id + 2));
  }
  for (const char* text : {"", "cpu", "/app", "main.sum", "runtime.mallocgc"}) bytes += proto(6, text);
  return bytes;
}

bool samples(const std::string& input) {
  const Profile ranked = rank_samples(
      input, [](const fs::path& /*mapped*/) { return fs::path(); }, 0.1);
  check_ranking(ranked);
  return !ranked.bottlenecks.empty();
}

bool squeue(const std::string& input) {
  const JobStatuses statuses = read_squeue(input);
  const JobStatuses twice = read_squeue(with_crlf(input) + "\n" + input);
  REQUIRE(twice.size() == statuses.size());
  for (const auto& [folder, status] : statuses) {
    REQUIRE(!contains(folder, "/") && twice.at(folder).state == status.state);
    REQUIRE((status.state == JobState::completed) == (status.word == "COMPLETED"));
  }
  return !statuses.empty();
}

bool gpus(const std::string& input) {
  const Strings fields = fields_of(input, 2);
  bool has_any = false;
  for (const auto& listed : {read_nvidia_smi(input), read_amd_smi(fields[0], fields[1])}) {
    for (const Gpu& gpu : listed) {
      REQUIRE(gpu.index >= 0 && printable(describe(gpu)) == describe(gpu));
      for (const double bytes : {gpu.memory, gpu.used}) REQUIRE(bytes >= 0 && std::isfinite(bytes));
      has_any = true;
    }
  }
  return has_any;
}

bool compiler_log(const std::string& input) {
  const Compilation seen = read_compiler_log(input, "/repo");
  REQUIRE(seen.unoptimised_calls <= seen.calls);
  REQUIRE(read_compiler_log(input + "\036" + input, "/repo").calls == 2 * seen.calls);
  for (const auto* paths : {&seen.sources, &seen.objects, &seen.programs}) {
    for (const std::string& path : *paths) REQUIRE(is_within("/repo" / fs::path(path), "/repo"));
  }
  return seen.calls > 0;
}

}  // namespace

ParserTargets output_targets() {
  return {
      {"metric_lines",
       metric("score"),
       {"12:00:01 [info] final score: 1,234.5 ms\nerror: none\n", "a/score=2 s, b/score = 8 ms\nScore (ms): 3\n"},
       {"score: 1e308 s", "score: 5 \xB5s"}},
      {"metric_json",
       metric("score"),
       {R"(log {"score": "2 ms", "ok": true, "loss": NaN, "score": "2 ms"})",
        "[\n{\"name\": \"a\", \"score\": 2},\n{\"case\": \"b\", \"score\": 8e0, \"more\": {\"n\": -Infinity}}]\n",
        R"({"results": {"t": {"alias": "t", "score,none": 0.5}}, "versions": {}})",
        R"({"completed": 8, "num_prompts": 8, "output_throughput": 9.5, "errors": [""], "score": 1})",
        gzipped("{\"score\": 1}")}},
      {"tool_reports",
       metric("bench/time"),
       {R"({"context": {"date": 1}, "benchmarks": [{"name": "a", "run_type": "iteration", "real_time": 5, "time_unit": "us"}]})",
        R"({"results": [{"command": "a", "mean": 1.5, "median": 1.4, "exit_codes": [0]}]})",
        R"({"benchmarks": [{"name": "a", "fullname": "t::a", "stats": {"median": 0.1, "ops": 10}}]})",
        R"([{"n_prompt": 512, "n_gen": 0, "avg_ts": 80.5, "avg_ns": 6000}])",
        R"({"mean": {"point_estimate": 3}, "median": {"point_estimate": 2}})",
        "pkg: a/b\nBenchmarkSum-8 \t 100 \t 12.5 ns/op \t 3 B/op\n",
        "sum\n    time:   [1.0 ms 1.5 ms 2.0 ms]\n    thrpt:  [1 GiB/s 2 GiB/s 3 GiB/s]\n",
        "test sum ... bench:  1,200 ns/iter (+/- 5)\n",
        "Benchmark  Time  CPU  Iterations\nBM_a/8  10.5 ns  10 ns  500\nBM_a/8_median  11 ns  10 ns  3\n"}},
      {"same_output", same_output, {"a\ntook 3\nms=5 sum=1\n\ftook 9\na\nms=\x1b[1m4.25 sum=1\n"}},
      {"completion",
       completion,
       {": ping\r\ndata: {\"choices\": [{\"text\": \" a b\", \"logprobs\": {\"tokens\": [\"a\", \" b\"], "
        "\"token_logprobs\": [-0.1, -1], \"top_logprobs\": [{\"a\": -0.1, \"c\": -2}, null]}}]}\r\n\r\n"
        "data: {\"choices\": [], \"usage\": {\"completion_tokens\": 2, \"prompt_tokens\": 5}}\n\ndata: [DONE]\n",
        R"({"choices": [{"text": "x", "finish_reason": "length", "logprobs": {"content": [{"token": "x", "logprob": -1, )"
        R"("top_logprobs": [{"token": "y", "logprob": -2}]}]}}], "error": null})"}},
      {"server_help",
       server_help,
       {"usage: serve [--port N]\n-np, --parallel N   slots; was --slots\n  --x, --no-x\n\fserve -np \"4\" --x=1"}},
      {"folded_stacks",
       profile,
       {"# c\nmain;_ZN2ns3sumIiEEvT_.part.0 12\nmain;read_[k] 3.5\nrun (app.py:3) 1\n4\n",
        "a;_$LT$T$GT$..f::h0123456789abcdef 1\n"}},
      {"perf_script",
       profile,
       {"app 12/13 [001] 5.25: 1000 cycles:u:\n\t4005d0 sum+0x10 (/app)\n\t4005e0 main (/app)\n\n"
        "app 12 5.26: 500 cycles:u: 7f00 [unknown] (/usr/lib/libc.so.6)\n"},
       {"\tapp 12 5.26: cycles:\n"}},
      {"kernel_tables",
       profile,
       {"Time (%),Total Time (ns),Instances,Name\n75.0,\"3,000\",3,\"gemm<a, \"\"b\"\">\"\n25.0,1000,1,_Z3addv\n",
        "Kernel_Name,Agent_Id,Start_Timestamp,End_Timestamp\nflash_fwd,1,100,200\nnccl,1,300,350\n",
        "==PROF== ok\nID,Kernel Name,Metric Name,Metric Unit,Metric Value\n0,k,Duration,usecond,5.5\n"
        "0,k,Memory Throughput,%,80\n0,k,Compute (SM) Throughput,%,20\n0,k,Achieved Occupancy,%,50\n"}},
      {"kineto",
       profile,
       {R"({"a": "[", "traceEvents": [{"ph": "X", "cat": "kernel", "name": "g\"emm", "ts": 1, "dur": 4, "pid": 0}, )"
        R"({"ph": "X", "cat": "gpu_memcpy", "name": "copy", "ts": "9", "dur": 1, "args": {"b": [1]}}]})",
        R"([{"ph": "X", "cat": "cpu_op", "name": "aten::mm", "ts": 0, "dur": 9, "tid": "t"}, )"
        R"({"ph": "X", "name": "f.py(3): g", "ts": 2, "dur": 3, "tid": "t"}])"},
       {R"([{"ph": "X", "name": "a", "dur": 1e308, "tid": 1}, {"ph": "X", "name": "a", "dur": 1e308}])"}},
      {"pprof", profile, {pprof_seed(), gzipped(pprof_seed())}},
      {"samples",
       samples,
       {"F 0 /my app\nF 1 /usr/lib/libc.so\nS 1:80 16 - 16=48 24=0:4096 56=0:99\nS 0:7 - -\n"},
       {"a b c"}},
      {"squeue", squeue, {"RUNNING /a b/7-1\nCOMPLETED /a/8-1\nPENDING /a/8-1\nNODE_FAIL /a/9-2\n"}},
      {"gpus",
       gpus,
       {"0, GPU-a, 81559, 4, 9.0, NVIDIA H100\n1, GPU-b, [N/A], [N/A], 12.1, GB10\n",
        R"({"gpu_data": [{"gpu": 0, "asic": {"market_name": "MI300X", "target_graphics_version": "gfx942"}}]})"
        "\f"
        R"({"gpu_data": [{"gpu": 0, "mem_usage": {"total_vram": {"value": 196592}, "used_vram": "N/A"}}]})"},
       {"1e99, a, 1e308, -1, 9.0, b"}},
      {"compiler_log",
       compiler_log,
       {"gcc\037/repo/build\037-O2\037-MD\037-c\037../a.c\037-o\037a.o\036clang\037/repo\037b.cc\037-o/tmp/b\036"}},
  };
}

}  // namespace arbor::parsers
