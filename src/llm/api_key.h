#pragma once

#include <mutex>

#include "base/clock.h"
#include "config/team.h"
#include "exec/process.h"

namespace arbor {

// A model's key: that in its variable, or what its key_command prints. Threads may share it.
class ApiKey {
 public:
  explicit ApiKey(std::string key) : m_key(std::move(key)) {}
  // The command runs outside the sandbox, with `environment`.
  ApiKey(const ModelSpec& model, const Environment& environment);

  // Such a command's keys are short-lived, so it runs again after some minutes. Throws a usage Error if it fails.
  std::string get();

 private:
  std::mutex m_mutex;
  std::string m_key, m_command;
  Environment m_environment;
  SteadyClock m_clock;
  double m_expiry = 0;
};

}  // namespace arbor
