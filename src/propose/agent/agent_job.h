#pragma once

#include "build/commands.h"
#include "propose/agent/outside_agent.h"

namespace arbor {

// As the host has it, with the scripts that its command names read.
OutsideAgent agent_on_this_machine(const AgentSpec& spec, const fs::path& root);

// One run of an outside agent in a checkout. A preset works on copies of its own files, so that it cannot change the
// user's settings, and only a login that it renews is written back.
class AgentJob {
 public:
  // `agent` must outlive it.
  AgentJob(const OutsideAgent& agent, Commands& commands, const Checkout& checkout, const Candidate& version,
           const std::string& brief);
  AgentJob(const AgentJob&) = delete;
  AgentJob& operator=(const AgentJob&) = delete;
  ~AgentJob();

  Job job;

 private:
  struct Login {
    fs::path copy, original;
    std::string before;
  };

  Mount copy_of(const fs::path& state, size_t number);

  const OutsideAgent& m_agent;
  fs::path m_copies;
  std::vector<Login> m_logins;
};

}  // namespace arbor
