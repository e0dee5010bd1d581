#pragma once

#include <nlohmann/json.hpp>

#include "workload/formats/cases.h"

namespace arbor {

// The JSON of vLLM's and SGLang's benchmarks, llama-bench, lm-eval, Google Benchmark, hyperfine, pytest-benchmark, JMH
// and criterion, told apart by content. False if `report` is none of them. `previous` is the tool's report before it
// in the same output, or null.
bool read_tool_report(const nlohmann::json& report, const nlohmann::json& previous, Cases& cases);

// Whether `text`, which is not whole JSON, begins as one of those does.
bool begins_tool_report(std::string_view text);

// Where the first sign of a tool's report is, or npos. It is quick, and may be wrong in finding one.
size_t start_of_tool_report(std::string_view output);

}  // namespace arbor
