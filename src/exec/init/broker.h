#pragma once

#include <map>

#include "exec/init/request.h"

namespace arbor::init {

// Starts commands under Landlock and a seccomp filter, and answers the system calls that Landlock cannot judge.
// A command that needs neither is just started.
class Broker {
 public:
  Broker(const Job& job, Territory& territory);
  Broker(const Broker&) = delete;
  Broker& operator=(const Broker&) = delete;
  ~Broker();

  // As start_child().
  int start(const char* const* arguments);

  // Call serve() whenever this can be read.
  [[nodiscard]] int descriptor() const { return m_events; }
  void serve();

 private:
  void answer(int listener);
  static bool deliver(int listener, const seccomp_notif& call, Reply& reply);

  const Job& m_job;
  Territory& m_territory;
  Records m_records;
  Traps m_traps;
  // By thread. An interrupted call is made again, and must not take effect twice.
  std::map<uint32_t, std::pair<seccomp_data, Reply>> m_undelivered;
  Descriptor m_rules, m_events;
};

}  // namespace arbor::init
