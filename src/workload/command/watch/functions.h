#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace arbor::watch {

// A function of the editable code, as it is loaded in this process.
struct Function {
  std::string name;
  uintptr_t address = 0;
  size_t integers = 0, floats = 0;  // registers that its arguments fill
};

// Those that the file `list` names, in the programs and libraries under `root`.
std::vector<Function> find_functions(const std::string& list, const std::string& root);

}  // namespace arbor::watch
