#include "workload/formats/tool_lines.h"

#include <fmt/format.h>
#include <re2/re2.h>

#include <algorithm>
#include <set>
#include <utility>

#include "base/text.h"

namespace arbor {
namespace {

bool is_count(std::string_view word) {
  return !word.empty() && word.find_first_not_of("0123456789") == std::string_view::npos;
}

// Go prints a benchmark's name and a tab, then runs it, and then prints the result after whatever it has printed.
class GoReader final : public ConsoleReader {
 public:
  bool take(std::string_view line, Cases& cases) override {
    static const RE2 name(R"((Benchmark[^a-z\s]\S*|Benchmark) *\t)", RE2::Latin1);
    if (line.starts_with("pkg: ")) m_package = trim(line.substr(5));
    if (line.starts_with("pkg: ") || line.starts_with("goos: ")) m_suite = cases.next_suite();
    if (contains(line, "--- FAIL: Benchmark") || (!m_rows.empty() && line.starts_with("FAIL\t")))
      cases.fail("go", excerpt(line));
    if (m_running.empty() && !contains(line, "Benchmark")) return false;
    const auto words = split(line, " \t");
    if (words.size() >= 4 && words[0].starts_with("Benchmark") && is_count(words[1]) && parse_quantity(words[2]) &&
        contains(words[3], "/")) {
      m_running = words[0];
      add_result(words, 2);
      return true;
    }
    RE2::PartialMatch(std::string(line), name, &m_running);
    const auto time = static_cast<size_t>(std::ranges::find(words, "ns/op") - words.begin());
    if (m_running.empty() || time < 2 || time == words.size()) return false;
    add_result(words, time - 1);
    return true;
  }

  void finish(Cases& cases) override {
    std::set<std::string> packages;
    std::set<std::string> suffixes;
    for (const auto& [package, row] : m_rows) {
      packages.insert(package);
      const size_t dash = row.name.rfind('-');
      suffixes.insert(dash != std::string::npos && is_count(row.name.substr(dash + 1)) ? row.name.substr(dash) : "");
    }
    for (auto& [package, row] : m_rows) {
      // A number that ends every name is that of the threads, which a setting may change.
      if (suffixes.size() == 1) row.name.resize(row.name.size() - suffixes.begin()->size());
      if (packages.size() > 1) row.name = fmt::format("{}/{}", package, row.name);
      cases.add(std::move(row));
    }
  }

 private:
  // From `first` on, `words` are values and their units.
  void add_result(const std::vector<std::string_view>& words, size_t first) {
    ToolRow row{.tool = "go", .name = std::exchange(m_running, ""), .scope = m_suite, .may_repeat = true};
    for (size_t i = first; i + 1 < words.size(); i += 2) {
      const auto quantity = parse_quantity(words[i]);
      const std::string unit(words[i + 1]);
      if (!quantity) continue;
      for (const char* slash : {"/", "_", "_per_"}) row.fields[replace_all(unit, "/", slash)] = {quantity->value, unit};
      if (unit == "ns/op") row.fields["time"] = {quantity->value, "ns"};
    }
    m_rows.emplace_back(m_package, std::move(row));
  }

  std::vector<std::pair<std::string, ToolRow>> m_rows;  // with their package
  std::string m_package, m_suite;
  std::string m_running;  // the name whose result is still to come
};

// For tools that give a result over several lines.
class RowByRow : public ConsoleReader {
 public:
  void finish(Cases& cases) final {
    if (!m_row.fields.empty()) cases.add(std::move(m_row));
  }

 protected:
  void begin(ToolRow row, Cases& cases) {
    finish(cases);
    m_row = std::move(row);
  }

  ToolRow& row() { return m_row; }

 private:
  ToolRow m_row;
};

class CriterionReader final : public RowByRow {
 public:
  bool take(std::string_view line, Cases& cases) override {
    static const RE2 result(R"((.*?)\s*(time|thrpt):\s+\[[\d.]+ +\S+ +([\d.]+) +(\S+) +[\d.]+ +\S+\])", RE2::Latin1);
    line = trim(line);
    if (line.empty()) return false;
    const std::string_view previous = std::exchange(m_previous, line);
    std::string name;
    std::string field;
    Quantity quantity;
    if (!line.ends_with(']') ||
        !RE2::FullMatch(std::string(line), result, &name, &field, &quantity.value, &quantity.unit))
      return false;
    if (field == "time" || row().tool.empty())
      begin({.tool = "criterion", .name = name.empty() ? std::string(previous) : name}, cases);
    row().fields[field] = quantity;
    return true;
  }

 private:
  std::string_view m_previous;  // a long name is on a line of its own
};

// As with Go, what a benchmark prints comes between its name and its result.
class LibtestReader final : public ConsoleReader {
 public:
  bool take(std::string_view line, Cases& cases) override {
    static const RE2 name(R"(^\s*test (.+?)\s+\.\.\.(?: |$))");
    static const RE2 result(R"(bench:\s+([\d,.]+) ns/iter(?:.* = ([\d,]+) MB/s)?)");
    if (trim(line).starts_with("test ")) RE2::PartialMatch(std::string(line), name, &m_running);
    std::string time;
    std::string rate;
    if (m_running.empty() || !contains(line, "ns/iter") || !RE2::PartialMatch(std::string(line), result, &time, &rate))
      return false;
    ToolRow row{.tool = "libtest", .name = std::exchange(m_running, "")};
    // A body that the compiler has removed takes 0 ns, and would leave the cases without a geometric mean.
    if (const auto quantity = parse_quantity(replace_all(time, ",", "")))
      row.fields["time"] = {std::max(quantity->value, 0.01), "ns"};
    if (const auto quantity = parse_quantity(rate)) row.fields["MB/s"] = {quantity->value, "MB/s"};
    cases.add(std::move(row));
    return true;
  }

 private:
  std::string m_running;
};

class HyperfineReader final : public RowByRow {
 public:
  bool take(std::string_view line, Cases& cases) override {
    static const RE2 heading(R"(Benchmark #?\d+: (.+))");
    static const RE2 times(R"(Time \((?:mean|abs) [^)]*\): +(\S+ \S+) .*\[User: (\S+ \S+), System: (\S+ \S+)\])");
    static const RE2 range(R"(Range \(min [^)]*\): +(\S+ \S+) \S+ +(\S+ \S+) .*)");
    line = trim(line);
    std::string first;
    std::string second;
    std::string third;
    if (line.starts_with("Benchmark ") && RE2::FullMatch(std::string(line), heading, &first))
      begin({.tool = "hyperfine", .name = first, .is_from_table = true}, cases);
    if (row().tool.empty()) return false;
    const auto set = [&](const char* field, const std::string& text) {
      if (const auto quantity = parse_quantity(text)) row().fields[field] = *quantity;
    };
    if (line.starts_with("Time (") && RE2::FullMatch(std::string(line), times, &first, &second, &third)) {
      for (const char* field : {"time", "mean"}) set(field, first);
      set("user", second);
      set("system", third);
    } else if (line.starts_with("Range (") && RE2::FullMatch(std::string(line), range, &first, &second)) {
      set("min", first);
      set("max", second);
    }
    return false;  // these are `name: value` lines too
  }
};

}  // namespace

ConsoleReaders line_readers() {
  ConsoleReaders readers;
  readers.push_back(std::make_unique<GoReader>());
  readers.push_back(std::make_unique<CriterionReader>());
  readers.push_back(std::make_unique<LibtestReader>());
  readers.push_back(std::make_unique<HyperfineReader>());
  return readers;
}

}  // namespace arbor
