#pragma once

#include <algorithm>
#include <cstdlib>
#include <string>
#include <string_view>
#include <vector>

namespace arbor::watch {

using Words = std::vector<std::string>;

inline std::string variable(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

inline Words split(std::string_view text, char separator) {
  Words parts;
  while (!text.empty()) {
    const size_t length = std::min(text.find(separator), text.size());
    if (length > 0) parts.emplace_back(text.substr(0, length));
    text.remove_prefix(std::min(length + 1, text.size()));
  }
  return parts;
}

inline std::vector<Words> words_by_line(std::string_view text) {
  std::vector<Words> lines;
  for (const std::string& line : split(text, '\n')) lines.push_back(split(line, ' '));
  return lines;
}

}  // namespace arbor::watch
