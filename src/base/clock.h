#pragma once

#include <chrono>

namespace arbor {

class Clock {
 public:
  virtual ~Clock() = default;
  // Seconds since an arbitrary moment. Never goes back.
  [[nodiscard]] virtual double now() const = 0;
};

class SteadyClock final : public Clock {
 public:
  [[nodiscard]] double now() const override {
    return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
  }
};

}  // namespace arbor
