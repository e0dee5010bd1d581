#include "workload/same_output.h"

#include <fmt/core.h>
#include <re2/re2.h>

#include <algorithm>

#include "workload/metrics.h"

namespace arbor {

OutputComparer::OutputComparer(const Spec& spec) : m_metrics(spec.needed_metrics()) {
  for (const std::string& pattern : spec.target.ignore_output)
    m_ignored.push_back(std::make_shared<const RE2>(pattern));
}

std::string_view OutputComparer::next_line(std::string_view& text, int& number) const {
  while (!text.empty()) {
    const std::string_view whole = text;
    const std::string_view line = take_line(text);
    ++number;
    const std::string plain = m_ignored.empty() ? "" : strip_colours(line);
    if (std::ranges::none_of(m_ignored, [&](const auto& pattern) { return RE2::PartialMatch(plain, *pattern); })) {
      return whole.substr(0, whole.size() - text.size());
    }
  }
  return {};
}

std::optional<std::string> OutputComparer::difference(std::string_view expected, std::string_view actual) const {
  if (expected == actual) return std::nullopt;
  int expected_number = 0;
  int number = 0;
  while (!expected.empty() || !actual.empty()) {
    const std::string_view wanted = next_line(expected, expected_number);
    const std::string_view got = next_line(actual, number);
    if (wanted == got || without_metrics(wanted, m_metrics) == without_metrics(got, m_metrics)) continue;
    const auto same = static_cast<size_t>(std::ranges::mismatch(wanted, got).in1 - wanted.begin());
    const auto shown = [&](std::string_view line) {
      const size_t skipped = same > 60 ? same - 20 : 0;
      return line.empty() ? "nothing"
                          : fmt::format("\"{}{}\"", skipped > 0 ? "..." : "", excerpt(line.substr(skipped), 80));
    };
    return fmt::format("line {} has {} in place of {}", number + (got.empty() ? 1 : 0), shown(got), shown(wanted));
  }
  return std::nullopt;
}

}  // namespace arbor
