#pragma once

#include "config/team.h"
#include "exec/process.h"
#include "llm/model.h"

namespace arbor {

class Table;

// A coding agent as the specialist: how to start it, and what to make of its output. Nothing here has an effect.
class OutsideAgent {
 public:
  // A command that starts with a preset's name (models/agents.toml) gets that preset's arguments, unless it is
  // complete. It gets the preset's credentials, as does one that starts the preset from `scripts`.
  OutsideAgent(const AgentSpec& spec, const Environment& host, const std::string& scripts);

  [[nodiscard]] const std::string& command() const { return m_command; }
  // Its own folders and files; the names in them that it does without; and those that hold a login.
  [[nodiscard]] const std::vector<fs::path>& state() const { return m_state; }
  [[nodiscard]] const Strings& history() const { return m_history; }
  [[nodiscard]] const Strings& logins() const { return m_logins; }
  // Its state, and its logins to a cloud.
  [[nodiscard]] const std::vector<fs::path>& credentials() const { return m_credentials; }
  // The folders in which any other agent may keep its settings.
  [[nodiscard]] const std::vector<fs::path>& settings() const { return m_settings; }
  [[nodiscard]] bool is_preset() const { return m_is_preset; }
  // Whether `env` or its preset gives it this variable.
  [[nodiscard]] bool names(const std::string& variable) const;
  // What it gets of `host`, beyond what any command does.
  [[nodiscard]] Environment variables(const Environment& host) const;

 private:
  void adopt(const Table& preset, const Environment& host, bool takes_variables);

  std::string m_command;
  std::vector<fs::path> m_state, m_credentials, m_settings;
  Strings m_variables, m_history, m_logins;
  Strings m_withheld;            // though its preset's patterns match them
  bool m_gets_settings = false;  // every variable that holds no secret
  bool m_is_preset = false;
};

struct AgentOutput {
  std::optional<Charge> charge;  // nothing if it did not say
  std::string summary;
  std::string error;
  bool lacks_login = false;
  bool is_over_limit = false;  // of its subscription or its account
};

// Knows the formats of Claude Code, Codex, Gemini CLI, opencode and aider by their content.
AgentOutput read_agent_output(const Finished& finished);

}  // namespace arbor
