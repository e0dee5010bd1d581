#include "profile/kineto.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <set>
#include <unordered_map>

#include "base/quick_json.h"
#include "base/text.h"
#include "base/units.h"
#include "profile/kernels.h"
#include "profile/ranking.h"

namespace arbor {
namespace {

constexpr size_t k_largest_event = 64'000'000;
constexpr double k_largest_trace = 100e9;
constexpr size_t k_most_host_events = 12'000'000;

// Finds where each event ends, without parsing it.
class Splitter {
 public:
  // Looks at what is new in `text`, and adds the events that are whole to `events`.
  void scan(std::string_view text, std::vector<std::string_view>& events) {
    for (; m_at < text.size() && m_stage != Stage::after; ++m_at) {
      m_at = next_mark(text, m_at, m_in_string);
      if (m_at >= text.size()) return;
      if (std::exchange(m_in_string, false)) continue;
      switch (text[m_at]) {
        case '"':
          m_in_string = true;
          if (m_stage == Stage::before) m_start = m_at;
          break;
        case '[':
        case '{':
          open(text);
          break;
        case ']':
        case '}':
          if (--m_depth == m_list_depth && m_stage == Stage::inside)
            events.push_back(text.substr(m_start, m_at + 1 - m_start));
          if (m_depth < m_list_depth && m_stage == Stage::inside) m_stage = Stage::after;
          break;
        default:
          break;
      }
    }
  }

  // Removes from `text` what is done with.
  void compact(std::string& text) {
    const bool is_midway = m_stage == Stage::before ? m_at - m_start < 100 : m_depth > m_list_depth;
    const size_t done = std::min(is_midway ? m_start : m_at, text.size());
    text.erase(0, done);
    m_at -= done;
    m_start = 0;
  }

  [[nodiscard]] bool has_begun() const { return m_stage != Stage::before; }
  [[nodiscard]] bool has_ended() const { return m_stage == Stage::after; }

 private:
  enum class Stage { before, inside, after };

  // The end of the string, or else the next quote or bracket. Past the end of `text` if it ends in an escape.
  static size_t next_mark(std::string_view text, size_t at, bool in_string) {
    if (in_string) {
      while (at < text.size() && text[at] != '"') at += text[at] == '\\' ? 2 : 1;
      return at;
    }
    while (at < text.size() && text[at] != '"' && text[at] < '[') ++at;
    return at;
  }

  void open(std::string_view text) {
    if (m_stage == Stage::inside && m_depth == m_list_depth) m_start = m_at;
    const bool is_list = m_stage == Stage::before && text[m_at] == '[' &&
                         (m_depth == 0 || (m_depth == 1 && text.substr(m_start).starts_with("\"traceEvents\"")));
    ++m_depth;
    if (!is_list) return;
    m_stage = Stage::inside;
    m_list_depth = m_depth;
  }

  Stage m_stage = Stage::before;
  size_t m_at = 0;
  size_t m_start = 0;  // of the present event; before the list, of the last string
  int64_t m_depth = 0;
  int64_t m_list_depth = 0;
  bool m_in_string = false;
};

struct Event {
  std::string_view phase, kind, name;
  double start = 0;
  double duration = 0;
  size_t process = 0;  // hashed, as either may be a number or a text
  size_t thread = 0;
};

Event event_of(QuickJson fields) {
  Event event;
  fields.each_member([&](std::string_view key, QuickJson value) {
    const std::string_view word = value.text();
    double number = value.number().value_or(0);
    if (!word.empty() && (key == "ts" || key == "dur")) number = parse_quantity(word).value_or(Quantity{}).value;
    if (key == "ph") event.phase = word;
    if (key == "cat") event.kind = word;
    if (key == "name") event.name = word;
    if (key == "ts") event.start = number;
    if (key == "dur") event.duration = number;
    if (key == "pid" || key == "tid")
      (key == "pid" ? event.process : event.thread) =
          word.empty() ? std::bit_cast<size_t>(number) : std::hash<std::string_view>()(word);
  });
  return event;
}

class Collector {
 public:
  // An event that is not JSON is skipped: profilers write names unescaped.
  void add(std::string_view text) {
    const Event event = event_of(parse_quickly(text));
    const std::string_view kind = event.kind;
    if (event.phase != "X") return;
    if (kind == "kernel" || kind == "gpu_memcpy" || kind == "gpu_memset" || kind == "Kernel" || kind == "Memcpy" ||
        kind == "Memset") {
      m_kernels.add(event.name, event.duration);
      m_kernels.add_busy(static_cast<int64_t>(event.process), event.start, event.duration);
      if (!m_spans.empty()) m_spans = std::vector<Span>();
    } else if (m_kernels.empty() && kind != "Trace" && kind != "gpu_user_annotation" && event.duration > 0 &&
               m_spans.size() <= k_most_host_events) {
      const uint32_t thread = number_for(m_threads, std::pair(event.process, event.thread));
      m_spans.push_back({event.start, event.duration, thread, number_for(m_names, m_name.assign(event.name))});
      if (kind == "cpu_op") m_operator_threads.insert(thread);
    }
  }

