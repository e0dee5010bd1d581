#include "profile/stacks.h"

#include <fmt/core.h>
#include <fmt/format.h>
#include <re2/re2.h>

#include <algorithm>
#include <utility>

#include "base/units.h"

namespace arbor {
namespace {

// Tidies each distinct frame of a text once.
class TextStacks : public CallStacks {
 public:
  using CallStacks::CallStacks;

  template <typename Parse>
  FrameId frame_of(std::string_view text, const Parse& parse) {
    const auto known = m_known.find(text);
    return known != m_known.end() ? known->second : m_known[text] = frame(parse());
  }

 private:
  std::unordered_map<std::string_view, FrameId> m_known;
};

ParsedProfile rank(const CallStacks& stacks, const std::string& source) {
  Profile profile = stacks.profile(source);
  if (profile.bottlenecks.empty())
    return tl::unexpected(fmt::format("it has no samples; expected {} with some", source));
  return profile;
}

bool is_skipped(std::string_view line) {
  return trim(line).empty() || line.starts_with('#');
}

// COMMAND PID[/TID] [CPU] TIME: [PERIOD] EVENT: [FRAME]
bool read_sample_head(std::string_view line, std::string* period, std::string* event, std::string* rest) {
  static const RE2 head(
      R"(.*?\s+-?\d+(?:/-?\d+)?\s+(?:\[\d+\]\s+)?(?:\d+\.\d+:\s+)?(?:(\d+)\s+)?([A-Za-z]\S*):(?:\s+(.*))?)");
  return RE2::FullMatch(re2::StringPiece(line.data(), line.size()), head, period, event, rest);
}

// ADDRESS SYMBOL (FILE). Both may hold brackets, so the file's are matched from the end.
std::optional<Frame> read_frame(std::string_view line) {
  line = trim(line);
  const size_t gap = line.find_first_not_of("0123456789abcdef");
  if (gap == 0 || gap == std::string_view::npos || line[gap] != ' ') return std::nullopt;
  size_t open = line.size();
  for (int depth = 0; line.ends_with(')') && open > gap && (open == line.size() || depth > 0);) {
    --open;
    depth += line[open] == ')' ? 1 : line[open] == '(' ? -1 : 0;
  }
  if (open == line.size() || line[open - 1] != ' ') return Frame{std::string(trim(line.substr(gap)))};
  return Frame{std::string(trim(line.substr(gap, open - gap))),
               std::string(line.substr(open + 1, line.size() - open - 2))};
}

ParsedProfile read_perf_script(std::string_view text, const ProjectFiles& project) {
  struct Event {
    TextStacks stacks;
    int samples = 0;
  };
  std::map<std::string, Event> events;  // cycles and cache misses do not add up, so only the commonest event counts
  Event* event = nullptr;
  std::vector<FrameId> frames;  // of the sample that is being read, the leaf first
  double weight = 0;
  const auto end_sample = [&] {
    if (event != nullptr) event->stacks.add({frames.rbegin(), frames.rend()}, weight);
    frames.clear();
  };
  while (!text.empty()) {
    std::string_view line = take_line(text);
    std::string period;
    std::string name;
    std::string rest;
    if (is_skipped(line)) continue;
    if (!line.starts_with('\t') && read_sample_head(line, &period, &name, &rest)) {
      end_sample();
      event = &events.try_emplace(name, Event{TextStacks(project)}).first->second;
      ++event->samples;
      weight = period.empty() ? 1 : std::strtod(period.substr(0, 30).c_str(), nullptr);
      line.remove_prefix(line.size() - rest.size());
    }
    if (const auto frame = event != nullptr ? read_frame(line) : std::nullopt)
      frames.push_back(event->stacks.frame_of(line, [&] { return *frame; }));
  }
  end_sample();
  const auto commonest = std::ranges::max_element(events, {}, [](const auto& entry) { return entry.second.samples; });
  return rank(commonest->second.stacks, "perf script output");
}

// py-spy writes "FUNCTION (FILE:LINE)" or "FUNCTION (LIBRARY)", and stackcollapse marks kernel, compiled and inlined
// code with a suffix.
Frame folded_frame(std::string_view text, const ProjectFiles& project) {
  static const RE2 python(R"((.*?) \((.+\.py|<.+>)(?::(\d{1,9}))?\))");
  static const RE2 native(R"((.*) \(([^()]+\.so[\d.]*|\?)\))");
  const bool in_kernel = text.ends_with("_[k]");
  if (in_kernel || text.ends_with("_[j]") || text.ends_with("_[i]")) text.remove_suffix(4);
  Frame frame{std::string(text), in_kernel ? "[kernel]" : ""};
  if (std::string line; RE2::FullMatch(std::string(text), python, &frame.function, &frame.file, &line)) {
    frame.function += fmt::format(" ({})", project.shortened(frame.file));
    frame.line = line.empty() ? 0 : std::stoi(line);
  } else if (RE2::FullMatch(std::string(text), native, &frame.function, &frame.module)) {
    if (frame.function.starts_with("0x")) frame.function.clear();
    if (frame.module == "?") frame.module = "[generated code]";
  }
  return frame;
}

// py-spy begins a stack with `process PID:"COMMAND";` for each process above it. A command may hold anything.
std::string_view without_processes(std::string_view stack) {
  if (!stack.starts_with("process ") || !contains(stack, ":\"")) return stack;
  const size_t end = stack.rfind("\";");
  return stack.ends_with('"') || end == std::string_view::npos ? "" : stack.substr(end + 2);
}

ParsedProfile read_folded(std::string_view text, const ProjectFiles& project) {
  TextStacks stacks(project);
  bool has_any = false;
  for (int number = 1; !text.empty(); ++number) {
    const std::string_view line = trim(take_line(text));
    if (is_skipped(line)) continue;
    const size_t gap = line.find_last_of(" \t");
    const auto count = parse_quantity(line.substr(gap + 1));
    if (count && gap == std::string_view::npos && has_any) continue;  // py-spy's count of samples with no stack
    if (!count || gap == std::string_view::npos || !count->unit.empty() || count->value < 0 || count->value > 1e30) {
      return tl::unexpected(fmt::format("line {} is `{}`; expected {}", number, excerpt(line, 60), k_known_profiles));
    }
    std::vector<FrameId> frames;
    for (std::string_view rest = without_processes(trim(line.substr(0, gap)));
         !rest.empty() && frames.size() < k_deepest_stack;) {
      const size_t start = rest.rfind(';') + 1;
      const std::string_view one = rest.substr(start);
      frames.push_back(stacks.frame_of(one, [&] { return folded_frame(one, project); }));
      rest = rest.substr(0, std::max<size_t>(start, 1) - 1);
    }
    has_any = true;
    stacks.add({frames.rbegin(), frames.rend()}, count->value);
  }
  return rank(stacks, "folded stacks");
}

}  // namespace

ParsedProfile read_stacks(std::string_view bytes, const ProjectFiles& project) {
  std::string_view rest = bytes;
  for (int lines = 0; !rest.empty() && lines < 10;) {  // perf may print a warning first
    const std::string_view line = take_line(rest);
    if (is_skipped(line)) continue;
    if (!line.starts_with('\t') && !contains(line, ";") && read_sample_head(line, nullptr, nullptr, nullptr) &&
        line.find_last_of(":)") + 3 > line.size()) {
      return read_perf_script(bytes, project);
    }
    ++lines;
  }
  return read_folded(bytes, project);
}

}  // namespace arbor
