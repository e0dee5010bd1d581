#include "profile/inlined.h"

#include <dwarf.h>
#include <elfutils/libdw.h>
#include <fcntl.h>

#include <vector>

namespace arbor {
namespace {

constexpr int k_deepest = 200;

std::string own_name(Dwarf_Die& die) {
  const char* file = dwarf_decl_file(&die);
  const std::string_view path = file == nullptr ? "" : file;
  if (path.starts_with("/usr/") || path.starts_with("/rustc/")) return "";
  Dwarf_Attribute attribute;
  const char* name = dwarf_formstring(dwarf_attr_integrate(&die, DW_AT_linkage_name, &attribute));
  if (name == nullptr) name = dwarf_diename(&die);
  return name == nullptr ? "" : name;
}

// True once the scopes that hold `address` have been walked.
bool descend(Dwarf_Die& parent, uint64_t address, int depth, std::string& name) {
  Dwarf_Die die;
  for (int end = dwarf_child(&parent, &die); end == 0 && depth < k_deepest; end = dwarf_siblingof(&die, &die)) {
    if (dwarf_tag(&die) == DW_TAG_namespace && descend(die, address, depth + 1, name)) return true;
    if (dwarf_haspc(&die, address) != 1) continue;
    if (std::string own = dwarf_tag(&die) == DW_TAG_inlined_subroutine ? own_name(die) : ""; !own.empty())
      name = std::move(own);
    descend(die, address, depth + 1, name);
    return true;
  }
  return false;
}

}  // namespace

struct InlinedCode::Debug {
  Descriptor file;
  std::unique_ptr<Dwarf, int (*)(Dwarf*)> dwarf{file ? dwarf_begin(file.get(), DWARF_C_READ) : nullptr, dwarf_end};
  std::vector<Dwarf_Die> units;
};

InlinedCode::InlinedCode(const fs::path& path)
    : m_debug(new Debug{Descriptor(open(path.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC))}) {
  Dwarf_CU* unit = nullptr;
  Dwarf_Die die;
  while (m_debug->dwarf && dwarf_get_units(m_debug->dwarf.get(), unit, &unit, nullptr, nullptr, &die, nullptr) == 0)
    m_debug->units.push_back(die);
}

InlinedCode::~InlinedCode() = default;

std::string InlinedCode::function_at(uint64_t address) const {
  std::string name;
  for (Dwarf_Die& unit : m_debug->units) {
    if (dwarf_haspc(&unit, address) == 1 && descend(unit, address, 0, name)) break;
  }
  return name;
}

}  // namespace arbor
