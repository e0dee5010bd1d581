#pragma once

#include "store/records.h"

namespace arbor {

// Adds up self time by name, for formats without stacks.
class Ranking {
 public:
  void add_to_group(const std::string& name, const std::string& group, double weight, int64_t launches = 0);

  [[nodiscard]] Profile profile(std::string source) const;

 private:
  std::map<std::string, Bottleneck> m_functions;
};

// Sorts the bottlenecks, whose shares are known, and adds the groups and the diagnosis.
Profile ranked(Profile profile);

// `file` is the program or library that holds the function; it may be empty or "[kernel]".
std::string function_group(const std::string& function, const std::string& file);

// A symbol as its author would write it: demangled, and without an offset, a hash or a compiler's suffix.
std::string function_name(std::string_view symbol);

// One or two sentences on where the time goes, and what that suggests.
std::string diagnose(const Profile& profile);

}  // namespace arbor
