// The files, and the build tools' answers, that `arbor init` reads.

#include "parsers/targets.h"
#include "setup/init/config_text.h"
#include "support/survey.h"
#include "workload/registry.h"

namespace arbor::parsers {
namespace {

// Each of `names` is a file, or after "?" a word in the question to a tool, whose answer the text is.
std::string config_for(const Strings& names, const Strings& texts) {
  Files files{{"src/main.c", "int main() {}\n"},
              {"src/sum.c", ""},
              {"src/main.rs", ""},
              {"src/sum.py", ""},
              {"benches/speed.rs", "criterion"},
              {"tests/test_sum.c", "int main() {}\n"},
              {"tests/test_sum.py", "def test_sum(): ...\n"}};
  for (size_t i = 0; i < names.size(); ++i) {
    if (!names[i].starts_with('?')) files[names[i]] = texts[i];
  }
  Survey survey = survey_of(files);
  survey.ask = [&](const ToolQuery& query) {
    ToolReply reply{.folder = "/repo", .scratch = "/s"};
    for (size_t i = 0; i < names.size(); ++i) {
      if (names[i].starts_with('?') && contains(query.command, names[i].substr(1)))
        reply.out = replace_all(replace_all(texts[i], "\r\n", "\n"), "~", "\f");
    }
    return reply;
  };
  ConfigProposal proposal = propose_config(survey, {});
  if (proposal.bench.command.empty()) proposal.bench.command = "none-found";
  return config_text(proposal);
}

// The input holds the files `names`. It counts as read if the configuration then has `sign` in it.
auto files_named(const Strings& names, const std::string& sign) {
  return [=](const std::string& input) {
    // No file is refused, and whatever they hold, the configuration is valid and keeps the tests frozen.
    const std::string config = unrefused([&] { return config_for(names, fields_of(input, names.size())); });
    const Spec spec = unrefused([&] { return read_spec(config, {.root = "/repo", .home = "/home/u"}); });
    REQUIRE(is_utf8(config));
    REQUIRE(!spec.is_editable("tests/test_sum.c") && !spec.is_editable("tests/test_sum.py"));
    if (is_plain_text(input)) REQUIRE(config_for(names, fields_of(with_crlf(input), names.size())) == config);
    return contains(config, sign);
  };
}

// "~" stands for a form feed, at which the input is cut.
constexpr const char* k_cmake =
    "\f"
    R"(testing /s/cmake/tests
excluded app_bench
~{"entries": [{"name": "APP_BUILD_TESTS", "type": "BOOL", "value": "OFF"}]}
~{"name": "app_bench", "type": "EXECUTABLE", "artifacts": [{"path": "bin/app_bench"}], "sources": [{"path": "src/main.c"}]}
~{"tests": [{"name": "t"}]})";

constexpr const char* k_make =
    "\f.DEFAULT_GOAL := all\n\n# Files\n\nall: app\n#  Phony target\n\n# Not a target:\nsrc/main.c:\n\n"
    "app: main.o | out\n\t$(CC) -o $@ $^\n\nbench:: app\n\t+./app data\n"
    "\fmake: Entering directory '/repo'\n<builtin>: update target 'main.o' due to: src/main.c\n"
    "cc -c -o main.o src/main.c\nMakefile:3: update target 'app' due to: main.o\nmake -C src\n"
    "make[1]: Entering directory '/repo/src'\ncc \\\n -o ../app ../main.o *.c\nmake[1]: Leaving directory '/repo/src'\n"
    "Makefile:5: target 'bench' does not exist\n./app data\n";

constexpr const char* k_meson =
    "\f"
    R"({"buildoptions": [{"name": "tests", "value": false}], "tests": [{"cmd": ["/s/meson/t"]}],
"benchmarks": [{"cmd": ["/s/meson/speed"], "env": {}}], "targets": [{"type": "executable", "filename": ["/s/meson/speed"],
"target_sources": [{"sources": ["/repo/src/main.c"]}]}]})";

constexpr const char* k_cargo =
    "\f"
    R"({"target_directory": "/repo/target", "packages": [{"name": "app",
"manifest_path": "/repo/Cargo.toml", "dependencies": [{"name": "criterion", "req": "^0.3"}, {"path": "/repo/x"}], "targets": [
{"name": "speed", "kind": ["bench"], "src_path": "/repo/benches/speed.rs", "required-features": ["x"]},
{"name": "tool", "kind": ["bin"], "src_path": "/repo/src/main.rs"}]}]})";

constexpr const char* k_python =
    "[build-system]\nrequires = ['setuptools']\n[project]\nname = 'app'\ndependencies = ['numpy>=1; os_name==\"a\"']\n"
    "[project.optional-dependencies]\ntest = ['pytest', 'app[x]']\n[tool.pytest.ini_options]\naddopts = '--cov'\n"
    "\ftorch==2.1 # pinned\n-r more.txt\n\fdef test_speed(benchmark): ...\n";

constexpr const char* k_compose =
    "x-usual: &usual\n  A: 1\nservices:\n  llm:\n    image: vllm/vllm-openai:latest\n    environment: *usual\n"
    "    command: [--model, \"${MODEL}\", --port, 8000]\n  other:\n    entrypoint: sh -c 'llama-server -m x'\n";

}  // namespace

ParserTargets build_file_targets() {
  return {
      {"cmake", files_named({"CMakeLists.txt", "?cmake -B"}, "build/bin/app_bench"), {k_cmake}},
      {"make", files_named({"Makefile", "?-pn", "?--trace"}, "make -s bench"), {k_make}},
      {"meson", files_named({"meson.build", "?introspect"}, "/speed"), {k_meson}},
      {"cargo", files_named({"Cargo.toml", "?metadata"}, "cargo bench"), {k_cargo}},
      {"go",
       files_named({"go.mod", "main.go", "sum_test.go"}, "-test.bench ."),
       {"module example.org/app/v2\nrequire a v1\n\fpackage main\nfunc main() {}\n"
        "\ffunc TestSum(t *testing.T) {}\nfunc BenchmarkSum(b *testing.B) {}\n"}},
      {"python",
       files_named({"pyproject.toml", "requirements.txt", "tests/test_speed.py"}, "--benchmark-json"),
       {k_python}},
      {"compose", files_named({"compose.yml"}, "[serve]"), {k_compose}},
      {"scripts",
       files_named({"serve.sh", "bench.sh"}, "[serve]"),
       {"#!/bin/sh\ncd \"$(dirname $0)\"\nBIN=./llama-server\nexport N=4\nexec $BIN -m \"$1\" \\\n --port 80 >log\n",
        "docker run -d -p 1:2 vllm/vllm-openai --port=8 &\n\f#!/usr/bin/env bash\nhyperfine --export-json o.json a\n"},
       {std::string("vllm serve a") + '\0'}},
  };
}

}  // namespace arbor::parsers
