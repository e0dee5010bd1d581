#include "campaign/compare.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/error.h"
#include "base/units.h"
#include "campaign/configuration.h"
#include "campaign/opening.h"
#include "campaign/scratch.h"
#include "exec/roots.h"

namespace arbor {
namespace {

std::string commit_named(const std::string& typed, const Repository& repository) {
  if (const auto commit =
          typed.empty() || typed.starts_with('-') ? std::nullopt : repository.resolve(typed + "^{commit}"))
    return *commit;
  throw Error(Fault::usage,
              "\"{}\" names no commit here. Give a branch, a tag or a hash, as in `arbor compare main`. In a shallow "
              "clone, fetch it first",
              excerpt(typed));
}

// The working tree. Untracked files go to both sides as inputs, but for those that only its changes need.
std::string working_tree(const std::string& committed, const Repository& repository, Spec spec, Header& header) {
  spec.target.edit = {"**"};
  Strings inputs;
  std::string tree = repository.snapshot(repository.root(), committed, spec, {}, &inputs);
  for (const FileChange& change : repository.changes(committed, tree)) {
    if (!repository.resolve(committed + ":" + change.path)) header.left_out.push_back(change.path);
  }
  return tree;
}

std::string verdict_of(const ComparisonOfRevisions& result) {
  const std::vector<CaseResult>& cases = result.evaluation.cases;
  if (std::ranges::count(cases, Difference::slower, &CaseResult::difference) > 0) return name_of(Difference::slower);
  if (result.has_flaw()) return "broken";
  return name_of(cases.empty() ? Difference::undecided : cases[0].difference);
}

}  // namespace

ComparisonOfRevisions compare_revisions(const Project& project, const CompareOptions& options, Observer& observer) try {
  const Repository& repository = project.repository();
  Configuration configuration(project);
  Spec& spec = configuration.spec;
  spec.budget = {};
  ComparisonOfRevisions result{.base = commit_named(options.base, repository), .spec = spec};
  if (!options.head.empty()) result.head = commit_named(options.head, repository);

  ScratchCampaign scratch(project, spec, first_header(project, spec), "compare", observer);
  Header& header = scratch.state().header();
  if (!result.head.empty()) header.base = result.head;
  Candidate head{.tree = base_revision_of(header, repository, spec.target.roots).tree, .revision = header.base};
  if (result.head.empty()) head.tree = working_tree(head.tree, repository, spec, header);
  header.base = result.base;

  const double start = scratch.state().budget().now();
  // The base need not pass the check: the head may be what mends it.
  Evaluator& evaluator = scratch.calibrated(Scope::unchecked, options.seconds);
  const Candidate& base = evaluator.original().version.candidate;
  observer.on_note(fmt::format("Setting up, building and running the base took {}. Now the head follows",
                               format_duration(scratch.state().budget().now() - start)));
  scratch.state().set_activity("comparing");
  result.evaluation = evaluator.evaluate(
      {.purpose = Purpose::compare,
       .incumbent = base,
       .candidate = head,
       .most_seconds = options.seconds.value_or(std::clamp(24 * header.baseline.pair_seconds(), 60.0, 600.0)),
       .ignores_output = options.ignores_output});
  if (result.evaluation.is_void()) throw_baseline_failure(result.evaluation.failed->failure);
  if (result.evaluation.verdict.reason == Reason::check_failed &&
      evaluator.evaluate({.purpose = Purpose::check, .incumbent = base, .candidate = base}).has_failed())
    result.evaluation.verdict.notes.emplace_back(
        "The base fails the check too, so the cause may lie elsewhere. --check \"\" compares without it");
  for (const FileChange& change : repository.changes(base.tree, head.tree)) {
    if (change.mode == "160000")
      result.evaluation.verdict.notes.push_back(fmt::format(
          "The submodule {} differs, but both sides had the one that is checked out", excerpt(change.path)));
  }
  result.verdict = verdict_of(result);
  result.machine = scratch.executor().machine();
  result.runs = scratch.state().budget().runs();
  result.baseline = header.baseline;
  return result;
} catch (const Error& error) {
  if (error.fault() != Fault::baseline) throw;
  throw Error(Fault::baseline, "{}",
              replace_all(error.what(), "the unchanged program", fmt::format("the base, {},", excerpt(options.base))));
}

}  // namespace arbor
