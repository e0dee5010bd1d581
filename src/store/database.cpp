#include "store/database.h"

#include <sqlite3.h>

#include "base/error.h"
#include "base/secrets.h"

namespace arbor {

Database::Database(const fs::path& path, IfMissing if_missing, std::string remedy)
    : m_path(path), m_remedy(std::move(remedy)), m_connection(nullptr, sqlite3_close_v2) {
  sqlite3* connection = nullptr;
  const int result =
      sqlite3_open_v2(path.c_str(), &connection,
                      SQLITE_OPEN_READWRITE | (if_missing == IfMissing::create ? SQLITE_OPEN_CREATE : 0), nullptr);
  m_connection.reset(connection);
  if (result != SQLITE_OK) fail();
  sqlite3_busy_timeout(connection, 30000);
  // With a write-ahead log, this loses nothing when Arbor is killed, and only the last steps when the power fails.
  run("PRAGMA synchronous = NORMAL");
}

void Database::fail() const {
  const int code = sqlite3_errcode(m_connection.get());
  const int cause = sqlite3_system_errno(m_connection.get());
  std::error_code unknown;
  const bool no_room = fs::space(m_path.parent_path(), unknown).available < (1U << 20);
  if (code == SQLITE_FULL || ((code == SQLITE_IOERR || code == SQLITE_CANTOPEN) && (no_room || cause == EFBIG))) {
    throw system_error("write " + m_path.string(), ENOSPC);
  }
  const bool damaged = code == SQLITE_CORRUPT || code == SQLITE_NOTADB;
  throw Error(Fault::machine, "cannot use {}: {}. {}", m_path.string(), sqlite3_errmsg(m_connection.get()),
              damaged ? "The database is damaged; " + m_remedy : "Check the disk and the folder's permissions");
}

sqlite3_stmt* Database::prepared_for(const char* sql) const {
  if (const auto known = m_statements.find(sql); known != m_statements.end()) return known->second.get();
  sqlite3_stmt* prepared = nullptr;
  if (sqlite3_prepare_v2(m_connection.get(), sql, -1, &prepared, nullptr) != SQLITE_OK) fail();
  m_statements[sql].reset(prepared, sqlite3_finalize);
  return prepared;
}

std::vector<Strings> Database::rows(const char* sql, const std::vector<Value>& values) const {
  const std::lock_guard lock(*m_mutex);
  sqlite3_stmt* prepared = prepared_for(sql);
  const std::unique_ptr<sqlite3_stmt, int (*)(sqlite3_stmt*)> in_use(prepared, [](sqlite3_stmt* done) {
    sqlite3_reset(done);
    return sqlite3_clear_bindings(done);
  });
  int index = 0;
  for (const Value& value : values) {
    const bool is_text = std::holds_alternative<std::string>(value);
    const std::string text = is_text ? redacted(std::get<std::string>(value)) : "";
    const int result = is_text ? sqlite3_bind_text64(prepared, ++index, text.data(), text.size(), SQLITE_TRANSIENT,
                                                     SQLITE_UTF8)  // NOLINT(performance-no-int-to-ptr)
                               : sqlite3_bind_int64(prepared, ++index, std::get<int64_t>(value));
    if (result != SQLITE_OK) fail();
  }
  std::vector<Strings> found;
  int result = SQLITE_OK;
  while ((result = sqlite3_step(prepared)) == SQLITE_ROW) {
    Strings& row = found.emplace_back();
    for (int column = 0; column < sqlite3_column_count(prepared); ++column) {
      const auto* text = reinterpret_cast<const char*>(sqlite3_column_text(prepared, column));
      row.emplace_back(text == nullptr ? "" : text);
    }
  }
  if (result != SQLITE_DONE) fail();
  return found;
}

Strings Database::run(const char* sql, const std::vector<Value>& values) const {
  Strings column;
  for (Strings& row : rows(sql, values)) column.push_back(std::move(row.at(0)));
  return column;
}

bool Database::has(const Schema& schema) const {
  const int format = std::stoi(run("PRAGMA user_version").at(0));
  if (format > schema.format) {
    throw Error(Fault::usage, "{} has format {}, and this Arbor reads up to {}. Use a newer Arbor", m_path.string(),
                format, schema.format);
  }
  return format > 0;
}

void Database::lay_out(const Schema& schema) const {
  if (has(schema)) return;
  use_write_ahead_log();
  transaction([&] {
    if (has(schema)) return;  // another process was first
    for (const auto statement : split(schema.statements, ";")) run(std::string(statement).c_str());
    run(fmt::format("PRAGMA user_version = {}", schema.format).c_str());
  });
}

void Database::use_write_ahead_log() const {
  // Where two processes make the file at once, SQLite turns one away without waiting.
  for (int tries = 0;
       sqlite3_exec(m_connection.get(), "PRAGMA journal_mode = WAL", nullptr, nullptr, nullptr) != SQLITE_OK; ++tries) {
    if (sqlite3_errcode(m_connection.get()) != SQLITE_BUSY || tries > 200) fail();
    sqlite3_sleep(10);
  }
}

void Database::transaction(const std::function<void()>& work) const {
  const std::lock_guard lock(*m_mutex);
  if (sqlite3_get_autocommit(m_connection.get()) == 0) return work();  // as a part of one that is open
  run("BEGIN IMMEDIATE");
  try {
    work();
    run("COMMIT");
  } catch (...) {
    sqlite3_exec(m_connection.get(), "ROLLBACK", nullptr, nullptr, nullptr);
    throw;
  }
}

}  // namespace arbor
