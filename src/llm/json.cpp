#include "llm/json.h"

#include <algorithm>
#include <cmath>

#include "base/nesting.h"

namespace arbor {

Json parse_json(std::string_view text) {
  Json value = is_modest_json(text) ? Json::parse(text, nullptr, false) : Json();
  if (value.is_discarded()) value = nullptr;
  return value;
}

std::string json_text(const Json& value) {
  return value.dump(-1, ' ', false, Json::error_handler_t::replace);
}

const Json& field(const Json& object, const char* name) {
  static const Json absent;
  const auto found = object.find(name);
  return found == object.end() ? absent : *found;
}

const Json& items(const Json& object, const char* name) {
  static const Json none = Json::array();
  return field(object, name).is_array() ? field(object, name) : none;
}

std::string text_field(const Json& object, const char* name) {
  const Json& value = field(object, name);
  return value.is_string() ? value.get<std::string>() : value.is_number() || value.is_boolean() ? value.dump() : "";
}

std::optional<double> number_field(const Json& object, const char* name) {
  const std::string text = text_field(object, name);
  char* end = nullptr;
  const double value = std::strtod(text.c_str(), &end);
  return end != text.c_str() && std::isfinite(value) ? std::optional(value) : std::nullopt;
}

int64_t count_field(const Json& object, const char* name) {
  return static_cast<int64_t>(std::clamp(number_field(object, name).value_or(0), 0.0, 1e12));
}

}  // namespace arbor
