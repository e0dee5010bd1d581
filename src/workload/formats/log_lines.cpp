#include "workload/formats/log_lines.h"

#include <re2/re2.h>

#include "base/text.h"

namespace arbor {

bool is_log_level(std::string_view word) {
  static const RE2 level("(?i)trace|debug|dbug|verbose|info(rmation)?|notice|warn(ing)?|err(or)?|crit(ical)?|fatal");
  return RE2::FullMatch(std::string(word), level);
}

bool is_logfmt(std::string_view line) {
  static const RE2 level(R"((?:^|\s)(?:level|lvl|severity)="?([A-Za-z]+))");
  std::string word;
  return (contains(line, "l=") || contains(line, "y=")) &&
         RE2::PartialMatch(std::string(line.substr(0, 400)), level, &word) && is_log_level(word);
}

bool begins_with_timestamp(std::string_view text) {
  static const RE2 stamp(
      R"(^(\d{4}[-/]\d\d?[-/]\d\d?|\d\d?[-/]\d\d?[-/]\d{4}|\d\d\.\d\d\.\d{4}|\d{8}[T-]\d{6}|\d\d:\d\d:\d\d|)"
      R"(\d\d?[ /-](Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)[ /-]\d\d))");
  return text.size() >= 8 && RE2::PartialMatch(std::string(text.substr(0, 20)), stamp);
}

void report_logged(Reading reading, const Listener& listener) {
  constexpr double k_epoch = 1e9;  // a bare number above it counts from 1970
  const bool is_stamp = is_among(reading.name, {"time", "ts", "timestamp", "t"}) &&
                        (!reading.quantity || (reading.quantity->unit.empty() && reading.quantity->value > k_epoch));
  if (is_stamp || reading.clarity == Clarity::last_words) return;
  reading.clarity = Clarity::logged;
  listener.on_reading(reading);
}

}  // namespace arbor
