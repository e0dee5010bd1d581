#include <re2/re2.h>

#include <algorithm>
#include <cmath>
#include <set>
#include <utility>

#include "base/text.h"
#include "workload/formats/tool_lines.h"
#include "workload/formats/tool_rows.h"

namespace arbor {
namespace {

// "1.5Gi/s", "12k" or "3.2us", as Google Benchmark shortens a counter.
std::optional<Quantity> google_counter(const std::string& name, const std::string& text) {
  static const RE2 counter(R"((-?[\d.]+(?:e[+-]\d+)?)([pnumkKMGT]?)(i?)(/s|s|))");
  double value = 0;
  std::string prefix;
  std::string binary;
  std::string unit;
  if (!RE2::FullMatch(text, counter, &value, &prefix, &binary, &unit)) return std::nullopt;
  const bool is_bytes = name == "bytes_per_second";
  const double power =
      prefix.empty() ? 0 : static_cast<double>(std::string_view("pnum kMGT").find(prefix == "K" ? "k" : prefix)) - 4;
  return Quantity{value * std::pow(is_bytes || !binary.empty() ? 1024 : 1000, power), unit != "/s" ? unit
                                                                                      : is_bytes   ? "B/s"
                                                                                                   : "items/s"};
}

class GoogleTable final : public ConsoleReader {
 public:
  bool take(std::string_view line, Cases& cases) override {
    static const RE2 header(R"(Benchmark\s+Time\s+CPU\s+Iterations.*)");
    static const RE2 result(R"((.+?)\s+([\d.e+]+) ([num]?s)\s+([\d.e+]+) [num]?s\s+(\d+)(\s.*)?)");
    line = trim(line);
    if (line.starts_with("Benchmark ") && RE2::FullMatch(std::string(line), header)) {
      finish(cases);
      m_suite = cases.next_suite();
    }
    if (m_suite.empty()) return false;
    if (contains(line, "ERROR OCCURRED")) cases.fail("google-benchmark", excerpt(line));
    ToolRow row{.tool = "google-benchmark", .scope = m_suite, .is_from_table = true};
    Quantity real;
    double cpu = 0;
    std::string iterations;
    std::string counters;
    if (!RE2::FullMatch(std::string(line), result, &row.name, &real.value, &real.unit, &cpu, &iterations, &counters))
      return false;
    for (const std::string_view counter : split(counters, " ")) {
      const std::string name(counter.substr(0, counter.find('=')));
      if (name.size() == counter.size()) continue;
      if (const auto quantity = google_counter(name, std::string(counter.substr(name.size() + 1))))
        row.fields[name] = *quantity;
    }
    row.fields["time"] = row.fields["real_time"] = real;
    row.fields["cpu_time"] = {cpu, real.unit};
    m_iterations.emplace(row.name, iterations);
    m_rows.push_back(std::move(row));
    return true;
  }

  void finish(Cases& cases) override {
    static const RE2 statistic("(.+)_(mean|median|stddev|cv)");
    std::set<std::string> repeated;
    std::vector<ToolRow> rows;
    for (ToolRow& row : m_rows) {
      std::string stem;
      std::string kind;
      if (RE2::FullMatch(row.name, statistic, &stem, &kind) && has_aggregates(stem)) {
        repeated.insert(stem);
        if (kind != "median" || m_iterations.contains(stem)) continue;
        row.name = stem;
      }
      rows.push_back(std::move(row));
    }
    for (ToolRow& row : rows) {
      row.may_repeat = repeated.contains(row.name);
      cases.add(std::move(row));
    }
    m_rows.clear();
    m_iterations.clear();
  }

 private:
  // A benchmark's own name may end in "_mean" too. Aggregates follow repetitions, and all give the number of those.
  [[nodiscard]] bool has_aggregates(const std::string& stem) const {
    const auto mean = m_iterations.find(stem + "_mean");
    const auto deviation = m_iterations.find(stem + "_stddev");
    return m_iterations.count(stem) > 1 ||
           (mean != m_iterations.end() && deviation != m_iterations.end() && mean->second == deviation->second);
  }

  std::string m_suite;
  std::vector<ToolRow> m_rows;
  std::multimap<std::string, std::string> m_iterations;  // by name
};

class JmhTable final : public ConsoleReader {
 public:
  bool take(std::string_view line, Cases& cases) override {
    static const RE2 header(R"((.*?)Benchmark((?: +\(\S+\))*) +Mode +Cnt +Score +Error +Units\s*)");
    // The count and the error may be absent, and "±" is in the platform's encoding.
    static const RE2 result(R"(\s*([^\s:]+)(?::(\S+))?(.*?) +(thrpt|avgt|sample|ss) +(?:\d+ +)?)"
                            R"(([\d.,]+|NaN|\S+ (?:0|10\S+))(?: +[^\s\d]+ +\S+)? +(\S+)\s*)",
                            RE2::Latin1);
    m_is_running = m_is_running || contains(line, "# JMH ");
    if (m_is_running && (contains(line, "<failure>") || contains(line, "<forked VM failed")))
      cases.fail("jmh", "that a benchmark failed: " + excerpt(line));
    if (std::string names; contains(line, " Units") && RE2::FullMatch(std::string(line), header, &m_margin, &names)) {
      m_parameters.emplace();
      for (const std::string_view name : split(names, " ()")) m_parameters->emplace_back(name);
      return true;
    }
    std::string benchmark;
    std::string secondary;
    std::string values;
    std::string mode;
    std::string score;
    std::string unit;
    if (!m_parameters || !line.starts_with(m_margin) ||
        !RE2::FullMatch(std::string(line.substr(m_margin.size())), result, &benchmark, &secondary, &values, &mode,
                        &score, &unit))
      return false;
    const auto number = parse_quantity(replace_all(score, ",", "."));  // the locale's decimal mark
    if (!secondary.empty()) {
      if (number && !m_rows.empty()) m_rows.back().fields[replace_all(secondary, "·", " ")] = {number->value, unit};
      return true;
    }
    if (!number) cases.fail("jmh", "no exact score for " + excerpt(benchmark) + ". Give JMH a finer unit with -tu");
    ToolRow& row = m_rows.emplace_back(jmh_row(benchmark, mode));
    row.is_from_table = true;
    const auto words = split(values, " ");
    if (words.size() != m_parameters->size()) row.parameters["params"] = join({words.begin(), words.end()}, " ");
    for (size_t i = 0; i < words.size() && words.size() == m_parameters->size(); ++i)
      row.parameters[(*m_parameters)[i] == "mode" ? "param_mode" : (*m_parameters)[i]] = words[i];
    if (number) set_jmh_score(row, {number->value, unit});
    return true;
  }

