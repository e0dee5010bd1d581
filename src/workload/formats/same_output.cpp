#include "workload/formats/same_output.h"

#include <fmt/core.h>
#include <re2/re2.h>

#include <algorithm>
#include <array>
#include <map>
#include <unordered_set>

#include "base/files.h"
#include "workload/formats/skim.h"

namespace arbor {
namespace {

constexpr size_t k_most_places = 2000;      // in the pattern, which is stored with each step
constexpr size_t k_most_studied = 200'000;  // bytes of a stream in which only known answers count
constexpr size_t k_most_shapes = 10'000;
constexpr size_t k_shortest_wordy_answer = 200;
constexpr const char* k_order = "its order";
constexpr const char* k_whole = "all of it";

std::string kind_of_path(std::string path) {
  static const RE2 digits(R"(\d+)");
  RE2::GlobalReplace(&path, digits, "#");
  return path;
}

// A benchmark that builds as it runs writes these, and they change with the sources.
bool is_code(const std::string& path, const std::string& content) {
  static const RE2 extension(
      R"(\.([aodhc]|so|obj|[ch]pp|cc|rs|go|py|pyc|nb[ic]|sh|class|jar|rlib|rmeta|gcda|gcno|profraw|ptx|cubin)$)");
  return content.starts_with("\177ELF") || RE2::PartialMatch(path, extension);
}

// In a folder that outlives the runs, each of them adds to it.
bool is_log(std::string_view first, std::string_view second) {
  return second.size() > first.size() && second.starts_with(first);
}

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

Strings distinct(Strings lines) {
  std::ranges::sort(lines);
  lines.erase(std::unique(lines.begin(), lines.end()), lines.end());
  return lines;
}

// The keys of `read(run)` whose values repeat on each seed, and differ between any two seeds.
template <typename Read>
auto seeded_among(const std::vector<Repeat>& repeats, const Read& read) {
  using Values = decltype(read(Run()));
  std::map<typename Values::key_type, std::set<typename Values::mapped_type>> steady;
  for (const Repeat& repeat : repeats) {
    Values again = read(repeat.second);
    for (const auto& [key, value] : read(repeat.first)) {
      if (again[key] == value) steady[key].insert(value);
    }
  }
  std::vector<typename Values::key_type> keys;
  for (const auto& [key, values] : steady) {
    if (values.size() > 1 && values.size() == repeats.size() && keys.size() < k_most_places) keys.push_back(key);
  }
  return keys;
}

Run without_seed(Run run, Seed seed) {
  const auto strike = [&](std::string& text) { text = replace_all(std::move(text), std::to_string(seed), ""); };
  for (std::string* text : {&run.output, &run.errors, &run.results}) strike(*text);
  for (auto& [path, content] : run.files) strike(content);
  return run;
}

}  // namespace

// A stream, or a file.
struct OutputComparer::Channel {
  std::string name;
  std::string_view text;
  bool is_chatty = false;  // only the lines that are known to hold an answer count
  bool is_file = false;

