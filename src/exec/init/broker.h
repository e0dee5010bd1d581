#pragma once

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

  const Job& m_job;
  Territory& m_territory;
  Records m_records;
  Traps m_traps;
  Descriptor m_rules, m_events;
};

}  // namespace arbor::init
