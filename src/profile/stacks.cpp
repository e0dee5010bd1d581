#include "profile/stacks.h"

#include <fmt/core.h>
#include <fmt/format.h>
#include <re2/re2.h>

#include <algorithm>
#include <utility>

#include "base/units.h"
#include "profile/ranking.h"

namespace arbor {
namespace {

// Symbol and file -> weight. Names are tidied once each, at the end.
using Leaves = std::map<std::pair<std::string, std::string>, double>;

ParsedProfile rank(const Leaves& leaves, const std::string& source) {
  Ranking ranking;
  for (const auto& [leaf, weight] : leaves) ranking.add(leaf.first, leaf.second, weight);
  Profile profile = ranking.profile(source);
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
std::optional<std::pair<std::string, std::string>> read_frame(std::string_view line) {
  line = trim(line);
  const size_t gap = line.find_first_not_of("0123456789abcdef");
  if (gap == 0 || gap == std::string_view::npos || line[gap] != ' ') return std::nullopt;
  size_t open = line.size();
  for (int depth = 0; line.ends_with(')') && open > gap && (open == line.size() || depth > 0);) {
    --open;
    depth += line[open] == ')' ? 1 : line[open] == '(' ? -1 : 0;
  }
  if (open == line.size() || line[open - 1] != ' ')
    return std::pair{std::string(trim(line.substr(gap))), std::string()};
  return std::pair{std::string(trim(line.substr(gap, open - gap))),
                   std::string(line.substr(open + 1, line.size() - open - 2))};
}

ParsedProfile read_perf_script(std::string_view text) {
  std::map<std::string, Leaves> events;  // cycles and cache misses do not add up, so only the commonest event counts
  std::map<std::string, int> counts;
  std::string event;
  double weight = 0;  // of the sample whose first frame is still to come
  while (!text.empty()) {
    const std::string_view line = take_line(text);
    std::string period;
    std::string rest;
    if (is_skipped(line) || (weight == 0 && line.starts_with('\t'))) continue;
    const bool is_head = !line.starts_with('\t') && read_sample_head(line, &period, &event, &rest);
    if (is_head) {
      weight = period.empty() ? 1 : std::strtod(period.substr(0, 30).c_str(), nullptr);
      ++counts[event];
    }
    if (const auto frame = weight > 0 ? read_frame(is_head ? rest : line) : std::nullopt) {
      events[event][*frame] += std::exchange(weight, 0);
    }
  }
  const auto commonest = std::ranges::max_element(counts, {}, [](const auto& entry) { return entry.second; });
  return rank(events[commonest->first], "perf script output");
}

ParsedProfile read_folded(std::string_view text) {
  Leaves leaves;
  for (int number = 1; !text.empty(); ++number) {
    const std::string_view line = trim(take_line(text));
    if (is_skipped(line)) continue;
    const size_t gap = line.find_last_of(" \t");
    const auto count = parse_quantity(line.substr(gap + 1));
    if (count && gap == std::string_view::npos && !leaves.empty()) continue;  // py-spy's count of samples with no stack
    if (!count || gap == std::string_view::npos || !count->unit.empty() || count->value < 0 || count->value > 1e30) {
      return tl::unexpected(fmt::format("line {} is `{}`; expected {}", number, excerpt(line, 60), k_known_profiles));
    }
    std::string_view leaf = trim(line.substr(0, gap));
    leaf.remove_prefix(leaf.rfind(';') + 1);
    if (leaf.starts_with("process ") && leaf.ends_with('"')) continue;  // py-spy saw no frame
    const bool in_kernel = leaf.ends_with("_[k]");
    if (in_kernel || leaf.ends_with("_[j]") || leaf.ends_with("_[i]")) leaf.remove_suffix(4);
    leaves[{std::string(leaf), in_kernel ? "[kernel]" : ""}] += count->value;
  }
  return rank(leaves, "folded stacks");
}

}  // namespace

ParsedProfile read_stacks(std::string_view bytes) {
  std::string_view rest = bytes;
  for (int lines = 0; !rest.empty() && lines < 10;) {  // perf may print a warning first
    const std::string_view line = take_line(rest);
    if (is_skipped(line)) continue;
    if (!line.starts_with('\t') && !contains(line, ";") && read_sample_head(line, nullptr, nullptr, nullptr) &&
        line.find_last_of(":)") + 3 > line.size()) {
      return read_perf_script(bytes);
    }
    ++lines;
  }
  return read_folded(bytes);
}

}  // namespace arbor
