#include <fmt/format.h>

#include <algorithm>

#include "setup/init/ecosystem.h"
#include "setup/init/patterns.h"
#include "setup/init/python_environment.h"

namespace arbor {
namespace {

constexpr const char* k_report = "benchmark.json";
constexpr size_t k_most_named_modules = 3;

struct PythonTests {
  Strings files;
  Strings benchmarks;  // files that use pytest-benchmark
  bool need_pytest = false;
};

PythonTests find_tests(const Survey& survey, const PythonPackaging& packaging) {
  PythonTests tests{.need_pytest = !packaging.pytest_settings.empty()};
  for (const std::string& path : survey.paths(R"(.*\.py)")) {
    if (is_aside(path) || (!is_test_name(path) && !is_benchmark_name(path))) continue;
    const std::string text = survey.text(path);
    if (finds(text, R"(def test\w*\([^)]*\bbenchmark\b)")) tests.benchmarks.push_back(path);
    if (!fits(file_name(path), R"(test.*\.py|.*_test\.py)") || is_benchmark_name(folder_of(path))) continue;
    const bool is_plain = finds(text, R"((?m)^(async )?def test|^class Test\w*(\(\))?:|^(import|from) pytest)");
    if (is_plain || finds(text, R"(TestCase|(?m)^class Test)")) tests.files.push_back(path);
    tests.need_pytest = tests.need_pytest || is_plain || path.ends_with("_test.py");
  }
  return tests;
}

// The deepest folder that holds them all.
std::string common_folder(const Strings& paths) {
  std::string folder = folder_of(paths[0]);
  for (const std::string& path : paths) {
    while (!folder.empty() && !path.starts_with(folder + "/")) folder = folder_of(folder);
  }
  return folder;
}

std::string check_of(const Survey& survey, const PythonTests& tests, const PythonPackaging& packaging) {
  const std::string folder = common_folder(tests.files);
  const std::string place = folder.empty() ? "" : " " + shell_path(folder);
  if (tests.need_pytest) {
    // pytest does not collect tests.py, nor test.py, unless it is told to.
    const bool is_collected = finds(join(tests.files, "\n"), R"((?m)(^|/)test_[^/]*$|_test\.py$)");
    return fmt::format(" -m pytest -q -x{}{}",
                       !is_collected                                      ? " " + shell_path(tests.files[0])
                       : contains(packaging.pytest_settings, "testpaths") ? ""
                                                                          : place,
                       tests.benchmarks.empty()                              ? ""
                       : contains(packaging.pytest_settings, "no:benchmark") ? " -p benchmark --benchmark-skip"
                                                                             : " --benchmark-skip");
  }
  if (folder.empty() || (survey.has(folder + "/__init__.py") && !folder.starts_with("src/"))) return " -m unittest";
  return " -m unittest discover -s" + place;
}

// A project's addopts are for its tests, and may turn benchmarks off, deselect them, spread them over processes or
// trace them for coverage. Only the options that say how to import them are kept.
std::string without_addopts(const std::string& settings) {
  if (!contains(settings, "addopts")) return "";
  std::string options = " -o addopts=";
  for (const std::string& mode : captures(settings, R"(--import-mode[=\s"',]+(\w+))"))
    options += " --import-mode=" + mode;
  for (const std::string& plugin : captures(settings, R"([\s"'=]-p[\s"',]+([\w.:]+))")) {
    if (plugin != "no:benchmark") options += " -p " + plugin;
  }
  return options;
}

Benchmark pytest_benchmark(const Strings& files, const std::string& settings) {
  std::string places;
  const bool is_collected = fits(file_name(files[0]), R"(test_.*|.*_test\.py)");
  for (const std::string& path : files) places += " " + shell_path(path);
  if (files.size() > k_most_named_modules && is_collected && !common_folder(files).empty())
    places = " " + shell_path(common_folder(files));
  return {.command = fmt::format(
              " -m pytest -q{}{} --benchmark-enable --benchmark-only --benchmark-max-time=0.1 --benchmark-json={}",
              without_addopts(settings), places, k_report),
          .why = "pytest-benchmark; -k EXPRESSION picks cases",
          .rank = Rank::tool,
          .metric = k_tools_time,
          .results = k_report};
}

// The plug-ins without which pytest refuses the project's own settings.
Strings pytest_and_plugins(const PythonTests& tests, const std::string& settings) {
  Strings packages{"pytest"};
  if (!tests.benchmarks.empty() || contains(settings, "--benchmark")) packages.emplace_back("pytest-benchmark");
  if (contains(settings, "--cov")) packages.emplace_back("pytest-cov");
  if (finds(settings, R"(["'\s]-n[\s"'a\d]|--numprocesses)")) packages.emplace_back("pytest-xdist");
  if (contains(settings, "asyncio_mode")) packages.emplace_back("pytest-asyncio");
  return packages;
}

void add_packages(Strings& arguments, const Strings& packages, const Survey& survey) {
  Strings named;
  for (const std::string& requirement : requirements_in(survey, arguments)) named.push_back(package_name(requirement));
  for (const std::string& package : packages) {
    if (!is_among(package, named)) arguments.push_back(package);
  }
}

void add_lone_script(Ecosystem& ecosystem, const Survey& survey) {
  Strings scripts = survey.paths(R"([^/]+\.py)");
  std::erase_if(scripts, [](const std::string& path) {
    return is_test_name(path) || is_benchmark_name(path) ||
           fits(path, R"((setup|noxfile|tasks|manage|check|__init__)\.py)");
  });
  const bool is_alone = scripts.size() == 1 && survey.paths(R"(pyproject\.toml|setup\.py)").empty();
  std::erase_if(scripts, [&](const std::string& path) {
    return !is_alone && path != "main.py" && !contains(survey.text(path), "__main__");
  });
  for (const std::string& path : scripts) {
    const bool is_sure =
        scripts.size() == 1 && !finds(survey.text(path), R"(sys\.argv\[1\]|add_argument\(\s*["']\w|required=True)");
    ecosystem.benchmarks.push_back(plain_program(ecosystem.python + " " + shell_path(path), is_sure));
  }
}

}  // namespace

std::optional<Ecosystem> detect_python(const Survey& survey, const Invocation& given) {
  if (survey.paths(R"(.*\.py)").empty()) return std::nullopt;
  const PythonPackaging packaging = read_python_packaging(survey);
  const PythonTests tests = find_tests(survey, packaging);
  const Strings plugins = pytest_and_plugins(tests, packaging.pytest_settings);
  Strings for_tests = tests.files.empty() || !tests.need_pytest ? Strings() : packaging.for_tests;
  if (!tests.files.empty() && tests.need_pytest) add_packages(for_tests, plugins, survey);
  Strings for_benchmarks = packaging.for_benchmarks;
  if (!tests.benchmarks.empty()) add_packages(for_benchmarks, plugins, survey);
  Strings wanted = for_tests;
  add_each_once(wanted, for_benchmarks);
  const PythonEnvironment environment(survey, packaging, wanted);

  Ecosystem ecosystem{.name = "Python",
                      .program = survey.venv.empty() ? "python3" : "",
                      .sources = packaging.compiles ? std::string("py|pyx|pxd|rs|") + k_native_sources : "py",
                      .steps = [environment](const Strings& needs) { return environment.steps(needs); },
                      .check_needs = for_tests,
                      .env = environment.variables(),
                      .caches = environment.caches(),
                      .python = environment.python(),
                      .builds_others = packaging.compiles};
  if (!tests.files.empty()) ecosystem.check = ecosystem.python + check_of(survey, tests, packaging);
  if (!tests.benchmarks.empty()) {
    Benchmark& benchmark =
        ecosystem.benchmarks.emplace_back(pytest_benchmark(tests.benchmarks, packaging.pytest_settings));
    benchmark.command.insert(0, ecosystem.python);
    benchmark.needs = for_benchmarks;
  }
  add_lone_script(ecosystem, survey);
  const bool runs_script = std::ranges::any_of(given.files, [](const auto& path) { return path.ends_with(".py"); });
  if (runs_script || finds(given.text, R"((?m)(^|[\s/;&(])(python[\d.]*|pytest)\s)")) {
    const bool is_its_benchmark = is_benchmark_name(given.command) && contains(given.command, ecosystem.python);
    ecosystem.benchmarks.push_back({.rank = Rank::given, .needs = is_its_benchmark ? for_benchmarks : Strings()});
  }
  return ecosystem;
}

}  // namespace arbor
