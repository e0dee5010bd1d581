#include "workload/formats/skim.h"

#include <re2/re2.h>

#include <algorithm>

#include "config/limit.h"
#include "workload/formats/tool_reports.h"

namespace arbor {
namespace {

constexpr size_t k_read_whole = 256'000;
// The ends are counted in lines, so that they hold the same ones in runs whose numbers have other lengths.
constexpr size_t k_first_lines = 200;
constexpr size_t k_last_lines = 4000;
constexpr size_t k_before_a_mark = 64'000;  // in which a tool's report may have begun

size_t start_of_line(std::string_view text, size_t at) {
  return at == 0 ? 0 : text.rfind('\n', at - 1) + 1;
}

size_t end_of_start(std::string_view text) {
  size_t end = 0;
  for (size_t line = 0; line < k_first_lines && text.find('\n', end) < k_read_whole; ++line)
    end = text.find('\n', end) + 1;
  return end;
}

size_t start_of_end(std::string_view text) {
  size_t start = text.size();
  for (size_t line = 0; line < k_last_lines && start > 0; ++line) {
    const size_t earlier = start_of_line(text, start - 1);
    if (text.size() - earlier > k_read_whole) break;
    start = earlier;
  }
  return start;
}

// "latency_ms" may be printed as "Latency (ms)", so only its longest word is sought. A name of no word matches all.
std::string pattern_for(const std::string& name) {
  const auto words = split(field_of(name), "_/.*");
  if (words.empty()) return ".";
  const std::string word = RE2::QuoteMeta(std::string(std::ranges::max(words, {}, &std::string_view::size)));
  return contains(field_of(name), "*") ? word : "(?:^|[^a-z0-9\n])" + word + "(?:$|[^a-z0-9\n])";
}

// The first line from `at` that cannot be a part of a JSON value.
size_t end_of_value(std::string_view text, size_t at) {
  static const RE2 inner(R"([ \t]*(?:["{}\[\]\d-].*|true.*|false.*|null.*|)\r?)", RE2::Latin1);
  while (at < text.size()) {
    const std::string_view line = text.substr(at, text.find('\n', at) - at);
    if (!RE2::FullMatch({line.data(), line.size()}, inner)) break;
    at += line.size() + 1;
  }
  return std::min(at, text.size());
}

}  // namespace

void each_line_with(std::string_view text, const RE2& mark, const std::function<void(std::string_view)>& visit) {
  re2::StringPiece found;
  for (size_t at = 0;
       at < text.size() && mark.Match({text.data(), text.size()}, at, text.size(), RE2::UNANCHORED, &found, 1);) {
    const size_t start = std::max(at, start_of_line(text, static_cast<size_t>(found.data() - text.data())));
    at = std::min(text.find('\n', start), text.size() - 1) + 1;
    visit(text.substr(start, at - start));
  }
}

std::string skimmed(std::string_view output, const Strings& names) {
  std::string plain;
  if (output.size() <= k_read_whole) return std::string(output);
  if (contains(output, "\x1b")) output = plain = strip_colours(output);
  const size_t report = start_of_tool_report(output);
  size_t whole_from = start_of_end(output);
  if (report != std::string_view::npos)
    whole_from = std::min(whole_from, start_of_line(output, report - std::min(report, k_before_a_mark)));

  size_t copied = names.empty() ? std::min(end_of_start(output), whole_from) : 0;
  std::string kept(output.substr(0, copied));
  if (!names.empty()) {
    static const RE2 opens_json(R"([{\[]\s*$|^\s*[{\[]\s*".*,\s*$)", RE2::Latin1);
    std::string marks =
        R"((?im)[{\[][ \t\r]*$|^[ \t]*[{\[][ \t]*".*,\r?$|^[^\w\n]*(?:error|fatal|failed|exception|traceback|non-2xx))";
    for (const std::string& name : names) marks += "|" + pattern_for(name);
    each_line_with(output.substr(0, whole_from), RE2(marks, RE2::Latin1), [&](std::string_view line) {
      const auto start = static_cast<size_t>(line.data() - output.data());
      if (start < copied) return;
      copied = start + line.size();
      if (RE2::PartialMatch({line.data(), line.size()}, opens_json)) copied = end_of_value(output, copied);
      kept += output.substr(start, copied - start);
    });
  }
  return kept.append(output.substr(std::max(copied, whole_from)));
}

}  // namespace arbor
