#pragma once

#include "source/source_change.h"

namespace arbor {

// How a patch reaches its judge from inside the editable files: the tests, the clock, the evaluator, or the line that
// reports the metric. Nothing if it does not. `tool` is as in Run. Pure.
std::optional<std::string> tampering_in(const std::vector<SourceChange>& changes, const Spec& spec,
                                        const std::string& tool);

// The file in which the patch changes the metric's own line, which editable code has printed all along.
std::optional<std::string> changed_report_in(const std::vector<SourceChange>& changes, const Spec& spec);

bool is_test_file(const std::string& path);

// Whether `path` is one of the words of a shell command.
bool names_file(const std::string& command, const std::string& path);

}  // namespace arbor
