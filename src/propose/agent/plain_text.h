#pragma once

#include "store/task.h"

namespace arbor {

// The tool calls that a reply makes in plain text; prompts/plain-edits.md teaches the forms. SEARCH/REPLACE blocks and
// unified diffs become edits. A JSON object that names no tool is a call of `usual_tool`. Empty for prose, and where a
// block is left open.
std::vector<ToolCall> calls_in_text(std::string_view text, const std::string& usual_tool);

// The calls that make a reply's longest code fence the whole of a file, and submit it. Empty if it has no closed fence.
std::vector<ToolCall> rewrite_in_text(std::string_view text);

}  // namespace arbor
