#include <fmt/format.h>

#include <algorithm>

#include "setup/init/ecosystem.h"
#include "setup/init/manifests.h"
#include "setup/init/patterns.h"

namespace arbor {
namespace {

struct Crate {
  std::string folder, name;
  toml::table manifest;
};

// One `[[bin]]` or `[[bench]]`, declared or found by its place.
struct CargoTarget {
  std::string name, source;
  std::string features;
};

Strings texts_in(toml::node_view<const toml::node> list) {
  Strings texts;
  for (size_t i = 0; list[i]; ++i) texts.push_back(list[i].value_or(""));
  return texts;
}

std::vector<Crate> crates_of(const Survey& survey) {
  const toml::table root = toml_manifest(survey, "Cargo.toml");
  const Strings members = texts_in(root["workspace"]["members"]);
  std::vector<Crate> crates;
  for (const std::string& path : survey.paths(R"((.*/)?Cargo\.toml)")) {
    const std::string folder = folder_of(path);
    const auto names_it = [&](const std::string& glob) { return glob_matches(joined("", glob), folder); };
    if (!folder.empty() && std::ranges::none_of(members, names_it)) continue;
    const toml::table manifest = toml_manifest(survey, path);
    if (const std::string name = manifest["package"]["name"].value_or(""); !name.empty())
      crates.push_back({folder, name, manifest});
  }
  return crates;
}

std::vector<CargoTarget> targets_of(const Survey& survey, const Crate& crate, const std::string& kind) {
  const std::string place = joined(crate.folder, kind == "bin" ? "src/bin" : "benches");
  std::map<std::string, CargoTarget> targets;
  if (const std::string main = joined(crate.folder, "src/main.rs"); kind == "bin" && survey.has(main))
    targets[crate.name] = {crate.name, main};
  for (const std::string& path : survey.paths(R"(.*(bin|benches)/([^/]+|[^/]+/main)\.rs)")) {
    const std::string name = folder_of(path) == place ? stem_of(path) : file_name(folder_of(path));
    if (folder_of(path) == place || folder_of(folder_of(path)) == place) targets[name] = {name, path};
  }
  for (size_t i = 0; crate.manifest[kind][i]; ++i) {
    const auto declared = crate.manifest[kind][i];
    const std::string name = declared["name"].value_or("");
    const std::string path = declared["path"].value_or("");
    const std::string source = path.empty() ? targets[name].source : joined(crate.folder, path);
    std::erase_if(targets, [&](const auto& entry) { return entry.second.source == source; });
    targets[name] = {name, source, join(texts_in(declared["required-features"]), ",")};
  }
  std::vector<CargoTarget> listed;
  listed.reserve(targets.size());
  for (const auto& [name, target] : targets) listed.push_back(target);
  return listed;
}

// Before 0.4, criterion takes only whole seconds.
std::string criterion_options(const Survey& survey, const Crate& crate) {
  const std::string manifests = survey.text(joined(crate.folder, "Cargo.toml")) + survey.text("Cargo.toml");
  const bool is_old = finds(manifests, R"(criterion\]?\s*(=|version)[^\n]*"[~^=]?0\.[123]\b)");
  return fmt::format(" -- --noplot --nresamples 1001 --warm-up-time {} --measurement-time {}", is_old ? "1" : "0.1",
                     is_old ? "1" : "0.3");
}

// Its need is the command that builds it.
Benchmark cargo_benchmark(const Survey& survey, const Crate& crate, const CargoTarget& target) {
  std::string command = "cargo bench";
  if (!crate.folder.empty()) command += " -p " + shell_word(crate.name);
  command += " --bench " + shell_word(target.name);
  if (!target.features.empty()) command += " --features " + shell_word(target.features);
  const std::string text = survey.text(target.source);
  const bool is_unstable = finds(text, R"(feature\([^)]*\btest\b)");
  if (is_unstable) command.insert(0, "RUSTC_BOOTSTRAP=1 ");  // lets a stable compiler take #[bench]

  Benchmark benchmark{command, "Cargo's benchmark", Rank::declared, {command + " --no-run"}};
  if (contains(text, "criterion")) {
    benchmark.command += criterion_options(survey, crate);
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
  const std::vector<Crate> crates = crates_of(survey);
  Ecosystem ecosystem{.name = "Cargo", .program = "cargo", .sources = "rs"};
  ecosystem.env = variables_among(survey, {"CARGO_BUILD_JOBS", "CARGO_HTTP_CAINFO", "CARGO_NET_GIT_FETCH_WITH_CLI"});
  if (!survey.paths(R"(rust-toolchain(\.toml)?)").empty()) ecosystem.caches.emplace_back("~/.rustup");

  bool fetches = false;
  bool has_tests = false;
  for (const std::string& path : survey.paths(R"((.*/)?Cargo\.toml)"))
    fetches = fetches || finds(survey.text(path), R"((?m)^\s*\[.*dependencies(\]\s*(#.*\s*)*[\w"]|\.))");
  for (const std::string& path : survey.paths(R"(.*\.rs)")) {
    const std::string text = survey.text(path);
    const bool tests = finds(text, R"(#\[(\w+::)?test\b)");
    has_tests = has_tests || tests || contains(text, "/// ```");
  }
  ecosystem.steps = [fetches](const Strings& needs) {
    return Steps{fetches ? "cargo fetch" : "", needs.empty() ? "cargo build --release" : join(needs, " && ")};
  };
  if (has_tests) {
    ecosystem.check = "cargo test --release";
    ecosystem.check_needs = {"cargo test --release --no-run"};
  }

  std::vector<Program> programs;
  for (const Crate& crate : crates) {
    for (const CargoTarget& target : targets_of(survey, crate, "bench")) {
      if (!survey.has(target.source)) continue;
      ecosystem.benchmarks.push_back(cargo_benchmark(survey, crate, target));
      ecosystem.frozen.push_back(target.source);
    }
    for (const CargoTarget& target : targets_of(survey, crate, "bin")) {
      std::string build = "cargo build --release";
      if (!crate.folder.empty()) build += " -p " + shell_word(crate.name);
      if (!target.features.empty()) build += " --features " + shell_word(target.features);
      if (survey.has(target.source) && !is_test_name(joined(crate.folder, target.name)))
        programs.push_back({"target/release/" + target.name, {target.source}, {build}});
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
