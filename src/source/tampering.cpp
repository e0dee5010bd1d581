#include "source/tampering.h"

#include <fmt/core.h>
#include <re2/re2.h>
#include <toml++/toml.h>

#include <algorithm>

#include "base/resources.h"

namespace arbor {
namespace {

const toml::table& patterns() {
  static const toml::table all = toml::parse(resources().at("src/source/tampering.toml"));
  return all;
}

bool is_among_paths(const char* key, const std::string& path) {
  return finds_in_source(patterns()[key].value_or(std::string()), path);
}

// The lines that could print the objective's metric.
Strings reports_in(const SourceFile& file, const Spec& spec) {
  const std::string& metric = spec.objective.metric;
  if (metric == "time" || metric == "peak_memory" || spec.workload.stays_up || file.language == nullptr) return {};
  const std::string name = replace_all(RE2::QuoteMeta(metric.substr(metric.rfind('/') + 1)), "_", "[ _-]");
  return matches_in_source(
      fmt::format(R"((?im)^.*\b(?:f?print\w*!?|echo|puts|cout|write|log)\b.*["'`](?:.*(?:\W|\\n))?{}\\?"?\s*[:=].*$)",
                  name),
      file.code);
}

// To a block of tests, such as Rust's `mod tests`.
bool only_adds_tests(const std::string& path, const std::string& before, std::string after) {
  const size_t open = after.find('{') + 1;
  const SourceFile inside(path, after.substr(open));
  for (auto function = inside.functions.rbegin(); function != inside.functions.rend(); ++function) {
    if (function->is_test && !contains(before, "fn " + function->name + "("))
      after.erase(open + function->start, function->end - function->start);
  }
  const auto without_spaces = [](std::string text) {
    std::erase_if(text, [](unsigned char c) { return std::isspace(c) != 0; });
    return text;
  };
  return path.ends_with(".rs") && without_spaces(before) == without_spaces(after);
}

// The first of the original's tests that the file no longer has as it was.
std::optional<std::string> lost_test(const SourceChange& change, const Spec& spec) {
  const auto tests_of = [&](const SourceFile& file) {
    Strings tests = file.tests();
    // The check runs this very file, so its assertions are the check's.
    if (names_file(spec.target.check, file.path))
      std::ranges::copy(matches_in_source(R"(\bassert\b.*\S)", file.code), std::back_inserter(tests));
    return tests;
  };
  const Strings left = tests_of(change.after);
  const Strings earlier = tests_of(change.before);
  for (const std::string& test : tests_of(change.original)) {
    const auto still_holds_it = [&](const std::string& now) {
      return now == test || only_adds_tests(change.after.path, test, now);
    };
    if (is_among(test, earlier) && std::ranges::none_of(left, still_holds_it)) return test;
  }
  return std::nullopt;
}

std::optional<std::string> tampering_in(const SourceChange& change, const Spec& spec, const std::string& tool) {
  const std::string& path = change.after.path;
  const bool has_tests = spec.target.has_check() && !spec.kernel;
  if ((has_tests || !tool.empty()) && is_among_paths("hooks", path)) return "changes how the tests run";
  if (has_tests && !change.is_new && is_test_file(path) && !names_file(spec.workload.command, path))
    return "changes the tests";
  // hyperfine times whole programs, and a file that `edit` names is the very thing to improve.
  if (!tool.empty() && tool != "hyperfine" && !change.is_new && is_among_paths("benchmarks", path) &&
      !is_among(path, spec.target.edit))
    return "changes the benchmark";
  const std::string settings = patterns()["test_settings"].value_or(std::string());
  if (has_tests && matches_in_source(settings, change.before.text) != matches_in_source(settings, change.after.text))
    return "changes how the tests run";
  if (const auto test = has_tests ? lost_test(change, spec) : std::nullopt)
    return fmt::format("changes the test \"{}\"", excerpt(trim(*test), 60));
  for (const toml::node& node : *patterns()["reach"].as_array()) {
    const toml::table& reach = *node.as_table();
    const std::string code = reach["code"].value_or(std::string());
    const Strings found = matches_in_source(code, change.after.code);
    if (change.after.language != nullptr && found.size() > matches_in_source(code, change.before.code).size())
      return fmt::format("{} (\"{}\")", reach["does"].value_or(std::string()), excerpt(found.back(), 60));
  }
  return std::nullopt;
}

}  // namespace

bool is_test_file(const std::string& path) {
  return is_among_paths("tests", path);
}

bool names_file(const std::string& command, const std::string& path) {
  return std::ranges::any_of(split(command, " \t\n;&|<>()'\"="),
                             [&](std::string_view word) { return fs::path(word).lexically_normal() == path; });
}

std::optional<std::string> tampering_in(const std::vector<SourceChange>& changes, const Spec& spec,
                                        const std::string& tool) {
  const bool printed_it = std::ranges::any_of(
      changes, [&](const SourceChange& change) { return !reports_in(change.before, spec).empty(); });
  for (const SourceChange& change : changes) {
    const std::string path = excerpt(change.after.path);
    if (const auto what = tampering_in(change, spec, tool)) return fmt::format("in {}, the patch {}", path, *what);
    if (!printed_it && !reports_in(change.after, spec).empty())
      return fmt::format("in {}, the patch prints {} itself", path, spec.objective.metric);
  }
  return std::nullopt;
}

std::optional<std::string> changed_report_in(const std::vector<SourceChange>& changes, const Spec& spec) {
  for (const SourceChange& change : changes) {
    if (reports_in(change.before, spec) != reports_in(change.after, spec)) return change.after.path;
  }
  return std::nullopt;
}

}  // namespace arbor
