// The part of OutputComparer that learns, from runs of the original, which of their output is an answer.
#include <fmt/core.h>
#include <re2/re2.h>

#include <algorithm>
#include <array>
#include <map>

#include "workload/formats/output_channel.h"

namespace arbor {
namespace {

constexpr size_t k_most_places = 2000;      // in the pattern, which is stored with each step
constexpr size_t k_most_studied = 200'000;  // bytes of a stream in which only known answers count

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

}  // namespace arbor
