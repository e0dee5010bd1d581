#pragma once

#include <optional>
#include <string>

#include "store/verdict.h"

namespace arbor {

// `metrics` has "SHAPE/seconds" for each shape of a kernel. `floors` has the shape's "flops" and "bytes", and the least
// that they take on this machine: "compute_seconds", "memory_seconds" and "launch_seconds".

// Nothing if no shape has both.
std::optional<Roofline> roofline_of(const Metrics& metrics, const Metrics& floors);

// Says so if some shape took far less time than the machine needs for it.
std::optional<std::string> beyond_hardware(const Metrics& metrics, const Metrics& floors);

// What ncu counts for one kernel, as percentages of the peak.
struct Counters {
  double compute = 0;
  double memory = 0;
  std::optional<double> occupancy;
};

Roofline roofline_of(const Counters& counters);

}  // namespace arbor
