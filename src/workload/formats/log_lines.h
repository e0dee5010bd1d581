#pragma once

#include "workload/formats/readings.h"

namespace arbor {

// What tells a program's log from its results.

bool is_log_level(std::string_view word);

// Whether `line` is a record in logfmt, as in `time=... level=info msg="ready"`.
bool is_logfmt(std::string_view line);

// A date, or a time of day.
bool begins_with_timestamp(std::string_view text);

// Passes on a field of a log's record, to count only if nothing else has its name. The record's own time never counts.
void report_logged(Reading reading, const Listener& listener);

}  // namespace arbor
