#pragma once

#include <deque>
#include <set>

#include "config/spec.h"
#include "store/node.h"

namespace arbor {

// The Critic's watch over the whole campaign, for what no single node shows. Nothing here has an effect.

// Something that only the person can put right.
struct Alarm {
  std::string text;
  bool must_stop = false;
};

// Sees a disk fill up before it is full.
class DiskWatch {
 public:
  explicit DiskWatch(std::string folder) : m_folder(std::move(folder)) {}
  // Call after each step. `steps_left` is how many more the budget may allow. Each kind of alarm comes once.
  std::optional<Alarm> tell(double free_bytes, double steps_left);

 private:
  std::string m_folder;
  std::deque<double> m_free;
  bool m_has_warned = false;
};

// Sees one unchanged version get slower, or use more memory, as the campaign goes on.
class DriftWatch {
 public:
  // `objective` must outlive it.
  explicit DriftWatch(const Objective& objective) : m_objective(objective) {}
  std::optional<Alarm> tell(const Node& node);

 private:
  const Objective& m_objective;
  NodeId m_incumbent = -1;
  std::map<std::string, std::vector<double>> m_seen;
  std::set<std::string> m_warned;
};

}  // namespace arbor
