#pragma once

#include <rapidjson/document.h>

#include <optional>
#include <string_view>
#include <vector>

// JSON that comes in bulk or while a clock runs. A value that is missing, or of another type, is just empty.
namespace arbor {

class QuickJson {
 public:
  QuickJson() = default;
  explicit QuickJson(const rapidjson::Value& value) : m_value(&value) {}

  [[nodiscard]] bool is_given() const { return m_value != nullptr && !m_value->IsNull(); }
  [[nodiscard]] bool is_object() const { return m_value != nullptr && m_value->IsObject(); }
  [[nodiscard]] std::string_view text() const;
  [[nodiscard]] std::optional<double> number() const;
  [[nodiscard]] QuickJson operator[](std::string_view key) const;
  [[nodiscard]] QuickJson first() const;
  [[nodiscard]] std::vector<QuickJson> items() const;
  void each_member(const auto& visit) const {
    if (!is_object()) return;
    for (const auto& member : m_value->GetObject()) visit(QuickJson(member.name).text(), QuickJson(member.value));
  }

 private:
  const rapidjson::Value* m_value = nullptr;
};

// The result lasts until this thread's next call. It is empty if `text` is no JSON, or has over 1,024 levels.
QuickJson parse_quickly(std::string_view text);

}  // namespace arbor
