#pragma once

#include <map>

#include "base/text.h"

namespace arbor {

// What can be told of a Python expression without running it. A text or a number is one item, a list has one for each
// element, and a dict's keys and values alternate.
struct PythonValue {
  Strings items;
  bool is_whole = true;  // false if a part of it is only known at run time, and is left out
};

// The last value that `source` gives each name: as a variable, a keyword argument or a dict's key, at any depth.
std::map<std::string, PythonValue> python_values(std::string_view source);

}  // namespace arbor
