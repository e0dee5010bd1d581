#include "llm/api_key.h"

#include <re2/re2.h>

#include "base/error.h"
#include "base/secrets.h"

namespace arbor {

ApiKey::ApiKey(const ModelSpec& model, const Environment& environment)
    : m_key(environment.contains(model.key_env) ? trim(environment.at(model.key_env)) : ""),
      m_command(model.key_command),
      m_environment(environment) {}

std::string ApiKey::get() {
  constexpr double k_lifetime = 300;
  const std::lock_guard lock(m_mutex);
  if (m_command.empty() || (!m_key.empty() && m_clock.now() < m_expiry)) return m_key;
  const Finished finished = run({.arguments = {"/bin/sh", "-c", m_command},
                                 .environment = m_environment,
                                 .folder = fs::current_path(),
                                 .seconds = 60});
  m_key = trim(finished.out);
  keep_secret(m_key);
  if (!finished.succeeded() || !RE2::FullMatch(m_key, "[[:graph:]]+")) {
    m_key.clear();
    throw Error(Fault::usage,
                "key_command under [model] did not print one key ({}). Make it print the key and nothing else",
                excerpt(last_lines(finished.err, 2), 300));
  }
  m_expiry = m_clock.now() + k_lifetime;
  return m_key;
}

}  // namespace arbor
