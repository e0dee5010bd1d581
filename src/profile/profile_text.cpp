#include "profile/profile_text.h"

#include <fmt/format.h>

#include <algorithm>

namespace arbor {
namespace {

std::string functions_table(const std::vector<Bottleneck>& functions, size_t most, bool of_harness) {
  std::string text;
  for (const Bottleneck& function : functions) {
    if (function.is_harness != of_harness || function.share < (of_harness ? 0.01 : 1e-9)) continue;
    if (most-- == 0) break;
    Strings callers;
    for (const auto& [name, share] : function.callers) {
      if (callers.size() < 2 && share >= 0.2 * function.inclusive) callers.push_back(excerpt(name, 60));
    }
    text += fmt::format("{:6.1f}% {:6.1f}%  {:<9}  {}{}{}\n", 100 * function.share,
                        100 * std::max(function.inclusive, function.share), function.group,
                        function.launches == 0 ? "" : fmt::format("{:>7}x  ", function.launches),
                        excerpt(function.name, 120), callers.empty() ? "" : ", from " + join(callers, " and "));
  }
  return text;
}

// The largest calls. No call is larger than its caller, so they form a tree.
std::string calls_text(const std::vector<CallNode>& calls, size_t most, double floor) {
  std::vector<double> shares;
  shares.reserve(calls.size());
  for (const CallNode& call : calls) shares.push_back(call.share);
  std::ranges::sort(shares, std::greater());
  const double least = std::max(shares.size() > most ? shares[most] : 0, floor);
  std::string text;
  for (const auto& [name, depth, share] : calls) {
    if (share > least) text += fmt::format("{:6.1f}%  {:{}}{}\n", 100 * share, "", 2 * depth, excerpt(name, 100));
  }
  return text;
}

std::string lines_text(const std::vector<Bottleneck>& functions, size_t most, double floor,
                       const LineReader& read_line) {
  std::vector<HotLine> lines;
  for (const Bottleneck& function : functions) {
    if (!function.is_harness) lines.insert(lines.end(), function.lines.begin(), function.lines.end());
  }
  std::ranges::stable_sort(lines, std::greater(), &HotLine::share);
  lines.resize(std::min(lines.size(), most));
  std::string text;
  for (const auto& [file, line, share] : lines) {
    const std::string code = read_line ? excerpt(trim(read_line(file, line)), 120) : "";
    if (share >= floor)
      text += fmt::format("{:6.1f}%  {}:{}{}\n", 100 * share, file, line, code.empty() ? "" : "  " + code);
  }
  return text;
}

}  // namespace

std::string describe(const Profile& profile, size_t most, const LineReader& read_line) {
  std::string text;
  const auto add = [&](const char* heading, const std::string& part) {
    if (!part.empty()) text += fmt::format("{}\n{}\n", heading, part);
  };
  const double floor = 0.01 * profile.scale();
  add("   self   total  group      function", functions_table(profile.finest(), most, false));
  if (!profile.by_source.empty())
    add("The same time, by native function:", functions_table(profile.bottlenecks, 8, false));
  add("The benchmark's own functions:", functions_table(profile.finest(), 5, true));
  add("Calls, each with all that it calls:", calls_text(profile.calls, 2 * most, floor));
  add("Lines:", lines_text(profile.finest(), most, floor, read_line));
  return text + profile.diagnosis;
}

}  // namespace arbor
