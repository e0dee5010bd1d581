#pragma once

#include <nlohmann/json.hpp>

#include "workload/formats/cases.h"

namespace arbor {

// Reads the JSON values of one output. NaN and Infinity are accepted, a repeated key is reported twice, and nesting
// stops at 64 levels.
class JsonReadings {
 public:
  JsonReadings(const Listener& listener, Cases& cases) : m_listener(listener), m_cases(cases) {}

  // Reads the object or array at the start of `text`, and returns its length; 0 if it is not JSON.
  size_t read(std::string_view text);
  // The bytes that it has looked through in what was not JSON.
  [[nodiscard]] size_t wasted() const { return m_wasted; }
  // After the last value.
  void finish();

 private:
  void read_record(const nlohmann::json& record);

  const Listener& m_listener;
  Cases& m_cases;
  nlohmann::json m_previous_report;
  // The readings of each object that has a name, by identity. They are cases if objects of several names have them.
  std::map<std::string, std::vector<std::pair<std::string, Reading>>> m_named;
  size_t m_wasted = 0;
};

}  // namespace arbor
