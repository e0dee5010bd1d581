#include <algorithm>

#include "setup/init/ecosystem.h"
#include "setup/init/patterns.h"

namespace arbor {
namespace {

constexpr size_t k_deepest_script = 2;

bool is_script(const Survey& survey, const std::string& path) {
  return finds(path, R"(\.(sh|bash|py)$)") || (!contains(file_name(path), ".") && survey.text(path).starts_with("#!"));
}

// Why it will not run as it is; empty if it may.
std::string obstacle_in(const std::string& path, const std::string& text) {
  const std::string code = join(shell_lines(text), "\n");
  if (path.ends_with(".py")) {
    const bool has_positional =
        std::ranges::any_of(captures(code, R"(add_argument\(\s*(["']\w[^)]*))"),
                            [](const std::string& call) { return !finds(call, R"(nargs=["'][*?])"); });
    const bool reads_argv = contains(code, "sys.argv[1]") && !finds(code, R"(len\(sys\.argv\)\s*(>|==)|IndexError)");
    if (has_positional || reads_argv || contains(code, "required=True")) return "it needs arguments";
  } else if (finds(code, R"(\$\{1:?\?|\$#"?\s+(-lt|-ne|!=)\s|(?m)^\w+="?\$\{?1\}?"?\s*$)")) {
    return "it needs arguments";
  }
  return finds(code, R"(\b(curl|wget|git clone|pip3? install|urlopen|urlretrieve)\b)")
             ? "it downloads something: do that in setup"
             : "";
}

// A module of helpers, or of cases that a framework calls, does nothing when it is run.
bool does_something(const std::string& path, const std::string& text) {
  if (!path.ends_with(".py")) return true;
  if (finds(text, R"(def test\w*\([^)]*\bbenchmark\b)")) return false;
  return finds(text, R"((?m)__main__|^(for|while|with) |^[\w.]+\()");
}

}  // namespace

void recognise_tool(Benchmark& benchmark, const std::string& text) {
  const std::string report = capture(text, R"((?:--benchmark-json|--export-json|--benchmark_out)[= ]+["']?([\w./-]+))");
  if (!report.empty() ||
      finds(text, R"(\bgo test\b.*\s--?bench\b|-test\.bench\b|--benchmark_\w+|--benchmark-only|\bhyperfine\s|)"
                  R"(\bbenchmarks\.jar\b|\bopenjdk\.jmh\.Main\b|\bgradlew?\s.*\bjmh\b)")) {
    benchmark.metric = k_tools_time;
    benchmark.results = report.starts_with("/dev/") ? "" : report;
  } else if (finds(text, R"(llama-bench\s)") && !finds(text, R"((-o|--output) (csv|sql))")) {
    benchmark.metric = "avg_ts";
    benchmark.goal = "max";
  }
}

Ecosystem detect_scripts(const Survey& survey, const std::string& python) {
  Ecosystem ecosystem{.name = "scripts"};
  for (const std::string& path :
       survey.paths(R"((?i)((scripts?|bin|tools|ci|tests?)/)?(run[-_]?)?(check|tests?|verify)(\.(sh|bash|py))?)")) {
    if (!ecosystem.check.empty() || !is_script(survey, path)) continue;
    const std::string text = survey.text(path);
    const bool is_linter =
        finds(text, R"(\b(ruff|flake8|black|clang-format|mypy|shellcheck|golangci-lint|clippy|gofmt)\b)");
    if (!is_linter && does_something(path, text) && obstacle_in(path, text).empty())
      ecosystem.check = script_command(survey, path, python);
  }
  for (const std::string& path : survey.paths("(?i).*(bench|perf|speed).*")) {
    if (depth_of(path) > k_deepest_script || is_aside(path) || !is_benchmark_name(path) || !is_script(survey, path))
      continue;
    const std::string text = survey.text(path);
    const std::string stem = lower(stem_of(path));
    if (!does_something(path, text) ||
        finds(stem, "plot|graph|chart|report|compare|download|generate|setup|conftest|util"))
      continue;
    const bool is_plain = fits(stem, "(run[-_]?)?bench(marks?)?");
    const bool is_named = is_plain || is_benchmark_name(stem) || fits(stem, "run|main|__main__");
    // One that the makefile starts may need what that prepares.
    const bool is_own = is_plain && depth_of(path) == 0 && !contains(survey.text("Makefile"), "./" + path);
    const std::string obstacle = obstacle_in(path, text);
    Benchmark benchmark{script_command(survey, path, python),
                        obstacle.empty() ? "a script with a benchmark's name" : obstacle};
    benchmark.rank = !obstacle.empty() || !is_named ? Rank::doubtful : is_own ? Rank::own : Rank::named;
    recognise_tool(benchmark, text);
    ecosystem.benchmarks.push_back(benchmark);
    ecosystem.frozen.push_back(path);
  }
  return ecosystem;
}

}  // namespace arbor
