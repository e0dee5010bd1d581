#include "store/task.h"

#include <array>

namespace arbor {

std::string_view role_of(Duty duty) {
  return duty == Duty::plan ? "orchestrator" : duty == Duty::write ? "specialist" : "critic";
}

std::string_view name_of(Duty duty) {
  return std::array{"plan", "write", "review", "diagnose", "test"}.at(static_cast<size_t>(duty));
}

std::string_view name_of(Stage stage) {
  return std::array{"proposed", "working", "in_review", "ready", "closed"}.at(static_cast<size_t>(stage));
}

void Bill::add(const Bill& other) {
  usage = {usage.input + other.usage.input, usage.cached + other.usage.cached,
           usage.cache_write + other.usage.cache_write, usage.output + other.usage.output};
  requests += other.requests;
  unpriced += other.unpriced;
  known_dollars += other.known_dollars;
  feared_dollars += other.feared_dollars;
}

}  // namespace arbor
