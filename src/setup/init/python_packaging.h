#pragma once

#include "setup/init/survey.h"

namespace arbor {

// What a Python project declares, in pyproject.toml, setup.py, setup.cfg and requirements files.
struct PythonPackaging {
  bool is_package = false;            // pip can install it
  bool compiles = false;              // it has extension modules
  bool must_install = false;          // it cannot run from its sources, or not all of its requirements can be read
  Strings requirements;               // of the package itself
  Strings files;                      // arguments for pip that install the rest: "-rrequirements.txt"
  Strings for_tests, for_benchmarks;  // the same
  Strings build_tools;
  std::string pytest_settings;
};

PythonPackaging read_python_packaging(const Survey& survey);

// The requirements that such arguments for pip come to.
Strings requirements_in(const Survey& survey, const Strings& arguments);

}  // namespace arbor
