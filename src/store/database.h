#pragma once

#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <variant>
#include <vector>

#include "base/files.h"
#include "base/text.h"

struct sqlite3;
struct sqlite3_stmt;

namespace arbor {

struct Schema {
  int format = 1;
  std::string_view statements;  // between semicolons
};

// One SQLite connection in WAL mode, which threads may share. Each failure throws a machine Error that names the file
// and the remedy.
class Database {
 public:
  using Value = std::variant<int64_t, std::string>;

  enum class IfMissing { create, fail };

  // `remedy` is what to do if it is damaged.
  Database(const fs::path& path, IfMissing if_missing,
           std::string remedy = "`arbor run --fresh` sets it aside and starts again");

  // Runs one statement and returns its rows, as text.
  [[nodiscard]] std::vector<Strings> rows(const char* sql, const std::vector<Value>& values = {}) const;
  // The same, with only the first column of each.
  Strings run(const char* sql, const std::vector<Value>& values = {}) const;

  // All of `work` is stored, or none of it.
  void transaction(const std::function<void()>& work) const;
  // False for a new file. Throws a usage Error if it has a newer format.
  [[nodiscard]] bool has(const Schema& schema) const;
  // Makes the tables, unless they are there. Several processes may try at once.
  void lay_out(const Schema& schema) const;

 private:
  sqlite3_stmt* prepared_for(const char* sql) const;
  void use_write_ahead_log() const;
  [[noreturn]] void fail() const;

  fs::path m_path;
  std::string m_remedy;
  std::unique_ptr<std::recursive_mutex> m_mutex = std::make_unique<std::recursive_mutex>();
  std::unique_ptr<sqlite3, int (*)(sqlite3*)> m_connection;
  mutable std::map<std::string, std::shared_ptr<sqlite3_stmt>, std::less<>> m_statements;  // by their text
};

}  // namespace arbor
