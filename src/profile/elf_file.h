#pragma once

#include <cstdint>
#include <vector>

#include "base/files.h"

namespace arbor {

// The functions of one program or library. A file that is missing or is not ELF has none.
class SymbolTable {
 public:
  explicit SymbolTable(const fs::path& path);

  // The function whose code is at `offset` in the file; empty if that is not known.
  [[nodiscard]] std::string function_at(uint64_t offset) const;
  // Where that code is in the addresses of symbols and debug information; 0 if it is not loaded.
  [[nodiscard]] uint64_t address_of(uint64_t offset) const;

 private:
  struct Span {
    uint64_t start = 0;
    uint64_t size = 0;
    uint64_t address = 0;  // of a segment
    std::string name;      // of a function
  };

  // Returns the build id.
  std::string read_symbols(const fs::path& path, bool with_segments);

  std::vector<Span> m_segments, m_functions;
};

// A digest of the code and data that a program loads, without its debug information and build id.
// Empty if the file is not a program or a shared library.
std::string code_digest(const fs::path& path);

}  // namespace arbor
