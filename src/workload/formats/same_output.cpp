#include "workload/formats/same_output.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <map>
#include <unordered_set>

#include "workload/formats/output_channel.h"
#include "workload/formats/skim.h"

namespace arbor {
namespace {

constexpr size_t k_most_shapes = 10'000;
constexpr size_t k_shortest_wordy_answer = 200;

std::string text_of(const OutputLine& line) {
  std::string text;
  auto value = line.values.begin();
  for (const char c : line.kind) text += c == '#' && value != line.values.end() ? *value++ : std::string(1, c);
  return text;
}

std::string shown(std::string_view line, size_t same = 0) {
  const size_t skipped = same > 60 ? same - 20 : 0;
  if (line.empty()) return "nothing";
  return fmt::format("\"{}{}\"", skipped > 0 ? "..." : "", excerpt(line.substr(skipped), 80));
}

std::optional<std::string> first_difference(const Strings& expected, const Strings& actual) {
  const auto [wanted, got] = std::ranges::mismatch(expected, actual);
  if (wanted == expected.end() && got == actual.end()) return std::nullopt;
  return fmt::format("has {} in place of {}", shown(got == actual.end() ? "" : *got),
                     shown(wanted == expected.end() ? "" : *wanted));
}

// All that decides whether two lines differ only in measurements: the text around their numbers, the lengths of those,
// and which of them differ. Digits after a letter, or that one of the `names` of metrics has, may be a part of a name.
// Empty unless both have the same text.
void find_shape(std::string_view one, std::string_view other, std::string_view names, std::string& shape) {
  const auto number_at = [](std::string_view line, size_t at) {
    size_t end = at;
    const bool is_named = at > 0 && std::isalnum(static_cast<unsigned char>(line[at - 1])) != 0;
    while (!is_named && end < line.size() && line[end] >= '0' && line[end] <= '9') ++end;
    return line.substr(at, end - at);
  };
  shape.clear();
  size_t i = 0;
  size_t j = 0;
  while (i < one.size() && j < other.size()) {
    const std::string_view ours = one[i] >= '0' && one[i] <= '9' ? number_at(one, i) : "";
    const std::string_view theirs = ours.empty() ? "" : number_at(other, j);
    if (theirs.empty() && one[i] != other[j]) break;
    if (theirs.empty()) {
      shape += one[i];
    } else if (contains(names, ours) || contains(names, theirs)) {
      shape.append(ours).append(1, '\r').append(theirs).append(1, '\r');
    } else {
      shape.append(ours.size(), '0').append(1, '\n').append(ours == theirs ? 0 : theirs.size(), '0').append(1, '\n');
    }
    i += std::max<size_t>(ours.size(), 1);
    j += std::max<size_t>(theirs.size(), 1);
  }
  if (i < one.size() || j < other.size()) shape.clear();
}

}  // namespace

OutputComparer::OutputComparer(const Spec& spec, OutputPattern pattern, const Strings& amounts)
    : m_reader(spec, amounts),
      m_pattern(std::move(pattern)),
      m_results(spec.target.results),
      m_metric(spec.objective.metric) {}

std::vector<OutputComparer::Channel> OutputComparer::channels_of(const Run& run) const {
  const bool is_tools = !run.tool.empty();
  std::vector<Channel> channels{{"the output", run.output, is_tools}, {"standard error", run.errors, true}};
  if (!m_results.empty()) channels.push_back({m_results, run.results, is_tools});
  for (const auto& [path, content] : run.files) {
    const Channel file{.name = path, .text = content, .is_file = true};
    if (m_pattern.answers.contains(file.place(""))) channels.push_back(file);
  }
  for (Channel& channel : channels) channel.is_chatty = channel.is_chatty || varies(channel, k_whole);
  return channels;
}

bool OutputComparer::varies(const Channel& channel, const std::string& place) const {
  return !m_pattern.varying.empty() && m_pattern.varying.contains(channel.place(place));
}

std::optional<OutputLine> OutputComparer::compared_part(const Channel& channel, std::string_view line) const {
  if (m_reader.ignores(line)) return std::nullopt;
  OutputLine part = m_reader.read(line);
  if (varies(channel, part.kind) || varies(channel, part.label() + "...")) return std::nullopt;
  for (const auto& [index, value] : part.guessed) {
    if (m_pattern.answers.contains(channel.place(fmt::format("{} {}", part.kind, index)))) part.values[index] = value;
  }
  for (size_t i = 0; i < part.values.size() && varies(channel, part.kind + " values"); ++i) {
    if (!varies(channel, fmt::format("{} {}", part.kind, i))) continue;
    part.values[i].clear();
    part.is_exact = false;
  }
  return part;
}

// Sorted, for a channel whose order does not count.
Strings OutputComparer::compared_lines(const Channel& channel) const {
  if (channel.is_chatty && channel.is_binary()) return {};
  Strings lines = channel.is_chatty ? m_reader.named_answers(channel.text) : Strings();
  if (channel.is_chatty && varies(channel, "its named answers")) lines.clear();
  if (!channel.is_chatty || m_pattern.answers.contains(channel.place("some lines"))) {
    for (const std::string_view line : lines_of(channel.text)) {
      const auto part = compared_part(channel, line);
      if (part && (!channel.is_chatty || m_pattern.answers.contains(channel.place(part->kind))))
        lines.push_back(text_of(*part));
    }
  }
  std::ranges::sort(lines);
  // A tool repeats a case more often when it is faster.
  return channel.is_chatty ? distinct(std::move(lines)) : lines;
}

std::optional<std::string> OutputComparer::difference_in_order(const Channel& expected, const Channel& actual) const {
  struct Cursor {
    std::string_view rest, line;
    int number = 0;

    void advance() {
      const std::string_view before = rest;
      take_line(rest);
      line = before.substr(0, before.size() - rest.size());
      ++number;
    }
  };
  const auto next_part = [&](Cursor& cursor) -> std::optional<OutputLine> {
    for (; !cursor.line.empty(); cursor.advance()) {
      std::string_view line = cursor.line;
      if (auto part = compared_part(expected, take_line(line))) return part;
    }
    return std::nullopt;
  };
  Cursor wanted{expected.text};
  Cursor got{actual.text};
  // A long log has a time in each line, and few shapes of line.
  std::unordered_set<std::string> agreeing;
  const std::string names = join(m_reader.metrics(), " ");
  std::string shape;
  while (!wanted.rest.empty() || !got.rest.empty()) {
    wanted.advance();
    got.advance();
    if (wanted.line == got.line) continue;
    find_shape(wanted.line, got.line, names, shape);
    if (agreeing.contains(shape)) continue;
    const int lines_before = wanted.number + got.number;
    const auto one = next_part(wanted);
    const auto other = next_part(got);
    const bool agree =
        one && other && !(one->is_exact && other->is_exact) && one->kind == other->kind && one->values == other->values;
    if (agree && !shape.empty() && wanted.number + got.number == lines_before && agreeing.size() < k_most_shapes)
      agreeing.insert(shape);
    if (agree || wanted.line == got.line) continue;
    const auto same = static_cast<size_t>(std::ranges::mismatch(wanted.line, got.line).in1 - wanted.line.begin());
    return fmt::format("line {}{} has {} in place of {}", got.number,
                       expected.name == "the output" ? "" : " of " + excerpt(expected.name), shown(got.line, same),
                       shown(wanted.line, same));
  }
  return std::nullopt;
}

std::optional<std::string> OutputComparer::difference(const Channel& expected, const Channel& actual) const {
  if (expected.text == actual.text) return std::nullopt;
  if (!expected.is_chatty && (expected.is_binary() || actual.is_binary()))
    return fmt::format("it writes other bytes to {}", excerpt(expected.name));
  if (!expected.is_chatty && !varies(expected, k_order)) return difference_in_order(expected, actual);
  Channel alike = expected;
  alike.text = actual.text;
  const auto found = first_difference(compared_lines(expected), compared_lines(alike));
  return found ? std::optional(excerpt(expected.name) + " " + *found) : std::nullopt;
}

std::optional<std::string> OutputComparer::difference(const Run& expected, const Run& actual) const {
  std::map<std::string, Channel> others;
  for (const Channel& channel : channels_of(actual)) others.emplace(channel.name, channel);
  for (const Channel& channel : channels_of(expected)) {
    const auto other = others.find(channel.name);
    if (other == others.end()) return fmt::format("it does not write {}", excerpt(channel.name));
    if (auto found = difference(channel, other->second)) return found;
  }
  return std::nullopt;
}

std::optional<std::string> OutputComparer::difference_in_named_answers(const Run& expected, const Run& actual) const {
  const auto answers = [&](const Run& run) {
    Strings all;
    for (const Channel& channel : channels_of(run)) {
      if (!channel.is_file && !varies(channel, "its named answers"))
        std::ranges::copy(m_reader.named_answers(channel.text), std::back_inserter(all));
    }
    return distinct(all);
  };
  const auto found = first_difference(answers(expected), answers(actual));
  return found ? std::optional("the output " + *found) : std::nullopt;
}

std::optional<std::string> OutputComparer::difference_in_shared_lines(const Run& expected, const Run& actual) const {
  std::map<std::string, std::array<Strings, 2>> kinds;
  for (const size_t side : {0, 1}) {
    for (const Channel& channel : channels_of(side == 0 ? expected : actual)) {
      for (const std::string& line : compared_lines(channel))
        kinds[channel.place(m_reader.read(line).kind)].at(side).push_back(line);
    }
  }
  for (const auto& [kind, sides] : kinds) {
    const auto& [ours, theirs] = sides;
    if (!std::ranges::includes(ours, theirs) && !std::ranges::includes(theirs, ours))
      return "the output " + *first_difference(ours, theirs);
  }
  return std::nullopt;
}

bool OutputComparer::compares_some_of(const Run& run) const {
  return std::ranges::any_of(channels_of(run), [&](const Channel& channel) {
    if (channel.is_chatty) return !compared_lines(channel).empty();
    return channel.is_file || std::ranges::any_of(lines_of(channel.text), [&](std::string_view line) {
             const auto part = compared_part(channel, line);
             return part && (part->is_exact ? !part->kind.empty() : !join(part->values, "").empty());
           });
  });
}

std::string OutputComparer::answer_of(const Run& run) const {
  Channel output = channels_of(run).at(0);
  const std::string ends = skimmed(output.text, {});
  output.text = ends;
  return join(compared_lines(output), "\n");
}

bool OutputComparer::has_answer(const Run& run) const {
  size_t words = 0;
  return std::ranges::any_of(channels_of(run), [&](const Channel& channel) {
    if (channel.is_chatty) return !compared_lines(channel).empty();
    if (channel.is_binary()) return true;
    return std::ranges::any_of(lines_of(channel.text), [&](std::string_view line) {
      const auto part = compared_part(channel, line);
      if (part && part->is_exact) words += line.size();
      return part &&
             (words > k_shortest_wordy_answer || std::ranges::any_of(part->values, [](const std::string& value) {
                return !value.empty() && (value.size() > 5 || std::isalpha(static_cast<unsigned char>(value[0])) == 0);
              }));
    });
  });
}

OutputComparer output_comparer(const Spec& spec, const Baseline& baseline) {
  return {spec, baseline.output.value_or(OutputPattern{}), baseline.workload};
}

}  // namespace arbor
