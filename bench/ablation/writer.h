#pragma once

#include "config/search.h"

namespace arbor {

// The ways of a made-up model that rewrites a kernel. It can use only what its prompt recalls.
struct Temper {
  const char* name = "";
  double habit = 1;      // how strongly it favours a few tweaks, and so repeats those that it is not shown
  double insight = 0;    // the chance that the steps so far suggest the next one
  double confusion = 0;  // what each recalled node adds to the chance of broken code
  double anchoring = 0;  // how much anything recalled keeps it from thinking of another design
};

// The best level that a TreeSearch finds with that writer, as a share of the best that there is. With valleys, some
// tweaks pay only in pairs, and another design starts without any.
double search_with(const Temper& temper, bool has_valleys, const SearchSpec& settings, int expansions, uint64_t seed);

}  // namespace arbor
