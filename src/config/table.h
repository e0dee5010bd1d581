#pragma once

#include <toml++/toml.h>

#include <map>
#include <optional>
#include <string>

#include "base/text.h"

namespace arbor {

// As UTF-8. The manual lets arbor.toml be in UTF-16 or Latin-1 too, where all other text must be UTF-8.
std::string decode_toml(std::string_view bytes, const std::string& file);

// Parses TOML in any of those. Throws a usage Error with the file and line.
toml::table parse_toml(std::string_view bytes, const std::string& file);

// Typed, forgiving access to one TOML table. Each mistake throws a usage Error with the file, line and key.
class Table {
 public:
  // `table` must outlive this object. It may be null: an absent table has no keys.
  Table(const toml::table* table, std::string file, std::string path = "");

  // Refuses any key but these, with the nearest of them.
  void allow_only(const Strings& known) const;
  [[noreturn]] void fail(std::string_view key, std::string_view problem) const;

  [[nodiscard]] const toml::node* find(std::string_view key) const;
  [[nodiscard]] Strings keys() const;  // in the file's order
  [[nodiscard]] Table table(std::string_view key) const;
  [[nodiscard]] std::vector<Table> tables(std::string_view key) const;

  [[nodiscard]] std::string text(std::string_view key) const;  // empty if absent
  [[nodiscard]] Strings texts(std::string_view key) const;     // one string is a list of one
  [[nodiscard]] std::string choice(std::string_view key, const Strings& choices) const;
  [[nodiscard]] std::optional<bool> flag(std::string_view key) const;
  [[nodiscard]] std::optional<double> number(std::string_view key) const;  // zero or more
  [[nodiscard]] std::optional<int64_t> count(std::string_view key) const;
  [[nodiscard]] std::optional<int64_t> count_within(std::string_view key, int64_t least, int64_t most) const;
  [[nodiscard]] std::optional<double> duration(std::string_view key) const;
  [[nodiscard]] std::optional<double> bytes(std::string_view key) const;
  // A string, number or boolean, as text.
  [[nodiscard]] std::optional<std::string> scalar(std::string_view key) const;
  // All of it, with `texts` in place of the values of the same keys.
  [[nodiscard]] std::string json(const std::map<std::string, std::string>& texts) const;

 private:
  [[nodiscard]] std::string qualified(std::string_view key) const;

  const toml::table* m_table;
  std::string m_file;
  std::string m_path;
};

std::optional<std::string> scalar_text(const toml::node& node);

// UTF-8 text as a TOML string on one line.
std::string toml_string(const std::string& text);

}  // namespace arbor
