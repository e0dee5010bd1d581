#pragma once

#include <functional>

#include "base/text.h"

// A long output is mostly a log or data. One search over all of it is a hundred times as quick as reading each line.
namespace re2 {
class RE2;
}

namespace arbor {

// Gives `visit` each line in which `mark` is found.
void each_line_with(std::string_view text, const re2::RE2& mark, const std::function<void(std::string_view)>& visit);

// All of `output` that may bear on the numbers `names`: its end, all from the start of a tool's report, the lines that
// have one of the names or speak of a failure, and JSON over several lines. With no names, its start takes the place of
// those lines. A short output is kept whole.
std::string skimmed(std::string_view output, const Strings& names);

}  // namespace arbor
