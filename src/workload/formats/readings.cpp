#include "workload/formats/readings.h"

#include <fmt/core.h>
#include <re2/re2.h>

#include <algorithm>
#include <utility>

#include "base/text.h"
#include "config/limit.h"
#include "workload/formats/json_readings.h"
#include "workload/formats/log_lines.h"
#include "workload/formats/tool_lines.h"
#include "workload/formats/tool_reports.h"

namespace arbor {
namespace {

constexpr size_t k_longest_label = 120;

std::string_view unindented(std::string_view text) {
  return text.substr(std::min(text.find_first_not_of(" \t"), text.size()));
}

void report(std::string_view label, Reading reading, const Listener& listener) {
  reading = labelled(reading, label);
  if (std::ranges::none_of(reading.name, [](unsigned char c) { return c >= 'a'; })) return;  // a clock or a date
  listener.on_reading(reading);
  reading.clarity = Clarity::last_words;
  for (size_t gap = 0; (gap = label.find(' ', gap)) != std::string_view::npos;) {
    listener.on_reading(labelled(reading, label.substr(++gap)));
  }
}

// `before` is the text between the previous number and this one's ':' or '='.
void read_label(std::string_view before, bool first, Reading reading, const Listener& listener) {
  before = trim(before);
  // "Latency (ms)" answers to both "latency_ms" and "latency".
  const size_t open = before.ends_with(')') ? before.rfind('(') : before.ends_with(']') ? before.rfind('[') : 0;
  const size_t name_end = open == 0 || open == std::string_view::npos ? before.size() : open;
  const size_t start = before.substr(0, name_end).find_last_of(":=,;|]{(\t") + 1;
  if (before.size() - start > k_longest_label) return;
  reading.clarity = first && start == 0 ? Clarity::own_line : Clarity::own_label;
  report(trim(before.substr(start)), reading, listener);
  if (name_end == before.size()) return;
  if (reading.quantity && reading.quantity->unit.empty())
    reading.quantity->unit = before.substr(open + 1, before.size() - open - 2);
  report(trim(before.substr(start, name_end - start)), reading, listener);
}

// Skips quotes, and what Python and Rust print around a number: "np.float64(0.93)", "tensor(0.93)", "Some(0.93)".
std::string_view start_of_value(std::string_view text) {
  static const RE2 wrapper(R"re(^((?:\w+\.)?(?:float\d*|u?int\d*|tensor|[aA]rray|Decimal|Some)\('?))re");
  text.remove_prefix(std::min(text.find_first_not_of(" \t\"'"), text.size()));
  if (text.starts_with("\u00a0")) text.remove_prefix(2);
  const std::string_view start = text.substr(0, 24);
  if (std::string opening; contains(start, "(") && RE2::PartialMatch(std::string(start), wrapper, &opening))
    text.remove_prefix(opening.size());
  return text;
}

void read_pairs(std::string_view line, const Listener& listener) {
  static const RE2 unit_field(R"(\bunits? *[:=] *["']?([^\s"',;}]+))");
  std::string unit;
  if (contains(line, "unit")) RE2::PartialMatch(std::string(line.substr(0, 1000)), unit_field, &unit);
  bool first = true;
  for (size_t mark = 0; (mark = line.find_first_of(":=", mark)) != std::string_view::npos;) {
    const size_t label_start = mark - std::min(mark, 2 * k_longest_label);
    const std::string_view before = line.substr(label_start, mark - label_start);
    const bool is_in_clock = mark >= 2 && line[mark] == ':' && begins_with_timestamp(line.substr(mark - 2));
    const std::string_view value = is_in_clock ? line.substr(++mark) : start_of_value(line.substr(++mark));
    std::string_view rest = value.substr(0, 400);
    const size_t looked_at = rest.size();
    auto quantity = take_quantity(rest);
    if (!quantity && quantity.error().empty()) continue;
    Reading reading{.quantity = std::move(quantity), .spelling = value.substr(0, looked_at - rest.size())};
    if (is_in_clock || begins_with_timestamp(value)) {
      reading.spelling = value.substr(0, value.find_first_not_of("0123456789:.,+-/TZ"));
    } else {
      if (!unit.empty() && reading.quantity && reading.quantity->unit.empty() &&
          is_measurement(metric_name(before.substr(before.find_last_of(" /") + 1))))
        reading.quantity->unit = unit;
      read_label(before, first, reading, listener);
    }
    line = value.substr(reading.spelling.size());
    mark = 0;
    first = false;
  }
}

}  // namespace

