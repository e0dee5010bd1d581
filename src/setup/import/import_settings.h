#pragma once

#include <map>
#include <optional>

#include "base/error.h"
#include "base/files.h"
#include "base/text.h"

namespace arbor {

// A task's configuration, by dotted keys such as "evaluator.timeout" and "llm.models.0.name". A null is absent.
// A value of the wrong kind is a usage Error that names its file and key.
class TaskSettings {
 public:
  void read_yaml(const fs::path& file);
  // Has no effect on a key that is set already.
  void add(const std::string& key, Strings items, const fs::path& file);
  // Makes the keys of one top-level section known under another too.
  void alias(const std::string& from, const std::string& to);

  [[nodiscard]] std::string text(const std::string& key) const;
  [[nodiscard]] std::optional<double> number(const std::string& key) const;
  // Nothing for zero or less, which the peers use for "no limit".
  [[nodiscard]] std::optional<double> limit(const std::string& key) const;
  [[nodiscard]] bool is_off(const std::string& key) const;
  // A single value is a list of one.
  [[nodiscard]] Strings list(const std::string& key) const;
  // The keys under `table`, without its name.
  [[nodiscard]] Strings keys_of(const std::string& table) const;

  // `problem` reads on from the key.
  [[nodiscard]] Error mistake(const std::string& key, const std::string& problem) const;

 private:
  struct Setting {
    Strings items;
    fs::path file;
  };

  std::map<std::string, Setting> m_settings;
};

// A script or a configuration of the task, as UTF-8.
std::string read_task_text(const fs::path& file);

}  // namespace arbor
