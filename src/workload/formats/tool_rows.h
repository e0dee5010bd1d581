#pragma once

#include "workload/formats/cases.h"

namespace arbor {

// What a tool's table and its JSON have in common.

// A row for the JMH benchmark "package.Class.method", without its scores.
ToolRow jmh_row(const std::string& benchmark, const std::string& mode);

// Gives a row its `score`, and the `time` of one operation in any mode.
void set_jmh_score(ToolRow& row, const Quantity& score);

// Adds the results of vLLM's or SGLang's benchmark under the names of vLLM's JSON too, and fails the run if requests
// failed or nothing was generated. These tools exit with 0 even then, and report latencies of zero.
void add_serving_row(ToolRow row, Cases& cases);

}  // namespace arbor
