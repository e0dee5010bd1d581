#pragma once

#include <string>

namespace arbor {

// A function with a harness that Arbor generates: see harness/, and docs/write-a-kernel.md for the plan's keys.
struct KernelSpec {
  std::string name;
  std::string source, reference;  // from the repository's root; the reference may be empty
  std::string python = "python3";
  std::string plan;  // its table as JSON, whose values the harness checks

  // `verb` is "build", "check", "bench", "roofline" or "counters".
  [[nodiscard]] std::string command(const std::string& verb) const;
  // "c", "opencl", "cuda", "hip" or "python"; C++ counts as C. Empty for a source of any other kind.
  [[nodiscard]] std::string language() const;
};

}  // namespace arbor
