#pragma once

#include <map>

#include "workload/readings.h"

namespace arbor {

// The numbers of a benchmark tool, by case. A tool repeats a case when it is asked to, and then the median counts.
class Cases {
 public:
  // `name` may be empty.
  void add(const std::string& name, const std::string& field, const Quantity& quantity);
  void fail(const std::string& what) { m_failure = what; }
  void report_to(const Listener& listener) const;

 private:
  std::map<std::string, std::pair<std::vector<double>, std::string>> m_values;  // with their unit
  std::string m_failure;
};

}  // namespace arbor
