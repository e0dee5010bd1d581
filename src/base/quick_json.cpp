#include "base/quick_json.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <string>

namespace arbor {
namespace {

constexpr size_t k_most_levels = 1024;

bool fits(const rapidjson::Value& value, size_t levels) {
  if (!value.IsArray() && !value.IsObject()) return true;
  if (levels == 0) return false;
  if (value.IsArray())
    return std::all_of(value.Begin(), value.End(), [&](const auto& item) { return fits(item, levels - 1); });
  return std::all_of(value.MemberBegin(), value.MemberEnd(),
                     [&](const auto& member) { return fits(member.value, levels - 1); });
}

}  // namespace

std::string_view QuickJson::text() const {
  return is_given() && m_value->IsString() ? std::string_view(m_value->GetString(), m_value->GetStringLength()) : "";
}

std::optional<double> QuickJson::number() const {
  const bool is_number = is_given() && m_value->IsNumber() && std::isfinite(m_value->GetDouble());
  return is_number ? std::optional(m_value->GetDouble()) : std::nullopt;
}

QuickJson QuickJson::operator[](std::string_view key) const {
  if (!is_object()) return {};
  for (const auto& member : m_value->GetObject()) {
    if (QuickJson(member.name).text() == key) return QuickJson(member.value);
  }
  return {};
}

QuickJson QuickJson::first() const {
  return is_given() && m_value->IsArray() && !m_value->Empty() ? QuickJson(*m_value->Begin()) : QuickJson();
}

std::vector<QuickJson> QuickJson::items() const {
  return first().m_value == nullptr ? std::vector<QuickJson>()
                                    : std::vector<QuickJson>(m_value->Begin(), m_value->End());
}

QuickJson parse_quickly(std::string_view text) {
  // Iterative, so that no nesting exhausts the stack.
  constexpr unsigned k_flags = rapidjson::kParseIterativeFlag | rapidjson::kParseValidateEncodingFlag;
  thread_local std::array<char, 16384> room;
  thread_local rapidjson::MemoryPoolAllocator<> pool(room.data(), room.size());
  thread_local rapidjson::Document document(&pool);
  thread_local std::string own;  // the strings stay in it
  document.SetNull();
  pool.Clear();
  own.assign(text).append(4, '\0');  // the check of a character that is cut off reads on
  const bool is_json =
      text.find('\0') == std::string_view::npos && !document.ParseInsitu<k_flags>(own.data()).HasParseError();
  return is_json && (text.size() < k_most_levels || fits(document, k_most_levels)) ? QuickJson(document) : QuickJson();
}

}  // namespace arbor
