#pragma once

#include <fmt/core.h>

#include <cstring>
#include <stdexcept>
#include <string>

namespace arbor {

// Who has to act. A candidate's own failure is never an Error: it is a recorded result.
enum class Fault { usage, baseline, machine, interrupted };

// Ends the command. The message names the cause and the remedy.
class Error : public std::runtime_error {
 public:
  template <typename... Args>
  Error(Fault fault, fmt::format_string<Args...> format, Args&&... args)
      : std::runtime_error(fmt::format(format, std::forward<Args>(args)...)), m_fault(fault) {}

  [[nodiscard]] Fault fault() const { return m_fault; }

 private:
  Fault m_fault;
};

// The Error for a failed system call; `doing` reads on from "cannot".
[[nodiscard]] inline Error system_error(const std::string& doing, int code = errno) {
  if (code == ENOSPC || code == EDQUOT || code == EFBIG) {
    return {Fault::machine, "cannot {}: the disk is full. Free some space and run the command again", doing};
  }
  return {Fault::machine, "cannot {}: {}", doing, std::strerror(code)};
}

}  // namespace arbor
