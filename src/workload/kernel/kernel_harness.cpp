#include "workload/kernel/kernel_harness.h"

#include <cmath>

#include "base/resources.h"
#include "workload/formats/readings.h"

namespace arbor {

void install_harness(const fs::path& folder, const KernelSpec& kernel, const std::string& original) {
  constexpr std::string_view k_prefix = "harness/";
  for (const auto& [name, content] : resources()) {
    if (name.starts_with(k_prefix)) write_file(folder / name.substr(k_prefix.size()), content);
  }
  write_file(folder / kernel.name / "plan.json", kernel.plan);
  write_file(folder / kernel.name / "original" / kernel.source, original);
}

Metrics read_floors(std::string_view output) {
  Metrics floors;
  const auto take = [&](const Reading& reading) {
    if (reading.quantity && std::isfinite(reading.quantity->value)) floors[reading.name] = reading.quantity->value;
  };
  read_output(output, {take});
  return floors;
}

}  // namespace arbor
