#pragma once

#include "setup/init/ecosystem.h"
#include "setup/init/python_packaging.h"

namespace arbor {

// Which Python runs the project, and what must be installed for it. That is the repository's own environment if it has
// one, else `python3` if that lacks nothing, else a new environment, which only the checkouts get.
class PythonEnvironment {
 public:
  // `wanted` is what the tests and benchmarks need, as arguments for pip. `survey` must outlive it.
  PythonEnvironment(const Survey& survey, PythonPackaging packaging, const Strings& wanted);

  [[nodiscard]] std::string python() const;
  // `needs` is the part of `wanted` that is used.
  [[nodiscard]] Steps steps(const Strings& needs) const;
  [[nodiscard]] Strings variables() const;
  [[nodiscard]] Strings caches() const;

 private:
  [[nodiscard]] bool lacks_any(const Strings& arguments) const;
  [[nodiscard]] std::string install(const Strings& arguments) const;

  const Survey* m_survey;
  PythonPackaging m_packaging;
  Strings m_own;  // what the project itself needs
  bool m_lacks_own = false, m_is_new = false;
};

}  // namespace arbor
