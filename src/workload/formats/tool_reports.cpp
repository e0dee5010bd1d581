#include "workload/formats/tool_reports.h"

#include <fmt/format.h>
#include <re2/re2.h>

#include <algorithm>
#include <set>

#include "base/text.h"
#include "workload/formats/tool_rows.h"

namespace arbor {
namespace {

using nlohmann::json;

const json& part(const json& object, const char* key) {
  static const json absent;
  const auto found = object.find(key);
  return found == object.end() ? absent : *found;
}

std::string word(const json& object, const char* key) {
  return part(object, key).is_string() ? object[key].get<std::string>() : "";
}

double number(const json& object, const char* key) {
  return part(object, key).is_number() ? object[key].get<double>() : 0;
}

// The first row of the list `key` has `field`.
bool rows_have(const json& report, const char* key, const char* field) {
  return part(report, key).is_array() && !report[key].empty() && report[key][0].contains(field);
}

// NaN and Infinity have become texts.
void add(ToolRow& row, const std::string& field, const json& value, const std::string& unit = "") {
  if (value.is_number()) row.fields[field] = {value.get<double>(), unit};
  if (value == "NaN" || value == "Infinity" || value == "-Infinity")
    row.fields[field] = {std::stod(value.get<std::string>()), unit};
}

std::string as_text(const json& value) {
  return value.is_string() ? value.get<std::string>() : value.dump();
}

void read_serving(const json& report, Cases& cases) {
  ToolRow row{.tool = "serving"};
  for (const auto& [key, value] : report.items()) add(row, key, value);
  const auto has_failed = [](const json& error) {
    return error.is_string() && !error.get_ref<const std::string&>().empty();
  };
  if (const auto errors = std::ranges::count_if(part(report, "errors"), has_failed); errors > 0)
    add(row, "failed", errors);
  add_serving_row(std::move(row), cases);
}

void read_google_benchmark(const json& results, Cases& cases) {
  const auto name_of = [](const json& result) {
    return word(result, result.contains("run_name") ? "run_name" : "name");
  };
  std::set<std::string> with_runs;
  for (const json& result : results) {
    if (word(result, "run_type") != "aggregate") with_runs.insert(name_of(result));
  }
  const std::string suite = cases.next_suite();
  for (const json& result : results) {
    ToolRow row{.tool = "google-benchmark", .name = name_of(result), .scope = suite, .may_repeat = true};
    if (part(result, "error_occurred") == true)
      cases.fail(row.tool,
                 fmt::format("an error in {}: {}", excerpt(row.name), excerpt(word(result, "error_message"))));
    const bool counts = with_runs.contains(row.name) ? word(result, "run_type") != "aggregate"
                                                     : word(result, "aggregate_name") == "median";
    if (!counts || part(result, "skipped") == true || !result.is_object()) continue;
    // A name that is registered twice is in two families, or twice in one.
    for (const char* key : {"family_index", "per_family_instance_index"})
      row.parameters[key] = as_text(part(result, key));
    for (const auto& [key, value] : result.items()) {
      add(row, key, value, key == "bytes_per_second" ? "B/s" : key == "items_per_second" ? "items/s" : "");
    }
    for (const char* field : {"real_time", "cpu_time"}) add(row, field, part(result, field), word(result, "time_unit"));
    add(row, "time", part(result, "real_time"), word(result, "time_unit"));
    cases.add(std::move(row));
  }
}

void add_seconds(ToolRow row, const json& statistics, Cases& cases) {
  for (const char* field : {"mean", "median", "min", "max", "stddev", "user", "system", "iqr", "q1", "q3"})
    add(row, field, part(statistics, field), "s");
  add(row, "ops", part(statistics, "ops"), "ops/s");
  add(row, "time", part(statistics, "median"), "s");
  cases.add(std::move(row));
}

// Some versions write all the results so far after each command.
void read_hyperfine(const json& results, const json& so_far, Cases& cases) {
  const bool continues =
      so_far.is_array() && so_far.size() <= results.size() && std::equal(so_far.begin(), so_far.end(), results.begin());
  for (size_t i = continues ? so_far.size() : 0; i < results.size(); ++i) {
    const json& result = results[i];
    if (std::ranges::any_of(part(result, "exit_codes"), [](const json& code) { return code != 0; }))
      cases.fail("hyperfine", "a failed run of " + excerpt(word(result, "command")));
    add_seconds({.tool = "hyperfine", .name = word(result, "command")}, result, cases);
  }
}

void read_pytest_benchmark(const json& results, Cases& cases) {
  for (const json& result : results) {
    const std::string name = word(result, "name");
    const std::string whole = word(result, "fullname");
    const std::string scope = whole.ends_with(name) ? whole.substr(0, whole.size() - name.size()) : whole + "/";
    add_seconds({.tool = "pytest-benchmark", .name = name, .scope = scope}, part(result, "stats"), cases);
  }
}

void read_jmh(const json& result, Cases& cases) {
  ToolRow row = jmh_row(word(result, "benchmark"), word(result, "mode"));
  row.parameters["threads"] = as_text(part(result, "threads"));
  for (const auto& [key, value] : part(result, "params").items())
    row.parameters[row.parameters.contains(key) ? "param_" + key : key] = as_text(value);
  for (const auto& [key, metric] : part(result, "secondaryMetrics").items())
    add(row, replace_all(key, "·", " "), part(metric, "score"), word(metric, "scoreUnit"));
  const json& primary = part(result, "primaryMetric");
  add(row, "score", part(primary, "score"), word(primary, "scoreUnit"));
  if (row.fields.contains("score")) set_jmh_score(row, Quantity(row.fields.at("score")));
  cases.add(std::move(row));
}

// Named as llama-bench's own table names them: "pp512", "tg128", "tg128 @ d4096".
void read_llama_bench(const json& result, Cases& cases) {
  static const std::map<std::string, std::string> units{
      {"avg_ts", "tok/s"},   {"stddev_ts", "tok/s"}, {"avg_ns", "ns"}, {"stddev_ns", "ns"}, {"speed", "tok/s"},
      {"speed_pp", "tok/s"}, {"speed_tg", "tok/s"},  {"t", "s"},       {"t_pp", "s"},       {"t_tg", "s"}};
  Strings parts;
  for (const auto& [key, label] :
       {std::pair{"n_prompt", "pp"}, {"n_gen", "tg"}, {"n_depth", "d"}, {"pp", "pp"}, {"tg", "tg"}, {"pl", "pl"}}) {
    if (number(result, key) > 0) parts.push_back(fmt::format("{}{}", label, number(result, key)));
  }
  ToolRow row{.tool = "llama-bench", .name = join(parts, "_"), .may_repeat = true};
  for (const auto& [key, value] : result.items()) {
    if (units.contains(key)) {
      add(row, key, value, units.at(key));
    } else if (value.is_primitive() && key != "test_time") {
      row.parameters[key] = as_text(value);
    }
  }
  add(row, "time", part(result, "avg_ns"), "ns");
  cases.add(std::move(row));
}

// "acc,none" answers to "acc_none", and to "acc" where that has one filter.
void read_lm_eval(const json& tasks, Cases& cases) {
  for (const auto& [task, scores] : tasks.items()) {
    ToolRow row{.tool = "lm-eval", .name = task};
    std::map<std::string, std::vector<const json*>> by_metric;
    for (auto score = scores.begin(); scores.is_object() && score != scores.end(); ++score) {
      add(row, score.key(), *score);
      if (contains(score.key(), ",")) by_metric[score.key().substr(0, score.key().find(','))].push_back(&*score);
    }
    for (const auto& [metric, values] : by_metric) {
      if (values.size() == 1) add(row, metric, *values[0]);
    }
    cases.add(std::move(row));
  }
}

void read_criterion(const json& estimates, Cases& cases) {
  ToolRow row{.tool = "criterion"};
  for (const char* field : {"mean", "median", "slope", "std_dev"})
    add(row, field, part(part(estimates, field), "point_estimate"), "ns");
  add(row, "time", part(part(estimates, "median"), "point_estimate"), "ns");
  cases.add(std::move(row));
}

bool is_lm_eval(const json& report) {
  const json& tasks = part(report, "results");
  return tasks.is_object() && (report.contains("n-shot") || report.contains("configs") || report.contains("versions") ||
                               (!tasks.empty() && tasks.front().contains("alias")));
}

bool is_llama_bench(const json& row) {
  return (row.contains("avg_ts") && row.contains("n_gen")) || (row.contains("speed_tg") && row.contains("pl"));
}

}  // namespace

bool read_tool_report(const nlohmann::json& report, const nlohmann::json& previous, Cases& cases) {
  const json& first = report.is_array() && !report.empty() ? report[0] : report;
  if (report.contains("completed") && report.contains("output_throughput")) {
    read_serving(report, cases);
  } else if (rows_have(report, "benchmarks", "stats")) {
    read_pytest_benchmark(report["benchmarks"], cases);
  } else if (rows_have(report, "benchmarks", "time_unit") || rows_have(report, "benchmarks", "run_type")) {
    read_google_benchmark(report["benchmarks"], cases);
  } else if (rows_have(report, "results", "command") && rows_have(report, "results", "mean")) {
    read_hyperfine(report["results"], part(previous, "results"), cases);
  } else if (is_lm_eval(report)) {
    read_lm_eval(report["results"], cases);
  } else if (is_llama_bench(report)) {
    read_llama_bench(report, cases);
  } else if (is_llama_bench(first)) {
    for (const json& result : report) read_llama_bench(result, cases);
  } else if (report.is_array() && first.contains("primaryMetric")) {
    for (const json& result : report) read_jmh(result, cases);
  } else if (part(report, "mean").contains("point_estimate")) {
    read_criterion(report, cases);
  } else {
    return false;
  }
  return true;
}

size_t start_of_tool_report(std::string_view output) {
  static const RE2 mark(
      R"(ns/op|ns/iter|time:   \[|CPU +Iterations|Score +Error|Successful requests|Time \((mean|abs)|Name \(time in|)"
      R"re(t/s \||"(benchmarks|exit_codes|primaryMetric|output_throughput|avg_ts|speed_tg|n-shot|point_estimate)")re",
      RE2::Latin1);
  re2::StringPiece found;
  if (!mark.Match({output.data(), output.size()}, 0, output.size(), RE2::UNANCHORED, &found, 1))
    return std::string_view::npos;
  return static_cast<size_t>(found.data() - output.data());
}

bool begins_tool_report(std::string_view text) {
  static const RE2 opening(
      R"re(^\[?\s*\{\s*("context":\s*\{\s*"date"|"results":\s*[\[{]|"machine_info"|"build_commit"|"jmhVersion"|"(date|tag)":[^{]*"backend"))re");
  return RE2::PartialMatch(std::string(text.substr(0, 400)), opening);
}

}  // namespace arbor
