#pragma once

#include "state/meter.h"

namespace arbor {

// While it lives, the meter's time ends at `until`, be that sooner or later than the budget's.
class Deadline {
 public:
  Deadline(Meter& meter, double until) : m_meter(meter), m_usual(in_force(false)), m_stretched(in_force(true)) {
    meter.allow({m_stretched.runs, until});
  }
  Deadline(const Deadline&) = delete;
  Deadline& operator=(const Deadline&) = delete;
  ~Deadline() { m_meter.allow(m_usual, m_stretched); }

 private:
  [[nodiscard]] Allowance in_force(bool stretch) const {
    const Allowance rest = m_meter.rest(stretch);
    return {rest.runs + m_meter.runs(), rest.until + m_meter.now()};
  }

  Meter& m_meter;
  Allowance m_usual, m_stretched;
};

}  // namespace arbor
