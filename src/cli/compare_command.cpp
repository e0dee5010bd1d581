#include "cli/compare_command.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/quantity_text.h"
#include "base/units.h"
#include "campaign/compare.h"
#include "cli/console.h"
#include "cli/given_target.h"
#include "cli/json_parts.h"
#include "cli/markdown.h"
#include "cli/output_file.h"

namespace arbor {
namespace {

// The slower ones first, as they are what a reader looks for.
std::vector<CaseResult> cases_to_list(const ComparisonOfRevisions& result) {
  std::vector<CaseResult> cases = result.evaluation.cases;
  if (!cases.empty())
    std::ranges::stable_sort(cases.begin() + 1, cases.end(), std::greater(), [](const CaseResult& one) {
      return one.difference == Difference::same ? -1 : static_cast<int>(one.difference);
    });
  return cases;
}

// Its name, its medians before and after, its gain and its verdict.
Strings cells_of(const CaseResult& one, const ComparisonOfRevisions& result) {
  const auto& units = result.baseline.units;
  const auto shown = [&](double value) {
    return one.effect ? format_quantity(value, units.contains(one.name) ? units.at(one.name) : "") : "-";
  };
  return {one.name.empty() ? result.spec.objective.metric : one.name, shown(one.before), shown(one.after),
          one.effect ? describe(*one.effect) : "not measured", name_of(one.difference)};
}

std::string finding_of(const ComparisonOfRevisions& result) {
  const std::vector<CaseResult>& cases = result.evaluation.cases;
  const std::string least = fmt::format("{:.3g}%", 100 * result.spec.objective.min_gain);
  if (result.verdict == "broken") return result.evaluation.verdict.explanation();
  if (result.verdict == "same") return fmt::format("any difference in {} is within {}", cases[0].name, least);
  if (result.evaluation.failed) return result.evaluation.verdict.detail + ". Give a longer --time";
  if (cases.empty() || !cases[0].effect) return "the time ran out before it was measured. Give a longer --time";
  if (result.verdict == "undecided")
    return fmt::format("{} cannot tell a difference from one within {}. A longer --time narrows the interval",
                       count_of(std::ssize(result.evaluation.pairs), "pair"), least);
  if (name_of(cases[0].difference) == result.verdict)
    return fmt::format("the gain in {} is {}", cases[0].name, describe(*cases[0].effect));
  return fmt::format("in {} of {}", std::ranges::count(cases, Difference::slower, &CaseResult::difference),
                     count_of(std::ssize(cases) - 1, "case"));
}

Strings remarks_on(const ComparisonOfRevisions& result) {
  const Verdict& verdict = result.evaluation.verdict;
  Strings remarks = verdict.notes;
  if (result.has_flaw() && result.verdict != "broken") remarks.push_back("It is broken too: " + verdict.explanation());
  if (!result.evaluation.failed &&
      (verdict.reason == Reason::wrong_output || verdict.reason == Reason::workload_changed))
    remarks.emplace_back("If that difference is meant, add --ignore-output");
  if (verdict.metrics.contains("peak_memory") && result.spec.objective.metric != "peak_memory") {
    const double before = verdict.incumbent_metrics.at("peak_memory");
    const double after = verdict.metrics.at("peak_memory");
    if (after > 1.2 * before + 1e7)
      remarks.push_back(fmt::format("Peak memory has grown from {} to {}", format_bytes(before), format_bytes(after)));
  }
  return remarks;
}

std::string sides_of(const ComparisonOfRevisions& result, const Arguments& arguments) {
  const auto named = [](const std::string& typed, const std::string& commit) {
    return commit.starts_with(typed) ? commit.substr(0, 10)
                                     : fmt::format("{} ({})", excerpt(typed), commit.substr(0, 10));
  };
  return fmt::format("{} against {}", result.head.empty() ? "the working tree" : named(arguments.head, result.head),
                     named(arguments.base, result.base));
}

std::string method_of(const ComparisonOfRevisions& result) {
  const auto pairs = std::ssize(result.evaluation.pairs);
  if (pairs == 0) return "Nothing was measured.";
  const auto sliced = pairs - std::ssize(result.evaluation.plain_pairs());
  return fmt::format(
      "{} of runs{}, each on a fresh seed and in random order. The base's and the head's values are medians. A "
      "positive gain is better, and twice as good is +100%. "
      "The intervals hold together with 99% confidence.",
      count_of(pairs, "pair"), sliced == 0 ? "" : fmt::format(" ({} of them in lockstep)", sliced));
}

std::string comparison_text(const ComparisonOfRevisions& result, const Arguments& arguments) {
  std::string text = fmt::format("{}: {}\n", result.verdict, finding_of(result));
  if (const std::string& log = result.evaluation.verdict.log; !log.empty())
    text += "  " + replace_all(log, "\n", "\n  ") + "\n";
  std::vector<Strings> rows{{"", "base", "head", "gain", ""}};
  for (const CaseResult& one : cases_to_list(result)) rows.push_back(cells_of(one, result));
  std::vector<size_t> widths(rows[0].size());
  for (const Strings& cells : rows) {
    for (size_t i = 0; i < cells.size(); ++i) widths[i] = std::max(widths[i], std::min<size_t>(cells[i].size(), 60));
  }
  for (size_t row = 0; rows.size() > 1 && row < rows.size(); ++row) {
    std::string line;
    for (size_t i = 0; i < widths.size(); ++i) line += fmt::format("  {:<{}}", rows[row][i], widths[i]);
    text += (row == 0 ? "\n" : "") + line.substr(0, line.find_last_not_of(' ') + 1) + "\n";
  }
  text += "\n";
  for (const std::string& remark : remarks_on(result)) text += remark + ".\n";
  return printable(text + fmt::format("Compared {}{}\n", sides_of(result, arguments),
                                      rows.size() > 1 ? ", on " + method_of(result) : "."));
}

std::string comparison_markdown(const ComparisonOfRevisions& result, const Arguments& arguments) {
  constexpr size_t k_most_cases = 100;  // GitHub takes 65,536 characters in a comment
  std::string text = fmt::format("## Performance: {}\n\nComparing {}: {}.\n", result.verdict,
                                 markdown_of(sides_of(result, arguments)), markdown_of(finding_of(result), 600));
  if (const std::string& log = result.evaluation.verdict.log; !log.empty())
    text += "\n" + code_block({clipped(log, 4000)});
  const std::vector<CaseResult> cases = cases_to_list(result);
  std::string rows;
  for (size_t i = 0; i < std::min(cases.size(), k_most_cases); ++i) {
    Strings cells = cells_of(cases[i], result);
    for (std::string& cell : cells) cell = markdown_of(cell, 100);
    if (cases[i].difference == Difference::slower) cells.back() = "**" + cells.back() + "**";
    rows += markdown_row(cells);
  }
  text += markdown_table({"Case", "Base", "Head", "Gain", "Verdict"}, rows);
  if (cases.size() > k_most_cases)
    text +=
        fmt::format("\n`--json` lists {} more.\n", count_of(static_cast<int64_t>(cases.size() - k_most_cases), "case"));
  for (const std::string& remark : remarks_on(result)) text += "\n" + markdown_of(remark, 600) + ".\n";
  return sealed(text + fmt::format("\n### Method\n\n{}\n{}\n\nMachine: {}\n", code_block(commands_of(result.spec)),
                                   method_of(result), markdown_of(result.machine, 600)));
}

std::string comparison_json(const ComparisonOfRevisions& result) {
  const Evaluation& evaluation = result.evaluation;
  const auto& effect = evaluation.verdict.effect;
  Json object{{"verdict", result.verdict}};
  object.update(gain_json(effect));
  object.update({{"runs", result.runs},
                 {"cases", Json::array()},
                 {"base", result.base},
                 {"head", or_null(result.head)},
                 {"metric", result.spec.objective.metric},
                 {"pairs", evaluation.pairs.size()},
                 {"method", or_null(effect ? effect->method : "")},
                 {"detail", finding_of(result)},
                 {"notes", remarks_on(result)}});
  for (size_t i = 1; i < evaluation.cases.size(); ++i) {
    Json one{{"name", evaluation.cases[i].name}, {"verdict", name_of(evaluation.cases[i].difference)}};
    one.update(gain_json(evaluation.cases[i].effect));
    object["cases"].push_back(one);
  }
  return printed(object);
}

}  // namespace

Answer compare_command(const Project& project, const Arguments& arguments) {
  const CompareOptions options{arguments.base, arguments.head, seconds_of(arguments), arguments.ignores_output};
  const bool prints_comment = arguments.comment == "-";
  if (prints_comment && arguments.json)
    throw Error(Fault::usage, "--markdown - and --json both want standard output. Give --markdown a file");
  std::optional<OutputFile> comment;
  if (!arguments.comment.empty() && !prints_comment) comment.emplace(arguments.comment, "comment.md", is_sealed);

  const ComparisonOfRevisions result = [&] {
    Console console;
    Strings notes;
    const Project configured = configured_for_compare(project, arguments, notes);
    for (const std::string& note : notes) console.on_note(note);
    return compare_revisions(configured, options, console);
  }();
  if (comment) comment->write(comparison_markdown(result, arguments), project.repository().root());
  return {arguments.json ? comparison_json(result)
                         : (prints_comment ? comparison_markdown : comparison_text)(result, arguments),
          result.verdict == "slower" || result.verdict == "broken" ? 1 : 0};
}

}  // namespace arbor
