#include "workload/formats/output_lines.h"

#include <re2/re2.h>

#include <algorithm>

#include "workload/formats/metrics.h"
#include "workload/formats/skim.h"

namespace arbor {
namespace {

// Longer lines are data, and not worth a search for measurements.
constexpr size_t k_longest_report = 20'000;

bool is_in_word(char c) {
  return std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '.' || c == '-' || c == '+';
}

bool is_digit(char c) {
  return c >= '0' && c <= '9';
}

// Removes the unit of a time or a rate from the start of `text`.
bool take_unit(std::string_view& text) {
  static const RE2 unit(R"((?: ?(?:[nuµμm]?s|[num]?sec|secs|(?:milli|micro|nano)?seconds?|[KMGT]?FLOPS|fps|[kMG]?Hz))"
                        R"((?:/\w+)?| ?[\w%]{0,12}/(?:s|sec|second|op|iter))\b)");
  re2::StringPiece rest(text.data(), text.size());
  if (!RE2::Consume(&rest, unit)) return false;
  text.remove_prefix(text.size() - rest.size());
  return true;
}

// `label` is the text between a value and the one before it.
bool speaks_of_a_duration(const std::string& label) {
  static const RE2 words(R"((?i)elapsed|took|time|\b(in|after|real|user|sys|wall)\b)");
  return RE2::PartialMatch(label, words);
}

bool ends_in_unit(const std::string& label) {
  static const RE2 unit(R"([/_(]([nu]s|ms)\)? ?[:=] ?$)");
  return RE2::PartialMatch(label, unit);
}

bool speaks_of_a_measurement(const std::string& label) {
  static const RE2 words(
      R"((?i)(^|[^a-z])(elapsed|took|(run|wall|cpu)?time|duration|latency|throughput|rate|speed(up)?|ops|qps|rps|fps|)"
      R"([gmt]?flops|bandwidth|[num]s|sec(ond)?s?|cycles|instructions|mem(ory)?|(max)?rss|heap|alloc\w*|)"
      R"(iterations|iters|rounds|stddev)([^a-z:=,;][^:=,;]*)?[\s:="']*$)");
  return RE2::PartialMatch(label, words);
}

std::string without_timestamp(std::string line) {
  static const RE2 stamp(
      R"re(^(\W*(?:(?:time|ts|timestamp)\W+)?)(?:\d{4}[-/]\d\d[-/]\d\d[T ])?\d\d:\d\d:\d\d[\d.,:+-]*Z?(\W+[A-Za-z]))re");
  RE2::Replace(&line, stamp, R"(\1\2)");
  return line;
}

}  // namespace

OutputReader::OutputReader(const Spec& spec, const Strings& amounts)
    : m_metrics(spec.needed_metrics()),
      m_guesses(!spec.target.same_output),
      m_times_itself(spec.objective.metric != "time" && spec.objective.metric != "peak_memory") {
  for (const std::string& pattern : spec.target.ignore_output)
    m_ignored.push_back(std::make_shared<const RE2>(pattern));
  if (m_guesses && m_times_itself) m_metrics.insert(m_metrics.end(), amounts.begin(), amounts.end());
}

bool OutputReader::ignores(std::string_view text) const {
  const std::string plain = m_ignored.empty() ? "" : strip_colours(text);
  return std::ranges::any_of(m_ignored, [&](const auto& pattern) { return RE2::PartialMatch(plain, *pattern); });
}

OutputLine OutputReader::read(std::string_view line) const {
  const bool guesses = m_guesses && line.size() < k_longest_report;
  std::string text = without_metrics(line, m_metrics);
  if (guesses) text = without_timestamp(std::move(text));
  OutputLine taken{.is_exact = text == line};
  size_t label_start = 0;
  text = strip_colours(text);
  for (std::string_view rest = trim(text); !rest.empty();) {
    std::string_view word = rest.substr(0, std::ranges::find_if_not(rest, is_in_word) - rest.begin());
    if (std::ranges::none_of(word, is_digit)) {
      word = rest.substr(0, std::max<size_t>(word.size(), 1));
      if (!trim(word).empty()) {
        taken.kind += word;
      } else if (!taken.kind.ends_with(' ')) {
        taken.kind += ' ';
      }
      rest.remove_prefix(word.size());
      continue;
    }
    // A unit belongs to its number, as it may change with it.
    const std::string_view start = rest;
    rest.remove_prefix(std::min(word.find_first_not_of("0123456789.+-e"), word.size()));
    const bool is_number = rest.size() < start.size();
    const bool has_unit = guesses && is_number && take_unit(rest);
    if (!has_unit) rest = start.substr(word.size());
    const std::string label = taken.kind.substr(label_start);
    const bool is_measured =
        m_times_itself ? has_unit || (guesses && is_number && speaks_of_a_measurement(label))
                       : (has_unit && speaks_of_a_duration(label)) || (guesses && is_number && ends_in_unit(label));
    if (is_measured && !has_unit) taken.guessed[taken.values.size()] = word;
    taken.values.emplace_back(is_measured ? "" : start.substr(0, start.size() - rest.size()));
    taken.is_exact = taken.is_exact && !is_measured;
    taken.kind += '#';
    // A word such as "p99" is a part of the next number's label.
    if (is_number) label_start = taken.kind.size();
  }
  return taken;
}

Strings OutputReader::named_answers(std::string_view text) const {
  static const RE2 answer(
      R"re((?i)(?:^|[\s"_{,])((?:checksum|digest|answer)"?(?:\s*[:=]\s*"?| )[-+]?[a-f]*\d[\da-fx.+-]*)\s*(?:$|[",;}]|\w+[:=]))re");
  Strings answers;
  static const RE2 name("(?i)checksum|digest|answer", RE2::Latin1);
  each_line_with(text, name, [&](std::string_view line) {
    line = take_line(line);
    re2::StringPiece rest(line.data(), line.size());
    if (!RE2::PartialMatch(rest, answer) || ignores(line)) return;
    const std::string unmeasured = without_metrics(line, m_metrics);
    rest = unmeasured;
    for (std::string found; RE2::FindAndConsume(&rest, answer, &found);) answers.push_back(found);
  });
  return answers;
}

}  // namespace arbor
