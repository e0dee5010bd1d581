#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/files.h"

namespace arbor {

// A place in the sources.
struct SourcePlace {
  std::string function;  // empty for the one that the symbol table names
  std::string file;
  int64_t line = 0;
};

// How to get from a function's frame to its caller's. The defaults are those of code that keeps a frame pointer.
struct UnwindRule {
  // The caller's stack pointer is a register plus `distance`, or the word that is there.
  bool from_frame_pointer = true;
  int64_t distance = 16;
  bool is_indirect = false;
  // Where these are saved, from the caller's stack pointer. Nothing if they are still in their registers.
  std::optional<int64_t> return_address = -8, frame_pointer = -16;
  bool has_caller = true;
};

// What DWARF says about the code of one program or library. A file without it says nothing.
class DebugInfo {
 public:
  explicit DebugInfo(const fs::path& path);
  ~DebugInfo();

  // The function at `address`, and then each that is inlined into it there. Code from system headers counts towards the
  // line that calls it. There is always a first one.
  [[nodiscard]] std::vector<SourcePlace> places_at(uint64_t address) const;
  [[nodiscard]] UnwindRule unwind_rule_at(uint64_t address) const;

 private:
  struct Handles;
  std::unique_ptr<Handles> m_handles;
};

}  // namespace arbor
