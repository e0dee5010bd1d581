#pragma once

#include "config/knob.h"
#include "store/verdict.h"

namespace arbor {

using Units = std::map<std::string, std::string>;

// What one run of a benchmark reported.
struct Reported {
  Metrics metrics;  // the wanted ones, each case behind them, and every other case of the objective's field
  Units units;
  std::string form;       // how they were found; a version that reports otherwise cannot be compared
  std::string complaint;  // a line that looks like an error
  std::string tool;       // "go", "criterion" and so on, if the output holds a benchmark tool's own report
};

// A benchmark's results, whether or not they were gzipped; or why they cannot be read.
tl::expected<std::string, std::string> unpacked(std::string_view results);

// Finds each of `wanted` in `output`, converted to its entry in `units` where it has one. "time" and "peak_memory"
// are left to the caller. Fails, naming the metric, if one is missing, not finite, ambiguous or given two values.
// The first of `wanted` is the objective. Its other cases never fail a run, so one side may lack some of them.
Attempt<Reported> read_metrics(std::string_view output, const Strings& wanted, const Units& units,
                               const std::vector<Knob>& knobs = {});

// The names in `metrics` that are cases of the objective's field, and so have its direction. For "time" they are the
// cases that are times, by their field's name or by their entry in `units`.
Strings cases_of(const Metrics& metrics, const std::string& objective_metric, const Units& units = {});

// `line` with the value of each of `wanted` taken out.
std::string without_metrics(std::string_view line, const Strings& wanted);

// What the end of `output` says has gone wrong; empty if nothing.
std::string complaint_in(std::string_view output);

}  // namespace arbor
