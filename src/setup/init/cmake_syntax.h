#pragma once

#include <functional>
#include <optional>

#include "base/text.h"

namespace arbor {

struct CMakeCall {
  struct Argument {
    std::string text;
    bool is_quoted = false;
  };
  std::string name;  // in lower case
  std::vector<Argument> arguments;
};

// What is not a call is skipped.
std::vector<CMakeCall> parse_cmake(std::string_view text);

// Much of a condition depends on the machine, and is unknown until CMake runs. The order makes AND a minimum.
enum class Truth { no, unknown, yes };

// Stands in an expansion for a variable whose value is not known.
constexpr std::string_view k_unknown_value = "$?";

using CMakeLookup = std::function<std::optional<std::string>(const std::string& variable)>;

Truth evaluate_cmake_condition(const Strings& words, const CMakeLookup& lookup);

// The arguments with variables replaced and lists split.
Strings expand_cmake_arguments(const CMakeCall& call, const CMakeLookup& lookup);

}  // namespace arbor
