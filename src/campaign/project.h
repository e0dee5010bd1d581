#pragma once

#include "config/spec.h"
#include "exec/git.h"
#include "knowledge/playbook.h"

namespace arbor {

// Ends the name of a ScratchCampaign.
constexpr const char* k_scratch_ending = "@scratch";

// Where one campaign lives: a repository, and a configuration file in it.
class Project {
 public:
  // `config` is what --config gave, or empty. The file need not exist.
  Project(const fs::path& current_folder, const std::string& config);
  // For a campaign whose name is known. It opens no database, which a cluster's node could not do safely.
  Project(Repository repository, const fs::path& config, std::string name);

  [[nodiscard]] const Repository& repository() const { return m_repository; }
  [[nodiscard]] const std::string& name() const { return m_name; }  // "best" for arbor.toml
  // The one that its campaign chose when it started.
  [[nodiscard]] std::string branch() const;
  [[nodiscard]] fs::path state_folder() const { return m_repository.root() / ".arbor"; }
  [[nodiscard]] fs::path folder() const { return state_folder() / "campaigns" / m_name; }
  [[nodiscard]] fs::path database() const { return folder() / "tree.db"; }

  [[nodiscard]] const fs::path& config_path() const { return m_config; }
  // The same from the repository's root, unless the file is outside it.
  [[nodiscard]] fs::path config_name() const;
  // What a command needs after it to name this campaign: " --config FILE", or nothing for arbor.toml.
  [[nodiscard]] std::string config_option() const;

  // The configuration in force: a stand-in, or the file's. Throws a usage Error if there is none.
  [[nodiscard]] std::string read_config() const;
  // Nothing if it is missing. Throws a usage Error if it is too large.
  [[nodiscard]] std::optional<std::string> read_config_file() const;
  // From now on, read_config() gives `text`.
  void fix_config(std::string text) { m_fixed = std::move(text); }

  // A stand-in is a configuration that came from the command line. The campaign stores it as it does any other, with
  // a mark that makes it count for as long as the file stays as it is now, or stays missing.
  void stand_in(const std::string& text);
  [[nodiscard]] std::optional<std::string> stored_stand_in() const;
  // Whether a campaign's stored configuration is the file's, or stands in for it.
  [[nodiscard]] bool is_source_of(const std::string& stored) const;
  static std::string without_stand_in_mark(const std::string& text);

  // `playbooks` may be empty, and then any name passes.
  [[nodiscard]] Spec parse_config(const std::string& text, const std::vector<Playbook>& playbooks,
                                  SpecContext context = {}) const;

 private:
  [[nodiscard]] std::string stand_in_mark() const;

  Repository m_repository;
  fs::path m_config;
  std::string m_name;
  std::optional<std::string> m_fixed;
};

}  // namespace arbor
