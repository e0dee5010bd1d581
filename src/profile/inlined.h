#pragma once

#include <memory>
#include <string>

#include "base/files.h"

namespace arbor {

// Tells which function of the sources an address came from, where the compiler has inlined it into another.
class InlinedCode {
 public:
  // A file without debug information has no inlined code that can be told.
  explicit InlinedCode(const fs::path& path);
  ~InlinedCode();

  // The innermost that is not from a system header; empty if there is none.
  [[nodiscard]] std::string function_at(uint64_t address) const;

 private:
  struct Debug;
  std::unique_ptr<Debug> m_debug;
};

}  // namespace arbor
