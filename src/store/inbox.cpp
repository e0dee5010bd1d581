#include "store/inbox.h"

#include "store/codec.h"

namespace arbor {

int64_t Inbox::post(const Request& request) const {
  return std::stoll(m_database.run("INSERT INTO inbox (request) VALUES (?) RETURNING id", {encode(request)}).at(0));
}

std::map<int64_t, Request> Inbox::requests() const {
  std::map<int64_t, Request> waiting;
  for (const Strings& row : m_database.rows("SELECT id, request FROM inbox WHERE reply IS NULL"))
    waiting[std::stoll(row[0])] = decode<Request>(row[1]);
  return waiting;
}

void Inbox::answer(int64_t ticket, const Reply& reply) const {
  m_database.run("UPDATE inbox SET reply = ? WHERE id = ?", {encode(reply), ticket});
}

std::optional<Reply> Inbox::reply_to(int64_t ticket) const {
  const Strings replies = m_database.run("SELECT reply FROM inbox WHERE id = ? AND reply IS NOT NULL", {ticket});
  return replies.empty() ? std::nullopt : std::optional(decode<Reply>(replies[0]));
}

void Inbox::cancel(int64_t ticket) const {
  m_database.run("DELETE FROM inbox WHERE id = ?", {ticket});
}

}  // namespace arbor
