#include "config/kernel.h"

#include <fmt/format.h>

#include <map>

#include "base/files.h"
#include "base/text.h"

namespace arbor {

std::string KernelSpec::command(const std::string& verb) const {
  return fmt::format(R"({} -I "$ARBOR_HARNESS/kernel.py" {} {})", shell_quote(python), name, verb);
}

std::string KernelSpec::language() const {
  static const std::map<std::string, std::string> languages{{".c", "c"},     {".cc", "c"},      {".cpp", "c"},
                                                            {".cxx", "c"},   {".cl", "opencl"}, {".cu", "cuda"},
                                                            {".hip", "hip"}, {".py", "python"}};
  const auto known = languages.find(fs::path(source).extension());
  return known == languages.end() ? "" : known->second;
}

}  // namespace arbor