  void finish(Cases& cases) override {
    for (ToolRow& row : m_rows) cases.add(std::move(row));
  }

 private:
  bool m_is_running = false;
  std::string m_margin;  // that a build tool puts before each line
  std::optional<Strings> m_parameters;
  std::vector<ToolRow> m_rows;
};

class PytestTable final : public ConsoleReader {
 public:
  bool take(std::string_view line, Cases& cases) override {
    static const RE2 header(R"(Name \(time in (\w+)\)(.*))");
    static const RE2 rate_unit(R"( \((\w*ops/s)\))");
    static const RE2 ratio(R"( \((>?[\d.]+|inf)\))");
    std::string text;
    if (line.starts_with("Name (time in ") && RE2::FullMatch(std::string(line), header, &m_unit, &text)) {
      if (!RE2::PartialMatch(text, rate_unit, &m_rate_unit)) m_rate_unit = "ops/s";
      RE2::Replace(&text, rate_unit, "");
      m_columns.clear();
      for (const std::string_view column : split(text, " ")) m_columns.push_back(lower(column));
      m_rules = 0;
      return true;
    }
    if (m_columns.empty()) return false;
    if (line.starts_with("---") && ++m_rules == 2) m_columns.clear();
    text = line;
    RE2::GlobalReplace(&text, ratio, "");
    const auto words = split(text, " ");
    if (m_columns.empty() || words.size() <= m_columns.size()) return false;
    const auto values = words.end() - std::ssize(m_columns);
    ToolRow row{.tool = "pytest-benchmark", .name = join({words.begin(), values}, " "), .is_from_table = true};
    for (auto value = values; const std::string& column : m_columns) {
      const auto quantity = parse_quantity(*value++);
      if (quantity && column != "rounds" && column != "iterations")
        row.fields[column] = {quantity->value, column == "ops" ? m_rate_unit : m_unit};
    }
    for (const char* field : {"median", "mean", "min"}) {
      if (row.fields.contains(field)) row.fields.emplace("time", row.fields.at(field));
    }
    cases.add(std::move(row));
    return true;
  }

 private:
  Strings m_columns;
  std::string m_unit, m_rate_unit;
  int m_rules = 0;  // one is under the header, and one ends the table
};

class LlamaTable final : public ConsoleReader {
 public:
  bool take(std::string_view line, Cases& cases) override {
    if (!line.starts_with("| ")) return false;
    Strings cells;
    for (const std::string_view cell : split(trim(line), "|")) cells.emplace_back(trim(cell));
    const size_t count = cells.size();
    if (count > 2 && cells[count - 2] == "test" && cells.back() == "t/s") m_columns = cells;
    const auto rate = count == m_columns.size() && count > 2
                          ? parse_quantity(cells.back().substr(0, cells.back().find(' ')))
                          : std::nullopt;
    if (!rate) return false;
    ToolRow row{.tool = "llama-bench", .name = cells[count - 2], .is_from_table = true};
    for (size_t i = 0; i < count - 2; ++i) row.parameters[m_columns[i]] = cells[i];
    row.fields["avg_ts"] = {rate->value, "tok/s"};
    row.fields["time"] = {1 / rate->value, "s"};  // of a token, as the table has no other
    cases.add(std::move(row));
    return true;
  }

 private:
  Strings m_columns;
};

class ServingTable final : public ConsoleReader {
 public:
  bool take(std::string_view line, Cases& cases) override {
    static const RE2 figure(R"([A-Z][^:=]*: +(?:[\d.]+|nan|inf))");
    line = trim(line);
    const bool is_header = line.starts_with("==") && contains(line, "Serving Benchmark Result");
    if (is_header || line.starts_with("====================")) finish(cases);
    if (is_header || (!m_row && line.starts_with("Successful requests:                 ")))
      m_row = ToolRow{.tool = "serving", .is_from_table = true};
    if (!m_row || !RE2::FullMatch(std::string(line), figure)) return false;
    read_line(line, {[&](const Reading& reading) {
                // "Total generated tokens (retokenized)" comes after the plain count, and does not replace it.
                if (reading.quantity && reading.clarity == Clarity::own_line)
                  m_row->fields.emplace(reading.name, *reading.quantity);
              }});
    return true;
  }

  void finish(Cases& cases) override {
    if (m_row) add_serving_row(*std::exchange(m_row, std::nullopt), cases);
  }

 private:
  std::optional<ToolRow> m_row;
};

}  // namespace

ConsoleReaders table_readers() {
  ConsoleReaders readers;
  readers.push_back(std::make_unique<GoogleTable>());
  readers.push_back(std::make_unique<JmhTable>());
  readers.push_back(std::make_unique<PytestTable>());
  readers.push_back(std::make_unique<LlamaTable>());
  readers.push_back(std::make_unique<ServingTable>());
  return readers;
}

}  // namespace arbor
