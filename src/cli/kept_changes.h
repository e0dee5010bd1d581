#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "campaign/summary.h"

namespace arbor {

// What a report shows of one change in the best version.
struct KeptChange {
  NodeId node = k_root;
  std::string title;
  Strings settings;  // how to have its knobs and playbook steps without Arbor
  std::string diff;  // whole lines, from the start
  int64_t lines_left_out = 0;
};

// The last 20, oldest first. Their diffs have at most `diff_bytes` in all.
std::vector<KeptChange> kept_changes(const Summary& summary, size_t diff_bytes);

}  // namespace arbor
