#pragma once

#include "base/text.h"
#include "llm/model.h"

namespace arbor {

// A Mustache template in prompts/, where "{{> NAME}}" stands for prompts/parts/NAME.md.
std::string prompt_text(const std::string& name);
// From prompts/tools.json.
std::vector<Tool> tools_named(const Strings& names);

// A way to go at any hot spot, for planning without a model.
struct Angle {
  std::string title, layer, instructions;
};
const std::vector<Angle>& angles();

}  // namespace arbor
