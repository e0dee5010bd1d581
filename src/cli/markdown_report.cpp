#include "cli/markdown_report.h"

#include "base/error.h"
#include "base/quantity_text.h"
#include "base/units.h"
#include "cli/kept_changes.h"
#include "cli/views.h"

namespace arbor {
namespace {

constexpr size_t k_most_rows = 10;
constexpr size_t k_bytes_of_diffs = 30'000;      // GitHub takes 65,536 characters in a pull request's description
constexpr int64_t k_longest_unfolded_diff = 30;  // lines

std::string markdown_headline(const Summary& summary) {
  if (summary.kept.empty()) return "## No result yet\n\nThe baseline has not been measured. `arbor run` does that.\n";
  if (summary.keeps.empty()) return "## No gain\n\nNo change was kept, so the best version is the original.\n";
  const auto& proof = summary.proof;
  if (!proof)
    return "## Not proven yet\n\nThese changes are provisional. `arbor run` or `arbor stop` ends with the closing "
           "proof.\n";
  if (!proof->effect) return fmt::format("## Not proven\n\n{}.\n", markdown_of(proof->note));
  const UnitNames& units = summary.header.baseline.units;
  const std::string reservations = reservations_of(summary.claims);
  std::string rows;
  for (const auto& [name, value] : worth_showing(proof->after, summary.spec)) {
    if (proof->before.contains(name))
      rows += markdown_row({markdown_of(name), markdown_of(metric_text(name, proof->before.at(name), units)),
                            markdown_of(metric_text(name, value, units))});
  }
  return fmt::format(
      "## {}: {}{}\n\nThat is the gain in {} over the original, with its 95% interval, from {} of runs after the "
      "search "
      "had ended.{}{}\n{}",
      proof->proven ? "Proven" : "Not proven", describe(*proof->effect),
      reservations.empty() ? "" : " (" + reservations + ")", markdown_of(summary.spec.objective.metric),
      count_of(proof->effect->pairs, "fresh pair"), proof->effect->is_difference ? "" : " Twice as good is +100%.",
      proof->proven ? "" : " " + markdown_of(proof->note) + ".", markdown_table({"Median", "Before", "After"}, rows));
}

std::string frontier_table(const Frontier& frontier) {
  std::string rows;
  for (const OperatingPoint& point : frontier) {
    const auto both = [&](const std::string& name) {
      return point.after.contains(name) ? format_quantity(point.before.at(name), "tok/s") + " → " +
                                              format_quantity(point.after.at(name), "tok/s")
                                        : "";
    };
    rows += markdown_row({std::to_string(point.concurrency), both("output_throughput_per_gpu"), both("interactivity"),
                          markdown_of(point.loss)});
  }
  return markdown_table({"Concurrency", "For each GPU", "For each user", "Loss"}, rows);
}

std::string notices(const Drift& drift) {
  std::string text;
  for (const std::string& notice : drift.notices)
    text += "\n**Out of date.** " + markdown_of(replace_all(notice, "`", ""), 2000) + ".\n";
  return text;
}

std::string claims_table(const Claims& claims) {
  std::string rows;
  for (const Claim& claim : claims)
    rows += markdown_row({name_of(claim.name), standing_of(claim), markdown_of(claim.evidence, 600)});
  return "\n### Claims\n" + markdown_table({"Claim", "Standing", "Evidence"}, rows);
}

std::string measurement_of(const Node& node, const Summary& summary) {
  const Verdict& verdict = *node.verdict;
  if (!verdict.effect) return "";
  const std::string& metric = summary.spec.objective.metric;
  const auto median = [&](const Metrics& metrics) {
    return markdown_of(metric_text(metric, metrics.at(metric), summary.header.baseline.units));
  };
  return fmt::format("\nIt gained {} over the version before it, on {} of runs.{}\n", describe(*verdict.effect),
                     count_of(verdict.effect->pairs, "pair"),
                     verdict.incumbent_metrics.contains(metric) && verdict.metrics.contains(metric)
                         ? fmt::format(" The median {} went from {} to {}.", markdown_of(metric),
                                       median(verdict.incumbent_metrics), median(verdict.metrics))
                         : "");
}

std::string diff_of(const KeptChange& change, const Summary& summary) {
  const int64_t lines = std::ssize(lines_of(change.diff));
  std::string text;
  if (lines > 0) text = "\n" + code_block({change.diff.substr(0, change.diff.find_last_not_of('\n') + 1)}, "diff");
  if (change.lines_left_out > 0) {
    text += fmt::format("\nThe commit on {} has {}.\n", markdown_of(summary.header.branch),
                        count_of(change.lines_left_out, "more line"));
  }
  return lines > k_longest_unfolded_diff ? fmt::format("\n<details><summary>The diff, {}</summary>\n{}\n</details>\n",
                                                       count_of(lines + change.lines_left_out, "line"), text)
                                         : text;
}

std::string changes(const Summary& summary) {
  std::string rows;
  for (const Keep& keep : summary.keeps) {
    const Node& node = summary.kept.at(keep.node);
    const Share share = share_for(keep, summary.proof);
    const auto part = summary.proof ? share_of(share, *summary.proof) : std::nullopt;
    rows += markdown_row({std::to_string(node.id), markdown_of(title_of(keep, node)),
                          node.verdict->effect ? describe(*node.verdict->effect) : "",
                          share.effect ? describe(*share.effect) : markdown_of(share.note),
                          part ? fmt::format("{:.0f}%", 100 * *part) : ""});
  }
  std::string text =
      fmt::format("\n### Changes\n\nEach is a commit on {}, with its evidence.\n{}", markdown_of(summary.header.branch),
                  markdown_table({"Node", "Change", "Gain when kept", "Worth in the result", "Share"}, rows));
  for (const KeptChange& change : kept_changes(summary, k_bytes_of_diffs)) {
    const Node& node = summary.kept.at(change.node);
    text += fmt::format("\n#### Node {}: {}\n{}", node.id, markdown_of(change.title), measurement_of(node, summary));
    if (!node.action.summary.empty())
      text += fmt::format("\nIts author's description, unverified: {}\n", markdown_of(node.action.summary, 1200));
    if (!change.settings.empty()) text += "\n" + code_block(change.settings);
    text += diff_of(change, summary);
  }
  return text;
}

std::string how_to_use(const Summary& summary) {
  const Candidate& best = summary.best.candidate;
  return fmt::format("\n### How to use it\n\n{}{}", code_block(usage_lines(summary)),
                     best.knobs.empty() && best.settings.empty()
                         ? ""
                         : "\n**The settings above are part of the gain, and merging does not apply them.**\n");
}

std::string method(const Summary& summary) {
  Strings commands = commands_of(summary.spec);
  commands.insert(commands.begin(), "from:  " + summary.header.base);
  return fmt::format(
      "\n### Method\n\n{}\nVersions ran in pairs, in random order, each pair on a fresh seed. `arbor export DIR` "
      "writes scripts that reproduce the result, and `arbor report --csv` every measurement.\n",
      code_block(commands));
}

std::string the_rest(const Summary& summary, const Store& store) {
  std::map<std::string, int> reasons;
  std::string rows;
  size_t shown = 0;
  for (const Node& node : store.nodes_from(1)) {
    if (!node.verdict || (node.ended(Outcome::kept) && !node.ended(Reason::withdrawn))) continue;
    ++reasons[replace_all(std::string(name_of(node.verdict->reason)), "_", " ")];
    if (!node.ended(Reason::screened) && ++shown <= k_most_rows)
      rows += markdown_row({std::to_string(node.id), markdown_of(node.action.title, 120),
                            markdown_of(node.verdict->explanation(), 200)});
  }
  Strings counts;
  for (const auto& [reason, count] : reasons) counts.push_back(fmt::format("{}: {}", reason, count));
  std::string text = fmt::format(
      "\n### The search\n\n{} and {} in {}{}.{}{}\n", count_of(summary.nodes - 1, "candidate"),
      count_of(summary.spent.runs, "run"), format_duration(summary.spent.seconds + summary.spent.tried_seconds),
      summary.bills.empty() ? "" : ", for " + markdown_of(describe(summary.bill)),
      summary.header.was_replayed ? " The model's replies were recorded; the measurements were live." : "",
      counts.empty() ? ""
                     : fmt::format(" Not kept ({}){}", join(counts, "; "),
                                   shown > k_most_rows ? ", the first of them:"
                                   : rows.empty()      ? "."
                                                       : ":"));
  text += markdown_table({"Node", "Change", "Why not"}, rows);
  std::vector<Constraint> constraints = store.constraints();
  std::stable_partition(constraints.begin(), constraints.end(), std::mem_fn(&Constraint::is_users));
  constraints.resize(std::min(constraints.size(), k_most_rows));
  if (!constraints.empty()) text += "\nConstraints:\n\n";
  for (const Constraint& constraint : constraints) text += "- " + markdown_of(constraint.text()) + "\n";
  Strings cautions = summary.escalations;
  cautions.insert(cautions.end(), summary.warnings.begin(), summary.warnings.end());
  cautions.resize(std::min(cautions.size(), k_most_rows));
  if (!cautions.empty()) text += "\n### Warnings\n\n";
  for (const std::string& caution : cautions) text += "- " + markdown_of(caution, 500) + "\n";
  return text;
}

}  // namespace

std::string markdown_report(const Summary& summary, const Store& store) {
  std::string text = markdown_headline(summary);
  if (!summary.kept.empty()) {
    text += (summary.proof ? frontier_table(summary.proof->frontier) : "") + notices(summary.drift) +
            (summary.keeps.empty() ? "" : claims_table(summary.claims) + changes(summary) + how_to_use(summary)) +
            method(summary) + the_rest(summary, store);
  }
  return sealed(text);
}

}  // namespace arbor
