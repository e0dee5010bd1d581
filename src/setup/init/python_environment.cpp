#include "setup/init/python_environment.h"

#include <fmt/format.h>

#include <algorithm>

#include "setup/init/patterns.h"

namespace arbor {

PythonEnvironment::PythonEnvironment(const Survey& survey, PythonPackaging packaging, const Strings& wanted)
    : m_survey(&survey), m_packaging(std::move(packaging)), m_own(m_packaging.files) {
  add_each_once(m_own, m_packaging.requirements);
  m_lacks_own = lacks_any(m_own) || m_packaging.compiles || (m_packaging.must_install && survey.venv.empty());
  m_is_new = survey.venv.empty() && (m_lacks_own || lacks_any(wanted));
}

std::string PythonEnvironment::python() const {
  if (m_is_new) return ".venv/bin/python";
  return m_survey->venv.empty() ? "python3" : shell_program(m_survey->venv + "/bin/python");
}

bool PythonEnvironment::lacks_any(const Strings& arguments) const {
  return std::ranges::any_of(requirements_in(*m_survey, arguments), [&](const std::string& requirement) {
    // One with a marker may be meant for another Python.
    return !contains(requirement, ";") && !m_survey->python_packages.contains(package_name(requirement));
  });
}

std::string PythonEnvironment::install(const Strings& arguments) const {
  const bool is_uvs = !m_is_new && !m_survey->python_packages.contains("pip") && m_survey->programs.contains("uv");
  std::string command = is_uvs ? "uv pip install -q --python " + python() : python() + " -m pip install -q";
  for (const std::string& argument : arguments) {
    const bool has_path = argument.starts_with("-r") || argument.starts_with("-e");
    command += has_path ? fmt::format(" {} {}", argument.substr(0, 2), shell_path(argument.substr(2)))
                        : " " + shell_word(replace_all(argument, "'", "\""));
  }
  return command;
}

Steps PythonEnvironment::steps(const Strings& needs) const {
  Strings arguments = m_packaging.is_package ? Strings{"-e."} : m_packaging.requirements;
  add_each_once(arguments, m_packaging.files);
  if (!m_is_new && !m_lacks_own) arguments.clear();
  if (lacks_any(needs)) add_each_once(arguments, needs);
  // The build has no network, so its tools are installed beforehand.
  if (m_packaging.compiles) add_each_once(arguments, m_packaging.build_tools);

  Strings setup;
  if (m_is_new) setup.emplace_back("python3 -m venv --system-site-packages .venv");
  if (!arguments.empty()) setup.push_back(install(arguments));
  return {join(setup, " && "), m_packaging.compiles ? install({"--no-deps", "--no-build-isolation", "-e."}) : ""};
}

Strings PythonEnvironment::variables() const {
  Strings variables = variables_among(*m_survey, {"PIP_EXTRA_INDEX_URL", "PIP_TRUSTED_HOST", "UV_INDEX_URL"});
  const bool is_installed = m_packaging.must_install || (m_packaging.is_package && (m_is_new || m_lacks_own));
  if (is_installed || m_survey->variables.contains("PYTHONPATH")) return variables;
  // The checkout's sources must be found, and before any copy that is installed.
  if (!m_survey->paths(R"(src/([^/]+/__init__|[^/]+)\.py)").empty() && !m_survey->has("src/__init__.py")) {
    variables.emplace_back(m_packaging.is_package ? "PYTHONPATH=src" : "PYTHONPATH=src:.");
  } else if (!m_survey->paths(R"((?i)[^/]*bench[^/]*/.*\.py|[^/]+/[^/]*bench[^/]*\.py)").empty()) {
    variables.emplace_back("PYTHONPATH=.");
  }
  return variables;
}

// Where libraries keep the code that they compile as the program runs.
Strings PythonEnvironment::caches() const {
  const std::string requirements = join(requirements_in(*m_survey, m_own), " ");
  Strings caches;
  if (finds(requirements, R"((?i)\b(torch|triton|vllm|sglang)\b)")) caches = {"~/.triton", "~/.cache/torch_extensions"};
  if (finds(requirements, R"((?i)\bcupy)")) caches.emplace_back("~/.cupy");
  return caches;
}

}  // namespace arbor
