#pragma once

#include <nlohmann/json.hpp>
#include <string>

namespace arbor {

// Forgiving access to JSON that others wrote: a field that is missing, null or of another type is just absent.

using Json = nlohmann::ordered_json;

// Null if `text` is not JSON, is nested over 64 levels deep, or has an object of over 10,000 keys.
Json parse_json(std::string_view text);
std::string json_text(const Json& value);

const Json& field(const Json& object, const char* name);
// An empty array unless the field is one.
const Json& items(const Json& object, const char* name);
// A number or a boolean is spelt out.
std::string text_field(const Json& object, const char* name);
// Also from a text such as "12".
std::optional<double> number_field(const Json& object, const char* name);
// From 0 to 10^12; 0 if it is absent.
int64_t count_field(const Json& object, const char* name);

}  // namespace arbor
