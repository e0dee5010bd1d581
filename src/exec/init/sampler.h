#pragma once

#include <cstdint>
#include <map>
#include <string>

namespace arbor::init {

// Samples where the command's threads are, by briefly tracing them. That needs no privilege, no hardware counter and
// no help from the program, so it also works for static binaries.
class Sampler {
 public:
  // Asks each thread that is on a core to stop.
  void interrupt_all();
  // Notes where a stopped thread is, and lets it go on. `status` is from wait().
  void on_stop(int thread, int status);
  // Lines of "COUNT OFFSET FILE". Each mapped file has a line, if only with a count of 0.
  [[nodiscard]] std::string text() const;

 private:
  std::map<std::pair<std::string, uint64_t>, int> m_counts;
};

}  // namespace arbor::init
