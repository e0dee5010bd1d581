#include "workload/formats/cases.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "base/text.h"
#include "config/limit.h"
#include "stats/estimate.h"

namespace arbor {
namespace {

using Rows = std::vector<const ToolRow*>;

// `namesakes` by their full names, which hold whatever they differ in.
std::map<std::string, Rows> told_apart(const Rows& namesakes) {
  const ToolRow& first = *namesakes[0];
  bool scopes_differ = false;
  std::set<std::string> differing;
  for (const ToolRow* row : namesakes) {
    scopes_differ = scopes_differ || row->scope != first.scope;
    for (const auto& [key, value] : row->parameters) {
      if (!first.parameters.contains(key) || first.parameters.at(key) != value) differing.insert(key);
    }
  }
  std::map<std::string, Rows> named;
  for (const ToolRow* row : namesakes) {
    std::string name = (scopes_differ ? row->scope : "") + row->name;
    for (const auto& [key, value] : row->parameters) {
      if (differing.contains(key)) name += fmt::format("/{}={}", key, value);
    }
    named[name].push_back(row);
  }
  return named;
}

void report_case(std::string name, const Rows& repeats, const Listener& listener) {
  if (name.ends_with('/')) name.pop_back();
  std::map<std::string, std::pair<std::vector<double>, std::string>> fields;  // with their unit
  for (const ToolRow* row : repeats) {
    for (const auto& [field, quantity] : row->fields) {
      auto& [values, unit] = fields[metric_name(field)];
      if (values.empty()) unit = quantity.unit;
      values.push_back(convert(quantity, unit).value_or(quantity.value));
    }
  }
  const std::string prefix = name.empty() ? "" : metric_name(name) + "/";
  const std::string printed = name.empty() ? "" : printable(name) + "/";
  for (const auto& [field, entry] : fields) {
    const auto& [values, unit] = entry;
    const bool has_nan = std::ranges::any_of(values, [](double value) { return std::isnan(value); });
    const double value = has_nan ? std::nan("") : values.size() == 1 ? values[0] : median(values);
    listener.on_reading({.name = prefix + field,
                         .quantity = Quantity{value, unit},
                         .clarity = Clarity::tool,
                         .identity = printed + field});
  }
}

}  // namespace

void Cases::add(ToolRow row) {
  m_tool = row.tool;
  m_rows.push_back(std::move(row));
}

void Cases::fail(std::string_view tool, const std::string& what) {
  m_tool = tool;
  m_failure = what;
}

std::string Cases::next_suite() {
  return fmt::format("{}/", ++m_suites);
}

void Cases::report_to(const Listener& listener) const {
  if (!m_tool.empty()) listener.on_tool(m_tool);
  if (!m_failure.empty()) listener.on_complaint(m_failure, true);
  std::map<std::string_view, Rows> by_name;
  for (const ToolRow& row : m_rows) by_name[row.name].push_back(&row);
  for (auto& [name, namesakes] : by_name) {
    std::set<std::string_view> in_json;
    for (const ToolRow* row : namesakes) {
      if (!row->is_from_table) in_json.insert(row->tool);
    }
    std::erase_if(namesakes, [&](const ToolRow* row) { return row->is_from_table && in_json.contains(row->tool); });
    for (const auto& [full_name, rows] : told_apart(namesakes)) {
      if (rows.size() == 1 || std::ranges::all_of(rows, &ToolRow::may_repeat)) {
        report_case(full_name, rows, listener);
        continue;
      }
      for (size_t i = 0; i < rows.size(); ++i) report_case(fmt::format("{}/{}", i + 1, full_name), {rows[i]}, listener);
    }
  }
}

}  // namespace arbor
