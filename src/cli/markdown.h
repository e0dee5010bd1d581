#pragma once

#include "config/spec.h"

namespace arbor {

// One line that stays text: no markup, link, mention or issue number.
std::string markdown_of(std::string_view text, size_t width = 300);
std::string code_block(const Strings& lines, std::string_view language = "text");
std::string markdown_row(const Strings& cells);
// Empty if there are no rows.
std::string markdown_table(const Strings& heads, const std::string& rows);
// The commands and the limits, a line each.
Strings commands_of(const Spec& spec);

// `text` without secrets, and with a mark by which Arbor knows that it may replace the file.
std::string sealed(const std::string& text);
// Whether sealed() gave `text`, just as it is.
bool is_sealed(const std::string& text);

}  // namespace arbor