Reading labelled(Reading reading, std::string_view label) {
  const std::string_view field = field_of(label);
  reading.name = metric_name(label);
  reading.identity = printable(label.substr(0, label.size() - field.size())) + metric_name(field);
  return reading;
}

bool is_measurement(const std::string& name) {
  static const RE2 measurement(R"((.*_)?(value|score|result|mean|avg|average|median|min|max|p[\d.]+|stddev|time|)"
                               "elapsed|duration|latency|throughput|rate)");
  return RE2::FullMatch(name, measurement);
}

void read_line(std::string_view line, const Listener& listener) {
  static const RE2 complaint(R"((?i)^\W*((error|fatal|failed|exception)\W*: *[^-\d\s.]|)"
                             R"((failed[ _]requests|non-2xx[\w ]* responses) *[:=] *[1-9])|^Traceback )");
  static const RE2 denial(R"((?i): *(none|null|false|no|ok)\W*$)");
  if (const std::string start(line.substr(0, 200));
      RE2::PartialMatch(start, complaint) && !RE2::PartialMatch(start, denial)) {
    listener.on_complaint(excerpt(line), false);
  }
  if (!is_logfmt(line)) return read_pairs(line, listener);
  read_pairs(line, {[&](const Reading& reading) { report_logged(reading, listener); }});
}

void read_output(std::string_view output, const Listener& listener) {
  constexpr size_t k_longest_result = 10'000;
  std::string plain;
  output = without_bom(output);
  if (contains(output, "\x1b")) output = plain = strip_colours(output);
  Cases cases;
  JsonReadings json(listener, cases);
  ConsoleReaders readers = line_readers();
  std::ranges::move(table_readers(), std::back_inserter(readers));
  const auto is_result = [&](std::string_view line) {
    return line.size() <= k_longest_result &&
           std::ranges::any_of(readers, [&](const auto& reader) { return reader->take(line, cases); });
  };
  const size_t most_wasted = 50 * output.size();  // each false start may scan to the end
  for (std::string_view line; !output.empty();) {
    if (line.empty()) {
      line = output.substr(0, output.find_first_of("\r\n"));  // progress bars end lines with CR
      if (line.empty() || is_result(line)) {
        output.remove_prefix(std::min(std::exchange(line, {}).size() + 1, output.size()));
        continue;
      }
    }
    const bool opens_list =
        unindented(line).starts_with("[{") || (unindented(line).starts_with('[') && trim(line) == "[");
    const size_t start = line.find(opens_list ? '[' : '{');
    const std::string_view inner = start == std::string_view::npos ? "-" : unindented(line.substr(start + 1));
    if (json.wasted() < most_wasted && (inner.empty() || inner.starts_with('"') || inner.starts_with('{'))) {
      if (const size_t length = json.read(output.substr(start)); length > 0) {
        read_line(line.substr(0, start), listener);
        output.remove_prefix(start + length);
        // The line's end is sought once, however many objects it has.
        line.remove_prefix(std::min(start + length, line.size()));
        continue;
      }
      if (begins_tool_report(output.substr(start)))
        return listener.on_complaint("a JSON report that is cut off or damaged", true);
    }
    read_line(line, listener);
    output.remove_prefix(std::min(line.size() + 1, output.size()));
    line = {};
  }
  json.finish();
  for (const auto& reader : readers) reader->finish(cases);
  cases.report_to(listener);
}

}  // namespace arbor
