#include "workload/formats/tool_rows.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"

namespace arbor {
namespace {

std::string in_vllms_json(const std::string& name) {
  static const std::map<std::string, std::string> names{
      {"successful_requests", "completed"},
      {"failed_requests", "failed"},
      {"benchmark_duration", "duration"},
      {"total_generated_tokens", "total_output_tokens"},
      {"total_generated_tokens_retokenized", "total_output_tokens_retokenized"},
      {"output_token_throughput", "output_throughput"},
      {"total_throughput", "total_token_throughput"}};
  return names.contains(name) ? names.at(name) : replace_all(name, "e2e_latency", "e2el");
}

std::string serving_unit(const std::string& name) {
  if (name.ends_with("_ms")) return "ms";
  if (name == "duration" || name == "benchmark_duration_s") return "s";
  if (contains(name, "throughput") || contains(name, "goodput") || name.ends_with("tokens_per_s"))
    return name.starts_with("request") ? "req/s" : "tok/s";
  return "";
}

}  // namespace

ToolRow jmh_row(const std::string& benchmark, const std::string& mode) {
  const size_t method = benchmark.rfind('.');
  const size_t start = method == std::string::npos || method == 0 ? 0 : benchmark.rfind('.', method - 1) + 1;
  return {.tool = "jmh",
          .name = benchmark.substr(start),
          .scope = benchmark.substr(0, start),
          .parameters = {{"mode", mode}}};
}

void set_jmh_score(ToolRow& row, const Quantity& score) {
  row.fields["score"] = score;
  if (score.unit.starts_with("ops/")) row.fields["time"] = {1 / score.value, score.unit.substr(4)};
  if (score.unit.ends_with("/op")) row.fields["time"] = {score.value, score.unit.substr(0, score.unit.size() - 3)};
}

void add_serving_row(ToolRow row, Cases& cases) {
  for (const auto& [name, quantity] : std::map(row.fields)) row.fields.emplace(in_vllms_json(name), quantity);
  for (auto& [name, quantity] : row.fields) {
    if (quantity.unit.empty()) quantity.unit = serving_unit(name);
  }
  const auto count = [&](const char* name) { return row.fields.contains(name) ? row.fields.at(name).value : 0; };
  const double completed = count("completed");
  const double failed = std::max(count("failed"), count("num_prompts") - completed);
  if (completed == 0 || failed > 0) {
    cases.fail(row.tool, fmt::format("{} of its requests completed, and {} failed", completed, failed));
  } else if (row.fields.contains("total_output_tokens") && count("total_output_tokens") == 0) {
    cases.fail(row.tool, fmt::format("that its {} requests generated no token", completed));
  }
  cases.add(std::move(row));
}

}  // namespace arbor