  ParsedProfile profile() {
    if (m_spans.size() > k_most_host_events)
      return tl::unexpected(
          fmt::format("it has no GPU work and over {} other events; trace fewer steps", k_most_host_events));
    Profile profile = m_kernels.empty() ? host_profile() : m_kernels.profile("a trace's GPU kernels");
    if (profile.bottlenecks.empty())
      return tl::unexpected<std::string>(R"(it has no timed event; expected a trace with some of "ph": "X")");
    return profile;
  }

 private:
  struct Span {
    double start, duration;
    uint32_t thread, name;
  };

  static uint32_t number_for(auto& numbers, const auto& name) {
    return numbers.try_emplace(name, static_cast<uint32_t>(numbers.size())).first->second;
  }

  Profile host_profile() {
    // Python's other threads are mostly waiting.
    std::erase_if(m_spans, [&](const Span& span) {
      return !m_operator_threads.empty() && !m_operator_threads.contains(span.thread);
    });
    std::ranges::sort(m_spans, {},
                      [](const Span& span) { return std::tuple(span.thread, span.start, -span.duration); });
    std::vector<double> own(m_names.size());
    std::vector<const Span*> callers;
    for (const Span& span : m_spans) {
      while (!callers.empty() &&
             (callers.back()->thread != span.thread || callers.back()->start + callers.back()->duration <= span.start))
        callers.pop_back();
      own[span.name] += span.duration;
      if (!callers.empty())
        own[callers.back()->name] -=
            std::min(span.duration, callers.back()->start + callers.back()->duration - span.start);
      callers.push_back(&span);
    }
    Ranking ranking;
    for (const auto& [name, number] : m_names)
      ranking.add_to_group(excerpt(name, 1000), contains(name, ".py(") ? "python" : kernel_group(name), own[number]);
    return ranking.profile("a trace's host events");
  }

  KernelRanking m_kernels;
  std::vector<Span> m_spans;
  std::unordered_map<std::string, uint32_t> m_names;
  std::string m_name;  // saves an allocation for each look-up
  std::map<std::pair<size_t, size_t>, uint32_t> m_threads;
  std::set<uint32_t> m_operator_threads;
};

}  // namespace

ParsedProfile read_trace(std::string start, ByteStream& rest) {
  std::string text = std::move(start);
  Splitter splitter;
  Collector collector;
  std::vector<std::string_view> events;
  for (double size = 0; !splitter.has_ended();) {
    splitter.scan(text, events);
    for (const std::string_view event : events) collector.add(event);
    events.clear();
    size += static_cast<double>(text.size());
    splitter.compact(text);
    if (text.size() > k_largest_event || size > k_largest_trace)
      return tl::unexpected<std::string>("it is over 100 GB, or has an event of over 64 MB; expected a smaller trace");
    if (splitter.has_ended() || rest.append_to(text)) continue;
    if (!rest.fault().empty()) return tl::unexpected(rest.fault());
    if (splitter.has_begun())
      return tl::unexpected<std::string>("it is cut off; expected the rest of a PyTorch/Kineto trace");
    return tl::unexpected(fmt::format(R"(it is JSON with no "traceEvents"; expected {})", k_known_profiles));
  }
  return collector.profile();
}

}  // namespace arbor
