#include "llm/json.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "base/nesting.h"

namespace arbor {
namespace {

constexpr size_t k_most_json_keys = 10'000;  // of one object, as keeping them in order takes quadratic time

struct PastJsonLimit : std::exception {};

}  // namespace

Json parse_json(std::string_view text) try {
  std::array<size_t, k_deepest_nesting> keys{};  // so far, in the object that is open at each depth
  const auto check_limits = [&](int depth, Json::parse_event_t event, const Json& /*value*/) {
    using Event = Json::parse_event_t;
    const auto level = static_cast<size_t>(depth);
    if (event == Event::object_start || event == Event::array_start) {
      if (level >= k_deepest_nesting) throw PastJsonLimit();
      keys[level] = 0;
    }
    if (event == Event::key && ++keys[level - 1] > k_most_json_keys) throw PastJsonLimit();
    return false;
  };
  // This pass keeps nothing, as with a callback the library takes quadratic time to build a list of objects.
  std::ignore = Json::parse(text, check_limits, false);
  Json value = Json::parse(text, nullptr, false);
  if (value.is_discarded()) value = nullptr;
  return value;
} catch (const PastJsonLimit&) {
  return {};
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
