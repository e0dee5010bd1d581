#pragma once

#include "store/database.h"
#include "store/records.h"

namespace arbor {

// How other processes reach a running campaign: the only part of its file that they may write.
class Inbox {
 public:
  // `database` must outlive it.
  explicit Inbox(const Database& database) : m_database(database) {}

  // Returns the request's ticket.
  [[nodiscard]] int64_t post(const Request& request) const;
  // Those with no answer yet, by ticket.
  [[nodiscard]] std::map<int64_t, Request> requests() const;
  void answer(int64_t ticket, const Reply& reply) const;
  [[nodiscard]] std::optional<Reply> reply_to(int64_t ticket) const;
  void cancel(int64_t ticket) const;

 private:
  const Database& m_database;
};

}  // namespace arbor
