#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

namespace arbor {

// Knob name -> value, spelt as it appears in the environment.
using KnobValues = std::map<std::string, std::string>;

enum class ValueType { integer, real, boolean, text };

struct KnobValue {
  std::string text;
  ValueType type = ValueType::text;

  // Of an integer or a real.
  [[nodiscard]] double number() const;
};

struct KnobRange {
  double low = 0;
  double high = 1;
  bool integer = true;
  bool log = false;
};

// One setting of the user's program: a list of values, or a range.
struct Knob {
  std::string name;
  std::vector<KnobValue> values;  // ascending, where all are numbers
  std::optional<KnobRange> range;
  std::string initial;
  std::string layer;
  std::optional<bool> rebuild;  // whether the build reads it; unset: found out by trying

  [[nodiscard]] bool is_ordered() const;
  [[nodiscard]] ValueType type_of(const std::string& value) const;
  // The knob's own spelling of what a user typed; nothing if that is not one of its values.
  [[nodiscard]] std::optional<std::string> accept(std::string_view typed) const;
  // "one of 8, 16, 32" or "a whole number from 1 to 512".
  [[nodiscard]] std::string describe() const;
};

// The shortest spelling that still reads as a real number: "0.5", "2.0".
std::string real_text(double value);

}  // namespace arbor
