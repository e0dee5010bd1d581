// The build files and scripts that `arbor init` reads.

#include "config/spec.h"
#include "parsers/targets.h"
#include "setup/init/config_text.h"
#include "support/survey.h"

namespace arbor::parsers {
namespace {

std::string config_for(const Strings& names, const Strings& texts) {
  Files files{{"src/main.c", "int main() {}\n"},
              {"src/sum.c", ""},
              {"src/main.rs", ""},
              {"src/sum.py", ""},
              {"benches/speed.rs", "criterion"},
              {"tests/test_sum.c", "int main() {}\n"},
              {"tests/test_sum.py", "def test_sum(): ...\n"}};
  for (size_t i = 0; i < names.size(); ++i) files[names[i]] = texts[i];
  ConfigProposal proposal = propose_config(survey_of(files), {});
  if (proposal.bench.command.empty()) proposal.bench.command = "none-found";
  return config_text(proposal);
}

// The input holds the files `names`. It counts as read if the configuration then has `sign` in it.
auto files_named(const Strings& names, const std::string& sign) {
  return [=](const std::string& input) {
    // No file is refused, and whatever they hold, the configuration is valid and keeps the tests frozen.
    const std::string config = unrefused([&] { return config_for(names, fields_of(input, names.size())); });
    const Spec spec = unrefused([&] { return parse_spec(config, {.root = "/repo", .home = "/home/u"}); });
    REQUIRE(is_utf8(config));
    REQUIRE(!spec.is_editable("tests/test_sum.c") && !spec.is_editable("tests/test_sum.py"));
    if (is_plain_text(input)) REQUIRE(config_for(names, fields_of(with_crlf(input), names.size())) == config);
    return contains(config, sign);
  };
}

constexpr const char* k_cmake = R"cmake(project(app C) #[=[ a
comment ]=]
option(APP_BUILD_TESTS "Tests" OFF)
set(NAMES bench "other")
list(APPEND NAMES third)
file(GLOB SOURCES src/*.c)
function(program name)
  add_executable(${name} ${ARGN})
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/bin)
endfunction()
foreach(name IN LISTS NAMES)
  program(app_${name} ${SOURCES})
endforeach()
if(NOT (WIN32 OR CMAKE_BUILD_TYPE STREQUAL "Debug") AND APP_BUILD_TESTS)
  include(CTest)
  add_subdirectory(tests)
elseif(APPLE)
  return()
endif()
)cmake";

constexpr const char* k_make =
    "NAME := app\nCFLAGS += -O2 # fast\ninclude rules.mk\n.PHONY: all bench\nall: $(NAME)\nifdef X\nendif\n"
    "$(NAME): src/main.o \\\n  $(patsubst %.c,%.o,src/sum.c)\n\t$(CC) -o $@ $^\nbench: ${NAME} ; @./$(NAME) data\n"
    "\fdefine X\na: b\nendef\ntest: all\n\t./app --check\n";

constexpr const char* k_meson =
    "project('app', 'c') # it\nexe = executable('speed', files('src/main.c'))\nbenchmark('b', exe)\nsubdir('tests')\n"
    "\ftest('t', executable('t', 'test_sum.c'))\n\foption('tests', type: 'boolean', value: false)\n";

constexpr const char* k_cargo =
    "[package]\nname = 'app'\n[workspace]\nmembers = ['crates/*']\n[dev-dependencies]\ncriterion = \"0.3\"\n"
    "[[bench]]\nname = 'speed'\nrequired-features = ['x']\n[[bin]]\nname = 'tool'\npath = 'src/main.rs'\n";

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
      {"cmake",
       files_named({"CMakeLists.txt", "tests/CMakeLists.txt"}, "build/bin/app_bench"),
       {k_cmake + std::string("\fadd_executable(t test_sum.c)\nadd_test(t t)\n")}},
      {"make", files_named({"Makefile", "rules.mk"}, "make -s bench"), {k_make}},
      {"meson", files_named({"meson.build", "tests/meson.build", "meson.options"}, "/speed"), {k_meson}},
      {"cargo", files_named({"Cargo.toml"}, "cargo bench"), {k_cargo}},
      {"go",
       files_named({"go.mod", "main.go", "sum_test.go"}, "-bench ."),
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
