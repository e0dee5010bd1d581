#pragma once

#include <functional>
#include <string>

#include "base/units.h"

namespace arbor {

// How clearly a number was reported. Where a name appears in several ways, the clearest counts.
enum class Clarity {
  tool,        // in a benchmark tool's report
  own_line,    // "score: 3", or in JSON
  own_label,   // "[info] score: 3"
  last_words,  // "12:00:01 final score: 3"
  logged,      // a field of a structured log's record
};

struct Reading {
  std::string name;  // as metric_name() spells it; "case/field" inside a case
  tl::expected<Quantity, std::string> quantity;
  Clarity clarity = Clarity::own_line;
  std::string_view spelling;  // the number and its unit, within the line that read_line was given
  std::string identity;       // `name` with its case as it was printed, as "a+b/ms" and "a-b/ms" have one name
};

// `reading` under the name that was printed as `label`.
Reading labelled(Reading reading, std::string_view label);

// Receives what a benchmark's output says.
struct Listener {
  std::function<void(const Reading&)> on_reading = [](const Reading& /*reading*/) {};
  // It says that it failed. A JSON report is `certain`; a line of text may be just a log.
  std::function<void(const std::string& text, bool certain)> on_complaint = [](const std::string& /*text*/,
                                                                               bool /*certain*/) {};
  // It holds a report of this tool, as Reported names them.
  std::function<void(std::string_view tool)> on_tool = [](std::string_view /*tool*/) {};
};

// Whether a field named "unit" gives the unit of the field `name` beside it, as it does of "value" and not of "runs".
bool is_measurement(const std::string& name);

// Finds `name: value` and `name=value` in one line.
void read_line(std::string_view line, const Listener& listener);

// Finds those, JSON and tools' reports among log lines, with or without colours.
void read_output(std::string_view output, const Listener& listener);

}  // namespace arbor
