// What the comparing and the learning parts of OutputComparer share.
#pragma once

#include <re2/re2.h>

#include <algorithm>

#include "base/files.h"
#include "workload/formats/same_output.h"

namespace arbor {

constexpr const char* k_order = "its order";
constexpr const char* k_whole = "all of it";

inline std::string kind_of_path(std::string path) {
  static const RE2 digits(R"(\d+)");
  RE2::GlobalReplace(&path, digits, "#");
  return path;
}

inline Strings distinct(Strings lines) {
  std::ranges::sort(lines);
  lines.erase(std::unique(lines.begin(), lines.end()), lines.end());
  return lines;
}

// A stream, or a file.
struct OutputComparer::Channel {
  std::string name;
  std::string_view text;
  bool is_chatty = false;  // only the lines that are known to hold an answer count
  bool is_file = false;

  [[nodiscard]] std::string place(const std::string& what) const { return digest(kind_of_path(name) + "\n" + what); }
  [[nodiscard]] bool is_binary() const { return is_file && text.find('\0') != std::string_view::npos; }
};

}  // namespace arbor
