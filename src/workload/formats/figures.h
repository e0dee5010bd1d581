#pragma once

#include <map>
#include <vector>

#include "config/knob.h"
#include "workload/formats/readings.h"

namespace arbor {

// What an output says of one metric or case.
struct Figure {
  std::string name;  // the reading's; or its identity, where several cases would share that name
  Reading reading;
  std::optional<Quantity> rival;  // a second, different value
};

// Keeps the clearest reading of each metric and case, and never takes two cases for one.
class Figures {
 public:
  static constexpr size_t k_most = 100'000;

  void add(const Reading& reading);
  [[nodiscard]] bool is_full() const { return m_count > k_most; }
  // In the order of their names.
  [[nodiscard]] std::vector<Figure> named() const;

 private:
  std::map<std::string, std::map<std::string, Figure>> m_found;  // by name, and then by identity
  size_t m_count = 0;
};

// A knob's value in the name of a tool's case makes no other case, and nor does a seed or a temporary folder in one of
// hyperfine's commands. Gives each such figure the name that it has among the keys of `baseline`.
void take_baseline_names(std::vector<Figure>& figures, const std::map<std::string, std::string>& baseline,
                         const std::vector<Knob>& knobs, std::string_view tool);

}  // namespace arbor
