#include "profile/ranking.h"

#include <fmt/core.h>
#include <re2/re2.h>

#include <algorithm>
#include <stdexcept>

#define HAVE_DECL_BASENAME 1  // or libiberty declares it again, and differently
#include <libiberty/demangle.h>

namespace arbor {
namespace {

// A name can be made to double at each level, so the demangler is stopped once it has said enough.
std::string demangled(const std::string& symbol) {
  constexpr size_t k_longest_symbol = 1023;  // the demangler recurses
  constexpr size_t k_enough = 4000;
  if (symbol.size() > k_longest_symbol || !(symbol.starts_with("_Z") || symbol.starts_with("_R"))) return symbol;
  static const RE2 many_lifetimes("^_R.*[FD]G[[:alnum:]]{2,}_");  // it would count through them in silence
  if (RE2::PartialMatch(symbol, many_lifetimes)) return symbol;
  const auto append = [](const char* piece, size_t size, void* text) {
    if (static_cast<std::string*>(text)->append(piece, size).size() > k_enough) throw std::length_error("a name");
  };
  std::string text;
  try {
    const auto demangle = symbol.starts_with("_R") ? rust_demangle_callback : cplus_demangle_v3_callback;
    return demangle(symbol.c_str(), DMGL_PARAMS, append, &text) != 0 ? text : symbol;
  } catch (const std::length_error&) {
    return text;
  }
}

}  // namespace

std::string function_name(std::string_view symbol) {
  static const RE2 offset(R"(\+0x[0-9a-f]+$|@.*GLIBC.*$)");
  static const RE2 clone(R"((\.(part|isra|constprop|lto_priv|llvm)\.\d+|\.cold(\.\d+)?)+$)");
  static const RE2 rust_hash("::h[0-9a-f]{16}$");
  std::string name(trim(symbol));
  RE2::Replace(&name, offset, "");
  RE2::Replace(&name, clone, "");
  name = demangled(name);
  if (RE2::Replace(&name, rust_hash, "")) {
    for (const auto& [from, to] : std::map<std::string_view, std::string_view>{{"_$LT$", "$LT$"},
                                                                               {"..", "::"},
                                                                               {"$u20$", " "},
                                                                               {"$u7b$", "{"},
                                                                               {"$u7d$", "}"},
                                                                               {"$C$", ","},
                                                                               {"$RF$", "&"}}) {
      name = replace_all(name, from, to);
    }
    name = replace_all(replace_all(name, "$LT$", "<"), "$GT$", ">");
  }
  return excerpt(name, 1000);
}

std::string function_group(const std::string& function, const std::string& file) {
  static const RE2 allocator(
      R"(^(__libc_|_int_|mi_|je_|tc_)?(m|c|re)alloc|^(__libc_|_int_|c|mi_)?free$|^operator (new|delete)|)"
      R"(^unlink_chunk|^runtime\.(mallocgc|gc|scanobject|sweep|memclr)|^(mmap|munmap|brk|sbrk))");
  static const RE2 allocator_library("lib(mimalloc|jemalloc|tcmalloc)");
  static const RE2 memory("^_*(mem(cpy|move|set|cmp|chr)|str(len|cmp|cpy|chr)|runtime.memmove)");
  static const RE2 threads("^_*(pthread_|futex|gomp_|GOMP_|kmp_|sched_yield|lll_lock)");
  static const RE2 python(R"((^|/)(lib)?python[\d.]*m?(\.so[^/]*)?$)");
  static const RE2 library(R"(^/(usr/)?lib(64)?/|^\[)");
  if (contains(file, "[kernel")) return "system";
  if (RE2::PartialMatch(function, allocator) || RE2::PartialMatch(file, allocator_library)) return "allocator";
  if (RE2::PartialMatch(function, memory)) return "memory";
  if (RE2::PartialMatch(function, threads) || RE2::PartialMatch(file, "lib[gi]?omp")) return "threads";
  if (RE2::PartialMatch(file, python) || function.ends_with(".py)") || contains(function, "(<frozen ")) return "python";
  return RE2::PartialMatch(file, library) ? "library" : "program";
}

void Ranking::add_to_group(const std::string& name, const std::string& group, double weight, int64_t launches) {
  if (!(weight > 0 && weight < 1e100)) return;  // so that the sum stays finite
  Bottleneck& sum = m_functions.try_emplace(name, Bottleneck{name, group}).first->second;
  sum.share += weight;
  sum.launches += launches;
}

Profile Ranking::profile(std::string source) const {
  Profile profile{.source = std::move(source)};
  for (const auto& [name, function] : m_functions) profile.samples += function.share;
  for (const auto& [name, function] : m_functions) {
    const double share = function.share / profile.samples;
    profile.bottlenecks.push_back({name, function.group, share, function.launches, share});
  }
  return ranked(std::move(profile));
}

Profile ranked(Profile profile) {
  std::ranges::sort(profile.bottlenecks, [](const Bottleneck& a, const Bottleneck& b) {
    return std::tie(b.share, b.inclusive, a.name) < std::tie(a.share, a.inclusive, b.name);
  });
  for (const Bottleneck& function : profile.bottlenecks) {
    profile.launches += function.launches;
    if (function.share > 0) profile.groups[function.group] += function.share;
  }
  profile.diagnosis = diagnose(profile);
  return profile;
}

std::string diagnose(const Profile& profile) {
  if (profile.bottlenecks.empty()) return "The benchmark used too little CPU time to sample.";
  const Bottleneck& top = profile.bottlenecks.front();
  std::string text = top.share >= 0.2
                         ? fmt::format("{:.0f}% of the time is in {}.", top.share * 100, excerpt(top.name, 80))
                         : "No one function dominates, which favours changes to the whole program.";
  if (profile.harness >= 0.15)
    text += fmt::format(" {:.0f}% is the benchmark's own work, outside any call into editable code.",
                        profile.harness * 100);
  if (profile.idle.value_or(0) >= 0.15)
    text += fmt::format(" The GPU is idle for {:.0f}% of the trace: graphs, fusion or larger batches may help.",
                        *profile.idle * 100);
  static const std::map<std::string, std::string_view> hints{
      {"gemm", "in matrix products"},
      {"attention", "in attention"},
      {"moe", "in expert layers"},
      {"communication", "in communication between devices"},
      {"allocator", "allocating memory: another allocator or fewer allocations may help"},
      {"memory", "copying and scanning memory"},
      {"threads", "threads waiting for each other: fewer threads may help"},
      {"system", "in the kernel, for system calls and page faults"},
      {"python", "interpreting Python, which compiler flags do not reach"},
      {"library", "in system libraries, which compiler flags do not reach"}};
  for (const auto& [group, share] : profile.groups) {
    if (share >= 0.15 && hints.contains(group))
      text += fmt::format(" In all, {:.0f}% is {}.", share * 100, hints.at(group));
  }
  return text;
}

}  // namespace arbor
