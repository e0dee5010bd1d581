#include "cli/csv_report.h"

#include <fmt/format.h>

#include <algorithm>

namespace arbor {
namespace {

Strings fixed_columns() {
  return {"node", "title", "knobs", "outcome", "reason", "purpose", "pair", "seed", "method", "side"};
}

std::string cell(std::string_view raw) {
  std::string text = printable(raw);
  std::ranges::replace_if(
      text, [](char c) { return c == '\n' || c == '\t'; }, ' ');
  // Also after a semicolon, which is the separator where the comma is the decimal sign.
  std::string safe;
  bool is_start = true;
  for (const char c : text) {
    if (is_start && contains("=+-@", {&c, 1})) safe += '\'';
    is_start = c == ';' || (is_start && (c == ' ' || c == '"'));
    safe += c == '"' ? "\"\"" : std::string(1, c);
  }
  return safe.find_first_of(",\";") == std::string::npos ? safe : '"' + safe + '"';
}

struct Row {
  const Node& node;
  std::string purpose, side;
  std::string pair, seed, method;
  const Metrics& metrics;
};

}  // namespace

std::string csv_report(const Store& store) {
  // In this order, so that a running campaign leaves no pair without its node.
  const std::vector<Measurement> measurements = store.measurements(k_root, INT32_MAX);
  const std::vector<Node> nodes = store.nodes_from(k_root);
  std::vector<std::vector<size_t>> by_node(nodes.size());
  for (size_t i = 0; i < measurements.size(); ++i) by_node.at(static_cast<size_t>(measurements[i].node)).push_back(i);

  std::vector<Row> rows;
  for (const Node& node : nodes) {
    const std::vector<size_t>& own = by_node[static_cast<size_t>(node.id)];
    const bool was_paired = std::ranges::any_of(own, [&](size_t i) { return measurements[i].purpose == "gate"; });
    if (!was_paired && node.verdict && !node.verdict->metrics.empty())
      rows.push_back({node, node.parent ? "screen" : "baseline", "candidate", "", "", node.parent ? "plain" : "median",
                      node.verdict->metrics});
    for (const size_t i : own) {
      const Pair& pair = measurements[i].pair;
      for (const auto& [side, sample] : {std::pair{"incumbent", &pair.incumbent}, {"candidate", &pair.candidate}})
        rows.push_back({node, measurements[i].purpose, side, std::to_string(i + 1), std::to_string(pair.seed),
                        pair.lockstep ? "lockstep" : "plain", sample->metrics});
    }
  }

  std::set<std::string> names;
  for (const Row& row : rows) {
    for (const auto& [name, value] : row.metrics) names.insert(name);
  }
  const Strings fixed = fixed_columns();
  std::string text = join(fixed, ",");
  for (const std::string& name : names) text += "," + cell(is_among(name, fixed) ? "bench/" + name : name);
  for (const auto& [node, purpose, side, pair, seed, method, metrics] : rows) {
    text +=
        fmt::format("\r\n{},{},{},{},{},{},{},{},{},{}", node.id, cell(node.action.title),
                    cell(describe(node.candidate.knobs)), node.verdict ? name_of(node.verdict->outcome()) : "",
                    node.verdict ? name_of(node.verdict->reason) : "", cell(trim(purpose)), pair, seed, method, side);
    for (const std::string& name : names) text += metrics.contains(name) ? fmt::format(",{}", metrics.at(name)) : ",";
  }
  // Without the mark, Excel reads UTF-8 as the local code page. With it, some scripts misread the first name.
  const bool is_ascii = std::ranges::all_of(text, [](char c) { return static_cast<unsigned char>(c) < 0x80; });
  return (is_ascii ? "" : "\xEF\xBB\xBF") + text + "\r\n";
}

bool is_csv_report(const std::string& text) {
  return decode_text(text.substr(0, text.find('\n'))).starts_with(join(fixed_columns(), ","));
}

}  // namespace arbor
