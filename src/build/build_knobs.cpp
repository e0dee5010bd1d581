#include "build/build_knobs.h"

#include <re2/re2.h>

#include <algorithm>

#include "exec/mirror.h"
#include "profile/elf_file.h"

namespace arbor {

std::optional<bool> guess_whether_build_reads(const std::string& knob, const Spec& spec, const Repository& repository,
                                              const Build& original) {
  static const RE2 read_by_tools(R"(CC|CXX|FC|\w*FLAGS|(CMAKE|CARGO|RUST|CGO)\w*|GO(AMD64|ARM64|EXPERIMENT))");
  static const RE2 build_file(
      R"((?i)(^|/)(\w*makefile[^/]*|CMakeLists\.txt|meson\.build|build\.\w+|setup\.py|configure[^/]*)$|\.(mk|cmake)$)");
  if (RE2::FullMatch(knob, read_by_tools) || RE2::PartialMatch(spec.target.build, "\\b" + knob + "\\b")) return true;
  Strings paths = repository.mentions(original.tree, knob);
  // C cannot see a variable while it is compiled.
  std::erase_if(paths, [&](const std::string& path) { return is_c_family(path) || path == spec.file; });
  const auto is_of_build = [&](const std::string& path) {
    return RE2::PartialMatch(path, build_file) || contains(spec.target.build, path);
  };
  if (std::ranges::any_of(paths, is_of_build)) return true;
  return paths.empty() && original.seconds > k_cheap_trial ? std::optional(false) : std::nullopt;
}

std::string far_value(const Knob& knob) {
  const std::string last = knob.range ? *knob.accept(real_text(knob.range->high)) : knob.values.back().text;
  const std::string first = knob.range ? *knob.accept(real_text(knob.range->low)) : knob.values.front().text;
  return last == knob.initial ? first : last;
}

bool products_differ(const Build& original, const Checkout& original_checkout, const Build& trial,
                     const Checkout& trial_checkout) {
  static const RE2 bookkeeping(R"(CMakeFiles/|\.ninja_|\.fingerprint/|\.rustc_info|\.(log|d|o|a|rlib|rmeta|pyc)$)");
  return trial.code != original.code || std::ranges::any_of(trial.products, [&](const std::string& path) {
           const fs::path own = trial_checkout.sources().find(path);
           return !RE2::PartialMatch(path, bookkeeping) && fs::exists(own) &&
                  !same_content(original_checkout.sources().find(path), own) && code_digest(own).empty();
         });
}

}  // namespace arbor
