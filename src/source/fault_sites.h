#pragma once

#include "source/source_change.h"

namespace arbor {

// A changed function, or a file that has changed elsewhere, with the faults that can be planted there.
struct FaultSite {
  const SourceFile* file = nullptr;
  std::optional<SourceFunction> function;
  std::vector<Plant> plants;
  bool has_result = false;  // that a guard could look at
  bool is_new = false;      // a function that the original lacks
  int first_number = 0;

  [[nodiscard]] std::string name() const;
  [[nodiscard]] int number_of(Harm harm) const { return first_number + static_cast<int>(harm); }
  [[nodiscard]] bool has(Harm harm) const;
};

// Where the guards must notice a fault. Each branch and `return` that the patch adds gets a crash too if `with_paths`.
// The names of places that take no fault are added to `unplantable`. The sites point into `changes`. Pure.
std::vector<FaultSite> fault_sites(const std::vector<SourceChange>& changes, const Spec& spec, bool with_paths,
                                   Strings& unplantable);
// The site of one function of `file`, which takes the numbers after those of `earlier` other sites.
FaultSite fault_site_of(const SourceFile& file, const SourceFunction& function, size_t earlier);

}  // namespace arbor
