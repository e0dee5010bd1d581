#include "profile/kernel_tables.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "base/text.h"
#include "base/units.h"
#include "profile/kernels.h"
#include "profile/roofline.h"

namespace arbor {
namespace {

// Takes one row from `text`. Nothing where a quote is never closed.
std::optional<Strings> take_row(std::string_view& text) {
  Strings cells(1);
  bool is_quoted = false;
  while (!text.empty()) {
    const char c = text[0];
    text.remove_prefix(1);
    if (c == '\n' && !is_quoted) break;
    if (c == '"' && is_quoted && text.starts_with('"')) {
      cells.back() += c;
      text.remove_prefix(1);
    } else if (c == '"') {
      is_quoted = !is_quoted;
    } else if (c == ',' && !is_quoted) {
      cells.emplace_back();
    } else if (c != '\r') {
      cells.back() += c;
    }
  }
  return is_quoted ? std::nullopt : std::optional(cells);
}

std::optional<double> number_in(const std::string& cell) {
  const auto quantity = parse_quantity(cell);
  return quantity && quantity->unit.empty() ? std::optional(quantity->value) : std::nullopt;
}

double nanoseconds(double value, const std::string& unit) {
  const std::string plain = replace_all(unit, "second", "s");
  return convert({value, plain}, "ns").value_or(value);
}

// Which column holds what. Each is npos where the table has none.
struct Columns {
  explicit Columns(const Strings& header) {
    const auto place = [&](const Strings& names) {
      const auto found = std::ranges::find_if(
          header, [&](const std::string& cell) { return is_among(trim(cell.substr(0, cell.find('('))), names); });
      return found == header.end() ? std::string::npos : static_cast<size_t>(found - header.begin());
    };
    name = place({"Name", "Kernel Name", "Kernel_Name", "KernelName", "Operation"});
    duration = place({"Total Time", "TotalDurationNs", "Duration", "gpu__time_duration.sum"});
    launches = place({"Instances", "Calls", "Num Calls", "Count"});
    start = place({"Start", "Start_Timestamp", "BeginNs"});
    end = place({"End_Timestamp", "EndNs"});
    device = place({"Agent_Id", "gpu-id", "Device"});
    unit = place({"Metric Unit"});
    value = place({"Metric Value"});
    metric = std::max(unit, value) == std::string::npos ? std::string::npos : place({"Metric Name"});
    const bool is_ncu = place({"Host Name"}) != std::string::npos || metric != std::string::npos;
    tool = is_ncu                                                                      ? "ncu"
           : place({"TotalDurationNs", "End_Timestamp", "EndNs"}) != std::string::npos ? "rocprof"
                                                                                       : "nsys stats";
    least_cells = metric != std::string::npos ? std::max({value, name, metric, unit}) + 1 : header.size();
  }

  [[nodiscard]] bool are_known() const {
    return name != std::string::npos && (duration != std::string::npos || std::max(start, end) != std::string::npos ||
                                         std::max({metric, unit, value}) != std::string::npos);
  }

  size_t name, duration, launches, start, end, device, metric, unit, value, least_cells;
  std::string tool;
};

class TableReader {
 public:
  explicit TableReader(Columns columns) : m_columns(std::move(columns)) {}

  // False if the row is not one of this table.
  bool add(const Strings& row) {
    const Columns& at = m_columns;
    if (row.size() < at.least_cells) return false;
    const auto number = [&](size_t column) { return column < row.size() ? number_in(row[column]) : std::nullopt; };
    const std::string& name = row[at.name];
    if (at.metric != std::string::npos) {
      if (const auto value = number(at.value)) add_metric(row[0], name, row[at.metric], *value, row[at.unit]);
      return true;
    }
    if (name.empty()) return true;  // the units of ncu's raw page
    const auto start = number(at.start);
    const auto duration =
        at.duration == std::string::npos && start && number(at.end) ? *number(at.end) - *start : number(at.duration);
    if (!duration) return false;
    m_kernels.add(name, *duration, static_cast<int64_t>(std::clamp(number(at.launches).value_or(1), 0.0, 1e10)));
    const std::string device = at.device < row.size() ? row[at.device] : "";
    if (start) m_kernels.add_busy(m_devices.try_emplace(device, m_devices.size()).first->second, *start, *duration);
    return true;
  }

  ParsedProfile profile() {
    Profile profile = m_kernels.profile(m_columns.tool);
    if (profile.bottlenecks.empty())
      return tl::unexpected(
          fmt::format("it has no kernel with a duration; expected the CSV of {} with some", m_columns.tool));
    const auto peaks = m_peaks.find(profile.bottlenecks[0].name);
    if (peaks == m_peaks.end()) return profile;
    profile.roofline = roofline_of(peaks->second);
    profile.diagnosis += fmt::format(" That kernel reaches {}, so it is bound by {}.", profile.roofline->details[0],
                                     replace_all(name_of(profile.roofline->bound), "-bound", ""));
    return profile;
  }

 private:
  void add_metric(const std::string& launch, const std::string& kernel, const std::string& metric, double value,
                  const std::string& unit) {
    // One launch may have its duration under both names.
    if ((metric == "Duration" || metric == "gpu__time_duration.sum") && m_timed.emplace(launch, kernel).second)
      m_kernels.add(kernel, nanoseconds(value, unit));
    if (metric == "Compute (SM) Throughput" && unit == "%") m_peaks[kernel].compute = value;
    if (metric == "Memory Throughput" && unit == "%") m_peaks[kernel].memory = value;
    if (metric == "Achieved Occupancy") m_peaks[kernel].occupancy = value;
  }

  Columns m_columns;
  KernelRanking m_kernels;
  std::set<std::pair<std::string, std::string>> m_timed;
  std::map<std::string, int64_t> m_devices;
  std::map<std::string, Counters> m_peaks;
};

}  // namespace

std::optional<ParsedProfile> read_kernel_table(std::string_view text) {
  constexpr int k_most_lines_before = 500;  // of progress, and of the program's own output
  std::optional<Columns> columns;
  int number = 0;
  while (!columns && !text.empty() && ++number < k_most_lines_before) {
    std::string_view line = take_line(text).substr(0, 100'000);
    const Columns candidate(take_row(line).value_or(Strings()));
    if (candidate.are_known()) columns = candidate;
  }
  if (!columns) return std::nullopt;
  TableReader reader(*columns);
  // An empty line ends the table, as nsys may print another after it.
  for (std::string_view next = text; !trim(take_line(next)).empty(); next = text) {
    ++number;
    const bool is_progress = text.starts_with("==");
    const auto row = take_row(text);
    if (!is_progress && (!row || !reader.add(*row)))
      return tl::unexpected(fmt::format("row {} is cut off or damaged; expected the CSV of {}", number, columns->tool));
  }
  return reader.profile();
}

}  // namespace arbor