  [[nodiscard]] std::string place(const std::string& what) const { return digest(kind_of_path(name) + "\n" + what); }
  [[nodiscard]] bool is_binary() const { return is_file && text.find('\0') != std::string_view::npos; }
};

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

// From the finest explanation to the coarsest: some values vary, some kinds of line, the order, or everything.
void OutputComparer::learn_variation(const Channel& first, const Channel& second) {
  if (first.text == second.text) return;
  const auto note = [&](const std::string& place) { m_pattern.varying.insert(first.place(place)); };
  if (distinct(m_reader.named_answers(first.text)) != distinct(m_reader.named_answers(second.text)))
    note("its named answers");
  if (!difference(first, second)) return;
  if (first.is_binary() || second.is_binary()) return note(k_whole);
  const std::set<std::string> earlier = m_pattern.varying;
  std::map<std::string, std::array<std::vector<Strings>, 2>> kinds;
  for (const size_t side : {0, 1}) {
    for (const std::string_view line : lines_of(side == 0 ? first.text : second.text)) {
      if (auto part = compared_part(first, line)) kinds[part->kind].at(side).push_back(std::move(part->values));
    }
  }
  std::array<std::set<std::string>, 2> lone_labels;  // of the kinds that only one run has
  for (auto& [kind, sides] : kinds) {
    auto& [ours, theirs] = sides;
    if (ours.empty() || theirs.empty()) lone_labels.at(ours.empty() ? 1 : 0).insert(OutputLine{kind}.label());
    if (ours.size() != theirs.size()) note(kind);
    if (ours.size() != theirs.size() ||
        std::multiset(ours.begin(), ours.end()) == std::multiset(theirs.begin(), theirs.end()))
      continue;
    note(kind + " values");
    for (size_t row = 0; row < ours.size(); ++row) {
      for (size_t i = 0; i < std::min(ours[row].size(), theirs[row].size()); ++i) {
        if (ours[row][i] != theirs[row][i]) note(fmt::format("{} {}", kind, i));
      }
    }
  }
  // Each run has words of its own, such as the name of a temporary folder.
  for (const std::string& label : std::set(lone_labels[0])) {
    if (lone_labels[1].erase(label) == 0) continue;
    lone_labels[0].erase(label);
    note(label + "...");
  }
  if (difference(first, second)) note(k_order);
  const bool has_own_lines = !lone_labels[0].empty() && !lone_labels[1].empty();
  if (has_own_lines || m_pattern.varying.size() > k_most_places || difference(first, second)) {
    m_pattern.varying = earlier;
    note(k_whole);
  }
}

void OutputComparer::learn_variation(const Run& first, const Run& second) {
  std::map<std::string, Channel> others;
  for (const Channel& channel : channels_of(second)) others.emplace(channel.name, channel);
  for (const Channel& channel : channels_of(first)) {
    if (others.contains(channel.name)) {
      learn_variation(channel, others.at(channel.name));
    } else {
      m_pattern.answers.erase(channel.place(""));
    }
  }
}

// A file is a result if the original writes it every time, under one name for one seed.
void OutputComparer::learn_files(const std::vector<Repeat>& repeats) {
  const Strings seeded = seeded_among(repeats, [](const Run& run) { return run.files; });
  std::map<std::string, std::set<Seed>> seeds_with;  // by the kind of a file's path, and by folder
  for (const Repeat& repeat : repeats) {
    for (const auto& [path, content] : repeat.first.files) {
      const auto again = repeat.second.files.find(path);
      if (again == repeat.second.files.end() || is_log(content, again->second) ||
          (is_code(path, content) && !is_among(path, seeded)) || m_reader.ignores(path) ||
          fs::path(path) == fs::path(m_results).lexically_normal())
        continue;
      seeds_with[kind_of_path(path)].insert(repeat.seed);
      for (fs::path folder = path; folder.has_relative_path();)
        seeds_with[folder = folder.parent_path()].insert(repeat.seed);
    }
  }
  for (const auto& [path, content] : repeats.at(0).first.files) {
    if (seeds_with[kind_of_path(path)].size() < repeats.size() || m_pattern.answers.size() > k_most_places) continue;
    m_pattern.answers.insert(Channel{path}.place(""));
    fs::path folder = fs::path(path).parent_path();
    const std::string seed = std::to_string(repeats[0].seed);
    while (seeds_with[folder].size() < repeats.size() || contains(folder.string(), seed)) folder = folder.parent_path();
    m_pattern.folders.insert(folder);
  }
}

// A "hit rate" that repeats on one seed and differs between seeds is an answer, where real measurements do not repeat.
void OutputComparer::learn_mislabelled_answers(const std::vector<Repeat>& repeats) {
  const auto guessed_in = [&](const Run& run) {
    std::map<std::string, Strings> values;
    for (const Channel& channel : channels_of(run)) {
      for (const std::string_view line : lines_of(channel.is_chatty ? "" : channel.text.substr(0, k_most_studied))) {
        const OutputLine part = m_reader.read(line);
        for (const auto& [index, value] : part.guessed)
          values[channel.place(fmt::format("{} {}", part.kind, index))].push_back(value);
      }
    }
    return values;
  };
  const auto is_timed = [&](const Repeat& repeat) {
    const Metrics& metrics = repeat.first.sample.metrics;
    return metrics.contains(m_metric) && metrics.at(m_metric) != repeat.second.sample.metrics.at(m_metric);
  };
  if (std::ranges::any_of(repeats, is_timed))
    std::ranges::copy(seeded_among(repeats, guessed_in), std::inserter(m_pattern.answers, m_pattern.answers.end()));
}

// Among a tool's chatter, an answer is what repeats on one seed and differs between seeds.
void OutputComparer::learn_seeded_lines(const std::vector<Repeat>& repeats) {
  using Lines =
      std::map<std::pair<std::string, std::string>, std::set<Strings>>;  // by the channel's place and the kind's
  const auto lines_in = [&](const Run& run) {
    Lines lines;
    for (const Channel& channel : channels_of(run)) {
      if (!channel.is_chatty || channel.is_binary()) continue;
      for (const std::string_view line : lines_of(channel.text.substr(0, k_most_studied))) {
        if (const auto part = compared_part(channel, line))
          lines[{channel.place("some lines"), channel.place(part->kind)}].insert(part->values);
      }
    }
    return lines;
  };
  for (const auto& [channel, kind] : seeded_among(repeats, lines_in)) m_pattern.answers.insert({channel, kind});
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

void OutputComparer::learn(const std::vector<Repeat>& repeats, const Run& other, Seed other_seed) {
  learn_files(repeats);
  learn_mislabelled_answers(repeats);
  for (const Repeat& repeat : repeats) learn_variation(repeat.first, repeat.second);
  learn_seeded_lines(repeats);
  const Repeat& first = repeats.at(0);
  // An echo of the seed beside a fixed answer does not make that answer a guard.
  const Run plain = without_seed(first.first, first.seed);
  const bool has_more_than_echo = has_answer(plain);
  const auto differs = [&](const Run& run, Seed seed) {
    return (has_more_than_echo ? difference(plain, without_seed(run, seed)) : difference(first.first, run)).has_value();
  };
  m_pattern.follows_seed = differs(other, other_seed) || std::ranges::any_of(repeats, [&](const Repeat& repeat) {
                             return differs(repeat.first, repeat.seed);
                           });
  m_pattern.has_answer = m_pattern.follows_seed || has_more_than_echo;
}

OutputComparer output_comparer(const Spec& spec, const Baseline& baseline) {
  return {spec, baseline.output.value_or(OutputPattern{}), baseline.workload};
}

}  // namespace arbor
