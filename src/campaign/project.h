#pragma once

#include "exec/git.h"
#include "knowledge/playbook.h"
#include "spec/spec.h"

namespace arbor {

// Where one campaign lives: a repository, and a configuration file in it.
class Project {
 public:
  // `config` is what --config gave, or empty. The file need not exist.
  Project(const fs::path& current_folder, const std::string& config);

  [[nodiscard]] const Repository& repository() const { return m_repository; }
  [[nodiscard]] const std::string& name() const { return m_name; }  // "best" for arbor.toml
  [[nodiscard]] std::string branch() const { return "arbor/" + m_name; }
  [[nodiscard]] fs::path state_folder() const { return m_repository.root() / ".arbor"; }
  [[nodiscard]] fs::path folder() const { return state_folder() / "campaigns" / m_name; }
  [[nodiscard]] fs::path database() const { return folder() / "tree.db"; }

  // Throws a usage Error if it is missing or too large.
  [[nodiscard]] std::string read_config() const;
  // `playbooks` may be empty, and then any name passes.
  [[nodiscard]] Spec parse_config(const std::string& text, const std::vector<Playbook>& playbooks,
                                  SpecContext context = {}) const;

 private:
  Repository m_repository;
  fs::path m_config;
  std::string m_name = "best";
};

}  // namespace arbor
