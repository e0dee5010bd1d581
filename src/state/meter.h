#pragma once

#include <cmath>
#include <cstdint>
#include <functional>

#include "base/clock.h"

namespace arbor {

// How far the meter may go: a total of runs, and a moment on its clock.
struct Allowance {
  int64_t runs = INT64_MAX;
  double until = INFINITY;
};

// Counts runs of the benchmark, and says whether more are affordable.
class Meter {
 public:
  // `on_run` is called before each run starts, so a run that a kill cuts short is still paid for.
  Meter(const Clock& clock, std::function<void()> on_run) : m_clock(clock), m_on_run(std::move(on_run)) {}

  // A candidate that looks like a winner may go on to `stretched`, as stopping it would waste what it has cost.
  void allow(const Allowance& usual, const Allowance& stretched) {
    m_usual = usual;
    m_stretched = stretched;
  }
  void allow(const Allowance& allowance) { allow(allowance, allowance); }

  [[nodiscard]] bool affords(int64_t runs, double seconds, bool stretch = false) const {
    const Allowance& allowance = stretch ? m_stretched : m_usual;
    return runs <= allowance.runs - m_runs && seconds <= allowance.until - now();
  }
  // For a meter elsewhere: what is left, counted from now.
  [[nodiscard]] Allowance rest(bool stretch) const {
    const Allowance& allowance = stretch ? m_stretched : m_usual;
    return {allowance.runs - m_runs, allowance.until - now()};
  }

  [[nodiscard]] double seconds_left() const { return m_stretched.until - now(); }

  void count_run() {
    ++m_runs;
    m_on_run();
  }
  [[nodiscard]] int64_t runs() const { return m_runs; }
  [[nodiscard]] double now() const { return m_clock.now(); }

 private:
  const Clock& m_clock;
  std::function<void()> m_on_run;
  Allowance m_usual, m_stretched;
  int64_t m_runs = 0;
};

}  // namespace arbor
