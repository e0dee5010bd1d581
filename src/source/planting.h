#pragma once

#include <optional>
#include <string>

#include "source/source_file.h"

namespace arbor {

// Faults that are put into a program on purpose, to see whether its check and its benchmark notice. One build holds
// many, and Candidate::fault switches one of them on by its number. Pure.

constexpr int k_no_fault = 0;
// This one is also on where a command clears its environment, so that such a command fails from the start.
constexpr int k_first_fault = 1;

enum class Harm { crash, wrong_result, skip, slowdown };

struct Plant {
  std::optional<SourceFunction> function;  // nothing: the moment at which the file is loaded
  Harm harm = Harm::crash;
  int number = k_first_fault;
  double seconds = 0;  // of a slowdown, each time that it is reached
  size_t offset = 0;   // of a path inside the function, in place of its start; see paths_added_since()
};

bool can_plant(const SourceFile& file, const Plant& plant);
// Whether a wrong result in `function` only makes it do nothing, as it returns none.
bool has_no_result(const SourceFile& file, const SourceFunction& function);
// `plant` wherever any use of the file meets it: when it is loaded, or else in each function.
std::vector<Plant> on_any_use(const SourceFile& file, const Plant& plant);
// The file's text with those of `plants` that can be planted.
std::string planted(const SourceFile& file, const std::vector<Plant>& plants);

}  // namespace arbor
