#pragma once

#include "base/text.h"

namespace arbor {

struct Hardware {
  std::string architecture, cpu;
  int cores = 1;
  double memory = 0;
  Strings features;  // the instruction sets that matter for speed
  Strings caches;    // "L2 1024K"
  Strings gpus;
};

// Found out once, as asking for the GPUs can take seconds.
const Hardware& this_machine();

// In bytes.
double physical_memory();
// Bytes that could be taken now without swapping.
double available_memory();
std::string describe(const Hardware& hardware);

}  // namespace arbor
