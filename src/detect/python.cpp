#include <fmt/format.h>

#include <algorithm>

#include "detect/ecosystem.h"
#include "detect/patterns.h"
#include "detect/python_packaging.h"

namespace arbor {
namespace {

constexpr const char* k_new_venv = ".venv";
constexpr const char* k_report = "benchmark.json";
constexpr size_t k_most_named_files = 3;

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
                       tests.benchmarks.empty() ? "" : " --benchmark-skip");
  }
  if (folder.empty() || (survey.has(folder + "/__init__.py") && !folder.starts_with("src/"))) return " -m unittest";
  return " -m unittest discover -s" + place;
}

Benchmark pytest_benchmark(const Strings& files) {
  std::string places;
  const bool is_collected = fits(file_name(files[0]), R"(test_.*|.*_test\.py)");
  for (const std::string& path : files) places += " " + shell_path(path);
  if (files.size() > k_most_named_files && is_collected && !common_folder(files).empty())
    places = " " + shell_path(common_folder(files));
  return {.command = fmt::format(" -m pytest -q{} --benchmark-only --benchmark-max-time=0.1 --benchmark-json={}",
                                 places, k_report),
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

bool lacks_any(const Survey& survey, const Strings& arguments) {
  return std::ranges::any_of(requirements_in(survey, arguments), [&](const std::string& requirement) {
    // One with a marker may be meant for another Python.
    return !contains(requirement, ";") && !survey.python_packages.contains(package_name(requirement));
  });
}

std::string pip_arguments(const Strings& arguments) {
  std::string text;
  for (const std::string& argument : arguments) {
    const bool has_option = argument.starts_with("-r") || argument.starts_with("-e");
    text += has_option ? fmt::format(" {} {}", argument.substr(0, 2), shell_path(argument.substr(2)))
                       : " " + shell_word(argument);
  }
  return text;
}

// The folders in which libraries keep the code that they compile as the program runs.
Strings caches_of(const std::string& requirements) {
  Strings caches;
  if (finds(requirements, R"((?i)\b(torch|triton|vllm|sglang)\b)")) caches = {"~/.triton", "~/.cache/torch_extensions"};
  if (finds(requirements, R"((?i)\bcupy)")) caches.emplace_back("~/.cupy");
  return caches;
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
    ecosystem.benchmarks.push_back(
        {ecosystem.python + " " + shell_path(path),
         is_sure ? "the only program; add arguments that give it real work" : "add arguments that give it real work",
         is_sure ? Rank::lone : Rank::doubtful});
  }
}

}  // namespace

std::optional<Ecosystem> detect_python(const Survey& survey, const Invocation& given) {
  if (survey.paths(R"(.*\.py)").empty()) return std::nullopt;
  const PythonPackaging packaging = read_python_packaging(survey);
  const PythonTests tests = find_tests(survey, packaging);
  Ecosystem ecosystem{.name = "Python", .program = survey.venv.empty() ? "python3" : "", .sources = "py|pyx|pxd"};
  ecosystem.builds_others = packaging.compiles;
  if (packaging.compiles) ecosystem.sources += std::string("|rs|") + k_native_sources;

  // A need is an argument for pip.
  Strings own = packaging.files;
  add_each_once(own, packaging.requirements);
  if (!tests.files.empty() && tests.need_pytest) {
    ecosystem.check_needs = packaging.for_tests;
    add_packages(ecosystem.check_needs, pytest_and_plugins(tests, packaging.pytest_settings), survey);
  }
  Strings for_benchmarks = packaging.for_benchmarks;
  if (!tests.benchmarks.empty())
    add_packages(for_benchmarks, pytest_and_plugins(tests, packaging.pytest_settings), survey);
  const bool lacks_own =
      lacks_any(survey, own) || (packaging.must_install && (survey.venv.empty() || packaging.compiles));
  // A command that names its own Python runs where the user has made it run.
  const bool names_python = finds(given.command, R"((^|[\s;&(])(python[\d.]*|pytest|uv|poetry)\s)");
  const bool lacks = lacks_own || lacks_any(survey, ecosystem.check_needs) ||
                     (!tests.benchmarks.empty() && lacks_any(survey, for_benchmarks));
  const bool makes_venv = survey.venv.empty() && lacks;
  const std::string python = makes_venv            ? std::string(k_new_venv) + "/bin/python"
                             : survey.venv.empty() ? "python3"
                                                   : shell_program(survey.venv + "/bin/python");
  ecosystem.python = python;

  const bool installs_package = packaging.is_package && (makes_venv || lacks_own);
  const bool uses_uv = !survey.venv.empty() && !survey.python_packages.contains("pip");
  const std::string install = uses_uv ? "uv pip install -q --python " + python : python + " -m pip install -q";
  const std::string create = makes_venv ? fmt::format("python3 -m venv --system-site-packages {} && ", k_new_venv) : "";
  ecosystem.steps = [=, survey = &survey](const Strings& needs) {
    Strings arguments = installs_package ? Strings{"-e."} : packaging.requirements;
    add_each_once(arguments, packaging.files);
    add_each_once(arguments, needs);
    Steps steps;
    if (makes_venv || lacks_own || lacks_any(*survey, needs))
      steps.setup = create + (arguments.empty() ? "true" : install + pip_arguments(arguments));
    if (steps.setup.ends_with(" && true")) steps.setup.resize(steps.setup.size() - 8);
    if (!packaging.compiles) return steps;
    // The build has no network, so its tools are installed beforehand.
    steps.setup += " && " + install + pip_arguments(packaging.build_tools);
    steps.build = install + " --no-deps --no-build-isolation -e .";
    return steps;
  };
  if (!installs_package && !survey.paths(R"(src/([^/]+/__init__|[^/]+)\.py)").empty() && !survey.has("src/__init__.py"))
    ecosystem.env.emplace_back("PYTHONPATH=src");
  else if (!installs_package &&
           (!survey.paths(R"((?i)(bench[^/]*|perf|scripts)/.*bench[^/]*\.py|bench[^/]*/.*\.py)").empty()) &&
           !survey.variables.contains("PYTHONPATH"))
    ecosystem.env.emplace_back("PYTHONPATH=.");  // a script in a folder must find the sources above it
  add_each_once(ecosystem.env, variables_among(survey, {"PIP_EXTRA_INDEX_URL", "PIP_TRUSTED_HOST", "UV_INDEX_URL"}));
  ecosystem.caches = caches_of(join(requirements_in(survey, own), " "));

  if (!tests.files.empty()) ecosystem.check = python + check_of(survey, tests, packaging);
  if (!tests.benchmarks.empty()) {
    Benchmark& benchmark = ecosystem.benchmarks.emplace_back(pytest_benchmark(tests.benchmarks));
    benchmark.command.insert(0, python);
    benchmark.needs = for_benchmarks;
  }
  add_lone_script(ecosystem, survey);
  const bool runs_script = std::ranges::any_of(given.files, [](const auto& path) { return path.ends_with(".py"); });
  if (names_python || runs_script || finds(given.text, R"((?m)(^|[\s/])(python[\d.]*|pytest)\s)"))
    ecosystem.benchmarks.push_back({.rank = Rank::given, .needs = makes_venv ? for_benchmarks : Strings()});
  return ecosystem;
}

}  // namespace arbor
