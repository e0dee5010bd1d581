#include "profile/debug_info.h"

#include <dwarf.h>
#include <elfutils/libdw.h>
#include <fcntl.h>

#include <algorithm>
#include <array>
#include <cstdlib>

namespace arbor {
namespace {

constexpr int k_deepest_scope = 200;
// DWARF's numbers for the registers.
#ifdef __x86_64__
constexpr Dwarf_Word k_frame_register = 6;
#else
constexpr Dwarf_Word k_frame_register = 29;
#endif

std::string text_or_empty(const char* text) {
  return text == nullptr ? "" : text;
}

// Collects the inlined calls that hold `address`, the outermost first. True once it has found its scope.
bool find_inlined(Dwarf_Die& parent, uint64_t address, int depth, std::vector<Dwarf_Die>& calls) {
  Dwarf_Die die;
  for (int end = dwarf_child(&parent, &die); end == 0 && depth < k_deepest_scope; end = dwarf_siblingof(&die, &die)) {
    if (dwarf_tag(&die) == DW_TAG_namespace && find_inlined(die, address, depth + 1, calls)) return true;
    if (dwarf_haspc(&die, address) != 1) continue;
    if (dwarf_tag(&die) == DW_TAG_inlined_subroutine) calls.push_back(die);
    find_inlined(die, address, depth + 1, calls);
    return true;
  }
  return false;
}

Dwarf_Word number_in(Dwarf_Die& die, unsigned name) {
  Dwarf_Attribute attribute;
  Dwarf_Word number = 0;
  dwarf_formudata(dwarf_attr(&die, name, &attribute), &number);
  return number;
}

std::vector<SourcePlace> places_in(Dwarf_Die& unit, uint64_t address) {
  std::vector<Dwarf_Die> calls;
  find_inlined(unit, address, 0, calls);
  Dwarf_Attribute attribute;
  const fs::path folder = text_or_empty(dwarf_formstring(dwarf_attr(&unit, DW_AT_comp_dir, &attribute)));
  const auto whole_path = [&](const char* file) {
    return file == nullptr ? "" : (folder / file).lexically_normal().string();
  };
  Dwarf_Files* files = nullptr;
  dwarf_getsrcfiles(&unit, &files, nullptr);
  std::vector<SourcePlace> places(1);
  for (Dwarf_Die& call : calls) {
    places.back().file = whole_path(dwarf_filesrc(files, number_in(call, DW_AT_call_file), nullptr, nullptr));
    places.back().line = static_cast<int64_t>(number_in(call, DW_AT_call_line));
    const char* name = dwarf_formstring(dwarf_attr_integrate(&call, DW_AT_linkage_name, &attribute));
    places.push_back({text_or_empty(name == nullptr ? dwarf_diename(&call) : name)});
  }
  Dwarf_Line* line = dwarf_getsrc_die(&unit, address);
  int number = 0;
  dwarf_lineno(line, &number);
  places.back().file = whole_path(dwarf_linesrc(line, nullptr, nullptr));
  places.back().line = number;
  const auto is_systems = [](const SourcePlace& place) {
    return place.function.empty() || place.file.starts_with("/usr/include/") || place.file.starts_with("/usr/lib") ||
           place.file.starts_with("/rustc/");
  };
  places.erase(std::remove_if(places.begin() + 1, places.end(), is_systems), places.end());
  return places;
}

// Nothing if it is not saved at a fixed distance from the caller's stack pointer.
std::optional<int64_t> where_saved(Dwarf_Frame* frame, int number, bool* is_undefined = nullptr) {
  std::array<Dwarf_Op, 3> room{};
  Dwarf_Op* steps = nullptr;
  size_t count = 0;
  if (dwarf_frame_register(frame, number, room.data(), &steps, &count) != 0) return std::nullopt;
  if (is_undefined != nullptr) *is_undefined = count == 0 && steps != nullptr;
  if (count != 2 || steps[0].atom != DW_OP_call_frame_cfa || steps[1].atom != DW_OP_plus_uconst) return std::nullopt;
  return static_cast<int64_t>(steps[1].number);
}

}  // namespace

struct DebugInfo::Handles {
  Descriptor file;
  std::unique_ptr<Elf, int (*)(Elf*)> elf{file ? elf_begin(file.get(), ELF_C_READ, nullptr) : nullptr, elf_end};
  std::unique_ptr<Dwarf, int (*)(Dwarf*)> dwarf{elf ? dwarf_begin_elf(elf.get(), DWARF_C_READ, nullptr) : nullptr,
                                                dwarf_end};
  std::unique_ptr<Dwarf_CFI, int (*)(Dwarf_CFI*)> frames{elf ? dwarf_getcfi_elf(elf.get()) : nullptr, dwarf_cfi_end};
  std::vector<Dwarf_Die> units;
};

DebugInfo::DebugInfo(const fs::path& path) {
  elf_version(EV_CURRENT);
  m_handles.reset(new Handles{Descriptor(open(path.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC))});
  Dwarf* dwarf = m_handles->dwarf.get();
  Dwarf_CU* unit = nullptr;
  Dwarf_Die die;
  while (dwarf != nullptr && dwarf_get_units(dwarf, unit, &unit, nullptr, nullptr, &die, nullptr) == 0)
    m_handles->units.push_back(die);
}

DebugInfo::~DebugInfo() = default;

std::vector<SourcePlace> DebugInfo::places_at(uint64_t address) const {
  for (Dwarf_Die& unit : m_handles->units) {
    if (dwarf_haspc(&unit, address) == 1) return places_in(unit, address);
  }
  return {{}};
}

UnwindRule DebugInfo::unwind_rule_at(uint64_t address) const {
  Dwarf_Frame* found = nullptr;
  // Go has its rules among the debug information only.
  if (dwarf_cfi_addrframe(m_handles->frames.get(), address, &found) != 0 &&
      dwarf_cfi_addrframe(dwarf_getcfi(m_handles->dwarf.get()), address, &found) != 0)
    return {};
  const std::unique_ptr<Dwarf_Frame, void (*)(void*)> frame(found, std::free);
  Dwarf_Op* steps = nullptr;
  size_t count = 0;
  if (dwarf_frame_cfa(found, &steps, &count) != 0 || count == 0) return {};
  bool is_outermost = false;
  UnwindRule rule{
      .from_frame_pointer = false,
      .distance = 8,  // a stub of the procedure linkage table, whose rule is an expression
      .return_address = where_saved(found, dwarf_frame_info(found, nullptr, nullptr, nullptr), &is_outermost),
      .frame_pointer = where_saved(found, k_frame_register)};
  rule.has_caller = !is_outermost;
  if (count == 1) {
    rule.from_frame_pointer = steps[0].number == k_frame_register;
    rule.distance = static_cast<int64_t>(steps[0].number2);
  } else if (steps[0].atom == DW_OP_breg0 + k_frame_register) {  // a function that has realigned the stack
    rule.from_frame_pointer = rule.is_indirect = true;
    rule.distance = static_cast<int64_t>(steps[0].number);
  }
  return rule;
}

}  // namespace arbor
