#include "workload/command/watch/functions.h"

#include <fcntl.h>
#include <link.h>
#include <sys/mman.h>
#include <unistd.h>

#include <array>
#include <charconv>
#include <climits>
#include <map>
#include <span>

#include "workload/command/watch/words.h"

namespace arbor::watch {
namespace {

// Empty if it cannot be read. It stays mapped.
std::string_view map_file(const std::string& path) {
  const int file = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  const auto size = static_cast<size_t>(lseek(file, 0, SEEK_END));
  const void* start = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, file, 0);
  close(file);
  return start == MAP_FAILED ? std::string_view() : std::string_view(static_cast<const char*>(start), size);
}

// The names in a symbol: itself in C, or those that C++ and Rust write with their length in front.
std::vector<std::string_view> names_in(std::string_view symbol) {
  // The compiler's own parts of a function are entered by a jump, or with other arguments.
  if (symbol.find(".cold") != std::string_view::npos || symbol.find(".part") != std::string_view::npos) return {};
  if (!symbol.starts_with("_Z") && !symbol.starts_with("_R")) return {symbol.substr(0, symbol.find('.'))};
  for (const char* library : {"_ZSt", "_ZNSt", "_ZNKSt", "_ZN3std", "_ZN4core", "_ZN5alloc"}) {
    if (symbol.starts_with(library)) return {};
  }
  std::vector<std::string_view> names;
  while (!symbol.empty()) {
    size_t length = 0;
    const char* after = std::from_chars(symbol.begin(), symbol.end(), length).ptr;
    symbol.remove_prefix(std::max<size_t>(static_cast<size_t>(after - symbol.begin()), 1));
    if (length > 0) names.push_back(symbol.substr(0, length));
    symbol.remove_prefix(std::min(length, symbol.size()));
  }
  return names;
}

struct Search {
  std::string root;
  std::map<std::string, Function, std::less<>> wanted;
  std::map<uintptr_t, Function> found;

  void look_in(std::string_view file, uintptr_t base) {
    if (file.empty()) return;
    const auto* header = reinterpret_cast<const ElfW(Ehdr)*>(file.data());
    const std::span sections(reinterpret_cast<const ElfW(Shdr)*>(file.data() + header->e_shoff), header->e_shnum);
    for (const auto& table : sections) {
      if (table.sh_type != SHT_SYMTAB && table.sh_type != SHT_DYNSYM) continue;
      const char* strings = file.data() + sections[table.sh_link].sh_offset;
      for (const auto& symbol : std::span(reinterpret_cast<const ElfW(Sym)*>(file.data() + table.sh_offset),
                                          table.sh_size / sizeof(ElfW(Sym)))) {
        if (ELF64_ST_TYPE(symbol.st_info) == STT_FUNC && symbol.st_shndx != SHN_UNDEF)
          consider(strings + symbol.st_name, base + symbol.st_value);
      }
    }
  }

  void consider(std::string_view symbol, uintptr_t address) {
    for (const std::string_view name : names_in(symbol)) {
      const auto entry = wanted.find(name);
      if (entry != wanted.end()) found.try_emplace(address, entry->second).first->second.address = address;
    }
  }
};

int visit(dl_phdr_info* object, size_t /*size*/, void* data) {
  Search& search = *static_cast<Search*>(data);
  std::array<char, PATH_MAX> path{};
  if (realpath(*object->dlpi_name == '\0' ? "/proc/self/exe" : object->dlpi_name, path.data()) != nullptr &&
      std::string_view(path.data()).starts_with(search.root + "/"))
    search.look_in(map_file(path.data()), object->dlpi_addr);
  return 0;
}

}  // namespace

std::vector<Function> find_functions(const std::string& list, const std::string& root) {
  Search search{.root = root};
  for (const Words& line : words_by_line(map_file(list)))
    search.wanted[line[0]] = {.name = line[0], .integers = std::stoul(line[1]), .floats = std::stoul(line[2])};
  if (!search.wanted.empty()) dl_iterate_phdr(visit, &search);
  std::vector<Function> functions;
  functions.reserve(search.found.size());
  for (const auto& [address, function] : search.found) functions.push_back(function);
  return functions;
}

}  // namespace arbor::watch
