#include <fmt/format.h>

#include <algorithm>

#include "llm/json.h"
#include "setup/init/ecosystem.h"
#include "setup/init/patterns.h"

namespace arbor {
namespace {

// The kinds of target that are no part of the program.
constexpr const char* k_cargo_aside = "bench|test|example|custom-build";

struct CargoTarget {
  std::string name, kind, source;
  std::string package, features;  // as options for Cargo; empty where it needs none
  bool has_old_criterion = false;
};

// What `cargo metadata` says of the packages at and below the survey's root.
struct CargoFacts {
  std::string problem;
  std::vector<CargoTarget> targets;
  Strings source_folders;  // of libraries and programs
  bool downloads = false;
  bool builds_elsewhere = false;  // than in ./target, as a workspace's member does
};

CargoTarget cargo_target(const Json& target, const ToolReply& reply) {
  Strings features;
  for (const Json& feature : items(target, "required-features")) {
    if (feature.is_string()) features.push_back(feature.get<std::string>());
  }
  return {.name = text_field(target, "name"),
          .kind = capture(json_text(field(target, "kind")), R"(([\w-]+))"),
          .source = reply.relative(text_field(target, "src_path")),
          .features = features.empty() ? "" : " --features " + shell_word(join(features, ","))};
}

CargoFacts ask_cargo(const Survey& survey) {
  const ToolReply reply = survey.ask({"cargo", "cargo metadata --format-version 1 --no-deps --offline"});
  const Json metadata = parse_json(reply.out);
  if (!reply.problem.empty()) return {.problem = reply.problem, .downloads = true};
  CargoFacts facts{.builds_elsewhere = reply.relative(text_field(metadata, "target_directory")) != "target"};
  for (const Json& package : items(metadata, "packages")) {
    bool has_old_criterion = false;
    for (const Json& dependency : items(package, "dependencies")) {
      if (dependency.contains("path")) facts.source_folders.push_back(reply.relative(text_field(dependency, "path")));
      if (!dependency.contains("path")) facts.downloads = true;
      if (text_field(dependency, "name") == "criterion")
        has_old_criterion = finds(text_field(dependency, "req"), R"(^\D*0\.[123]\b)");
    }
    const bool is_at_root = reply.relative(text_field(package, "manifest_path")) == "Cargo.toml";
    for (const Json& listed : items(package, "targets")) {
      CargoTarget target = cargo_target(listed, reply);
      if (!survey.has(target.source)) continue;
      if (!is_at_root) target.package = " -p " + shell_word(text_field(package, "name"));
      target.has_old_criterion = has_old_criterion;
      if (!fits(target.kind, k_cargo_aside)) facts.source_folders.push_back(folder_of(target.source));
      facts.targets.push_back(std::move(target));
    }
  }
  return facts;
}

// Before 0.4, criterion takes only whole seconds.
std::string criterion_options(bool is_old) {
  return fmt::format(" -- --noplot --nresamples 1001 --warm-up-time {} --measurement-time {}", is_old ? "1" : "0.1",
                     is_old ? "1" : "0.3");
}

// Its need is the command that builds it.
Benchmark cargo_benchmark(const Survey& survey, const CargoTarget& target) {
  std::string command =
      fmt::format("cargo bench{} --bench {}{}", target.package, shell_word(target.name), target.features);
  const std::string text = survey.text(target.source);
  const bool is_unstable = finds(text, R"(feature\([^)]*\btest\b)");
  if (is_unstable) command.insert(0, "RUSTC_BOOTSTRAP=1 ");  // lets a stable compiler take #[bench]

  Benchmark benchmark{command, "Cargo's benchmark", Rank::declared, {command + " --no-run"}};
  if (contains(text, "criterion")) {
    benchmark.command += criterion_options(target.has_old_criterion);
    benchmark.why = "criterion; a name at the end picks cases";
  } else if (is_unstable || contains(text, "benchmark_main!")) {
    benchmark.why = "#[bench] functions; a name at the end picks some";
  } else {
    if (contains(text, "divan")) benchmark.command += " -- --sample-size 1000";  // or it fits its work to the clock
    return benchmark;
  }
  benchmark.rank = Rank::tool;
  benchmark.metric = k_tools_time;
  return benchmark;
}

// The build that a command of the user's needs; empty if it is none of Cargo's.
std::string build_for(const Invocation& given) {
  const std::string arguments = R"(((?:[ \t]+-{0,2}[\w,=+][\w,=+./-]*)*))";
  const std::string bench = capture(given.text, R"(((?:RUSTC_BOOTSTRAP=1 )?cargo(?: \+\S+)? bench)" + arguments + ")");
  if (!bench.empty()) return bench + " --no-run";
  if (const std::string run = capture(given.text, R"((cargo run)" + arguments + ")"); !run.empty()) {
    std::string build = "cargo build";
    for (const std::string& option : captures(
             run, R"(\s(--release|-r\b|--all-features|(?:--bin|--example|--features|--profile|--package|-p)[ =]\S+))"))
      build += " " + option;
    return build;
  }
  for (const std::string& path : given.paths) {
    const std::string profile = capture(path, R"((?:^|/)target/(release|debug)/)");
    if (profile.empty()) continue;
    return std::string("cargo build") + (profile == "release" ? " --release" : "") +
           (contains(path, "/examples/") ? " --example " + shell_word(file_name(path)) : "");
  }
  return "";
}

}  // namespace

std::optional<Ecosystem> detect_cargo(const Survey& survey, const Invocation& given) {
  if (!survey.has("Cargo.toml")) return std::nullopt;
  const CargoFacts facts = ask_cargo(survey);
  Ecosystem ecosystem{.name = "Cargo", .program = "cargo", .sources = "rs", .problem = facts.problem};
  ecosystem.env = variables_among(survey, {"CARGO_BUILD_JOBS", "CARGO_HTTP_CAINFO", "CARGO_NET_GIT_FETCH_WITH_CLI"});
  if (facts.builds_elsewhere) ecosystem.env.emplace_back("CARGO_TARGET_DIR=target");
  if (!survey.paths(R"(rust-toolchain(\.toml)?)").empty()) ecosystem.caches.emplace_back("~/.rustup");

  bool has_tests = false;
  Strings compiled;  // Cargo names only the file at the top of each crate
  for (const std::string& path : survey.paths(R"(.*\.rs)")) {
    has_tests = has_tests || finds(survey.text(path), R"(#\[(\w+::)?test\b|/// ```)");
    const auto holds_it = [&](const std::string& folder) { return folder.empty() || path.starts_with(folder + "/"); };
    if (std::ranges::any_of(facts.source_folders, holds_it)) compiled.push_back(path);
  }
  ecosystem.steps = [downloads = facts.downloads, compiled](const Strings& needs) {
    return Steps{.setup = downloads ? "cargo fetch" : "",
                 .build = needs.empty() ? "cargo build --release" : join(needs, " && "),
                 .compiled = compiled};
  };
  if (has_tests) {
    ecosystem.check = "cargo test --release";
    ecosystem.check_needs = {"cargo test --release --no-run"};
  }

  std::vector<Program> programs;
  for (const CargoTarget& target : facts.targets) {
    if (target.kind == "bench") ecosystem.benchmarks.push_back(cargo_benchmark(survey, target));
    if (fits(target.kind, k_cargo_aside)) ecosystem.frozen.push_back(target.source);
    if (target.kind == "bin" && !is_test_name(joined(folder_of(target.source), target.name))) {
      programs.push_back({"target/release/" + target.name,
                          {target.source},
                          {"cargo build --release" + target.package + target.features}});
    }
  }
  if (const std::string build = build_for(given); !build.empty()) {
    const auto named = std::ranges::find(programs, given.unbuilt, &Program::path);
    Benchmark asked{.rank = Rank::given, .needs = named == programs.end() ? Strings{build} : named->needs};
    if (contains(build, " bench") && std::ranges::count(ecosystem.benchmarks, Rank::tool, &Benchmark::rank) > 0)
      asked.metric = k_tools_time;
    ecosystem.benchmarks.push_back(asked);
  }
  add_programs(ecosystem, programs, survey, {});
  return ecosystem;
}

}  // namespace arbor
