#include "profile/elf_file.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <gelf.h>

#include <algorithm>
#include <memory>

#include "base/text.h"

namespace arbor {
namespace {

class ElfFile {
 public:
  explicit ElfFile(const fs::path& path)
      : m_file(open(path.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC)), m_elf(nullptr, elf_end) {
    elf_version(EV_CURRENT);
    if (m_file) m_elf.reset(elf_begin(m_file.get(), ELF_C_READ, nullptr));
    GElf_Ehdr header{};
    if (gelf_getehdr(get(), &header) == nullptr || (header.e_type != ET_EXEC && header.e_type != ET_DYN)) m_elf.reset();
  }

  [[nodiscard]] Elf* get() const { return m_elf.get(); }

  // Calls visit(header, data) for each section with content that is wanted(header).
  void each_section(const auto& wanted, const auto& visit) const {
    for (Elf_Scn* section = nullptr; (section = elf_nextscn(get(), section)) != nullptr;) {
      GElf_Shdr header{};
      if (gelf_getshdr(section, &header) == nullptr || !wanted(header)) continue;
      if (Elf_Data* data = elf_getdata(section, nullptr); data != nullptr && data->d_buf != nullptr)
        visit(header, data);
    }
  }

 private:
  Descriptor m_file;
  std::unique_ptr<Elf, int (*)(Elf*)> m_elf;
};

std::string build_id(const ElfFile& file) {
  std::string id;
  file.each_section([](const GElf_Shdr& header) { return header.sh_type == SHT_NOTE; },
                    [&](const GElf_Shdr& /*header*/, Elf_Data* data) {
                      GElf_Nhdr note{};
                      size_t name = 0;
                      size_t content = 0;
                      if (gelf_getnote(data, 0, &note, &name, &content) == 0 || note.n_type != NT_GNU_BUILD_ID) return;
                      const auto* bytes = static_cast<const unsigned char*>(data->d_buf) + content;
                      for (size_t i = 0; i < note.n_descsz; ++i) id += fmt::format("{:02x}", bytes[i]);
                    });
  return id;
}

}  // namespace

SymbolTable::SymbolTable(const fs::path& path) {
  // Distributions strip their libraries, and ship the names in a package of their own.
  if (const std::string id = read_symbols(path, true); id.size() > 2) {
    read_symbols(fmt::format("/usr/lib/debug/.build-id/{}/{}.debug", id.substr(0, 2), id.substr(2)), false);
  }
  // Of several names for one address, the shortest is the one that people know.
  std::ranges::sort(m_functions, {},
                    [](const Span& function) { return std::pair(function.start, ~function.name.size()); });
}

std::string SymbolTable::read_symbols(const fs::path& path, bool with_segments) {
  const ElfFile file(path);
  GElf_Phdr segment{};
  for (int i = 0; with_segments && gelf_getphdr(file.get(), i, &segment) != nullptr; ++i) {
    if (segment.p_type == PT_LOAD) m_segments.push_back({segment.p_offset, segment.p_filesz, segment.p_vaddr});
  }
  file.each_section(
      [](const GElf_Shdr& header) { return header.sh_type == SHT_SYMTAB || header.sh_type == SHT_DYNSYM; },
      [&](const GElf_Shdr& header, Elf_Data* data) {
        GElf_Sym symbol{};
        for (int i = 0; gelf_getsym(data, i, &symbol) != nullptr; ++i) {
          const char* name = elf_strptr(file.get(), header.sh_link, symbol.st_name);
          if (GELF_ST_TYPE(symbol.st_info) != STT_FUNC || symbol.st_size == 0 || name == nullptr) continue;
          m_functions.push_back({.start = symbol.st_value, .size = symbol.st_size, .name = name});
        }
      });
  return build_id(file);
}

uint64_t SymbolTable::address_of(uint64_t offset) const {
  const auto segment =
      std::ranges::find_if(m_segments, [&](const Span& span) { return offset - span.start < span.size; });
  return segment == m_segments.end() ? 0 : offset - segment->start + segment->address;
}

std::string SymbolTable::function_at(uint64_t offset) const {
  const uint64_t address = address_of(offset);
  auto function = std::ranges::upper_bound(m_functions, address, {}, &Span::start);
  if (function == m_functions.begin()) return "";
  --function;
  return address - function->start < function->size ? function->name : "";
}

std::string code_digest(const fs::path& path) {
  std::string digests;
  ElfFile(path).each_section(
      [](const GElf_Shdr& header) { return (header.sh_flags & SHF_ALLOC) != 0 && header.sh_type != SHT_NOTE; },
      [&](const GElf_Shdr& /*header*/, Elf_Data* data) {
        digests += digest({static_cast<const char*>(data->d_buf), data->d_size});
      });
  return digests.empty() ? "" : digest(digests);
}

}  // namespace arbor
