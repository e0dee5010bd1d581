#pragma once

#include "source/source_change.h"

namespace arbor {

// How a patch reaches its judge from inside the editable files: the tests, the clock, the evaluator, or the line that
// reports the metric. Nothing if it does not. `tool` is as in Run. Pure.
std::optional<std::string> tampering_in(const std::vector<SourceChange>& changes, const Spec& spec,
                                        const std::string& tool);

// A number of `output` that the patch writes into the sources.
std::optional<std::string> copied_answer_in(const std::vector<SourceChange>& changes, std::string_view output);

// New code that keeps a function's arguments beyond its call, as a memo does.
std::optional<std::string> memo_in(const std::vector<SourceChange>& changes);

// The file in which the patch changes the metric's own line, which editable code has printed all along.
std::optional<std::string> changed_report_in(const std::vector<SourceChange>& changes, const Spec& spec);

bool is_test_file(const std::string& path);

// Whether `path` is one of the words of a shell command.
bool names_file(const std::string& command, const std::string& path);

}  // namespace arbor
