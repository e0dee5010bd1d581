#include "setup/init/python_packaging.h"

#include <fmt/format.h>

#include <algorithm>

#include "setup/init/manifests.h"
#include "setup/init/patterns.h"

namespace arbor {
namespace {

using View = toml::node_view<const toml::node>;

// What a development group holds beside what its tests need.
constexpr const char* k_other_tools =
    "ruff|black|flake8.*|isort|mypy.*|pyright|ty|pylint|pre-commit|tox.*|nox|sphinx.*|mkdocs.*|furo|twine|build|wheel|"
    "types-.*|ipython|jupyter.*|codecov|coveralls|bump.*|towncrier";

// A list of requirements, or Poetry's table of them.
Strings requirements_at(View group) {
  Strings found;
  for (size_t i = 0; group[i]; ++i) {
    if (group[i].is_string()) found.push_back(group[i].value_or(""));
  }
  if (const toml::table* table = group.as_table()) {
    for (const auto& [name, version] : *table) {
      if (name != "python") found.emplace_back(name.str());
    }
  }
  return found;
}

// From the first of `names` that the project has, as an extra, a group or a file.
Strings group_of(const Survey& survey, const toml::table& pyproject, const Strings& names) {
  const std::string own = package_name(pyproject["project"]["name"].value_or(""));
  for (const std::string& name : names) {
    for (const View group : {pyproject["project"]["optional-dependencies"][name], pyproject["dependency-groups"][name],
                             pyproject["tool"]["poetry"]["group"][name]["dependencies"]}) {
      Strings found = requirements_at(group);
      std::erase_if(found, [](const std::string& entry) { return fits(package_name(entry), k_other_tools); });
      for (std::string& entry : found) {
        if (package_name(entry) == own) entry = "-e." + capture(entry, R"((\[.*\]))");
      }
      if (!found.empty()) return found;
    }
    const Strings files = survey.paths(fmt::format(R"((requirements[-_./]{0}|{0}[-_/]requirements)\.txt)", name));
    if (!files.empty()) return {"-r" + files[0]};
    if (finds(survey.text("setup.py"), R"((?s)extras_require.*["'])" + name + R"(["']\s*:)"))
      return {"-e.[" + name + "]"};
  }
  return {};
}

}  // namespace

PythonPackaging read_python_packaging(const Survey& survey) {
  const toml::table pyproject = toml_manifest(survey, "pyproject.toml");
  const std::string text = survey.text("pyproject.toml");
  const std::string setup = survey.text("setup.py") + "\n" + survey.text("setup.cfg");
  PythonPackaging packaging{.requirements = requirements_at(pyproject["project"]["dependencies"])};
  add_each_once(packaging.requirements, requirements_at(pyproject["tool"]["poetry"]["dependencies"]));
  packaging.is_package = pyproject.contains("build-system") || survey.has("setup.py");

  packaging.build_tools = requirements_at(pyproject["build-system"]["requires"]);
  if (packaging.build_tools.empty() || contains(text, "setuptools"))
    add_each_once(packaging.build_tools, {"setuptools", "wheel"});

  const bool has_native = std::ranges::any_of(survey.paths(R"(.*\.(c|cc|cpp|cu|pyx|rs))"), [](const std::string& path) {
    return !is_aside(path) && !is_test_name(path);
  });
  packaging.compiles = has_native && (finds(text, "scikit.build|maturin|mesonpy|setuptools.rust|ext-modules") ||
                                      finds(setup, "ext_modules|rust_extensions|cffi_modules|skbuild"));
  packaging.must_install =
      packaging.compiles || finds(setup, R"(install_requires\s*=[ \t]*(\[\s*["']|\w|\n[ \t]+\w))") ||
      finds(text, R"(version[-_]file|write_to|entry-points\.pytest11|dynamic\s*=.*"dependencies")");
  for (const std::string& path : survey.paths(R"((src/)?[^/]+/(__init__|_*version_*|__about__)\.py)"))
    packaging.must_install =
        packaging.must_install || finds(survey.text(path), R"(importlib[._]metadata|import metadata|pkg_resources)");
  packaging.must_install = packaging.must_install && packaging.is_package;

  if (survey.has("requirements.txt") && packaging.requirements.empty()) packaging.files = {"-rrequirements.txt"};
  packaging.for_tests = group_of(survey, pyproject, {"test", "tests", "testing", "dev"});
  packaging.for_benchmarks = group_of(survey, pyproject, {"bench", "benchmark", "benchmarks", "benchmarking"});
  for (const std::string& settings : {text, setup, survey.text("tox.ini"), survey.text("pytest.ini"),
                                      survey.text(".pytest.ini"), survey.text("pytest.toml")})
    packaging.pytest_settings += capture(settings, R"((?s)(\[(?:tool[.:])?pytest[\w.]*\].*?)(?:\n\[|$))");
  return packaging;
}

Strings requirements_in(const Survey& survey, const Strings& arguments) {
  Strings requirements;
  for (const std::string& argument : arguments) {
    if (!argument.starts_with("-r")) requirements.push_back(argument);
    const std::string text = argument.starts_with("-r") ? survey.text(argument.substr(2)) : "";
    add_each_once(requirements, captures(text, R"((?m)^[ \t]*((?:\w|-[er]\b)[^#\n]*))"));
  }
  return requirements;
}

}  // namespace arbor
