#pragma once

#include "base/text.h"

// Regular expressions over bytes, so that a name or a file in any encoding can be searched. Each is compiled once.
namespace arbor {

bool finds(std::string_view text, const std::string& pattern);
bool fits(std::string_view text, const std::string& pattern);  // as a whole

// The first group of the first match; empty if there is none.
std::string capture(std::string_view text, const std::string& pattern);
// The first group of every match.
Strings captures(std::string_view text, const std::string& pattern);

std::string rewritten(std::string text, const std::string& pattern, const std::string& replacement);

}  // namespace arbor
