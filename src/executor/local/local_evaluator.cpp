#include "executor/local/local_evaluator.h"

#include <fmt/format.h>

#include "measure/calibrate.h"
#include "measure/output_study.h"
#include "workload/registry.h"

namespace arbor {

LocalEvaluator::LocalEvaluator(const Spec& program, const std::string& kernel, Header& header,
                               const Repository& repository, const fs::path& folder, Budget& budget)
    : Evaluator(program, kernel, header),
      m_workload(workload_type_of(spec()).make(
          {spec(), repository, folder / checkouts_name(kernel), budget, baseline(), header.knob_rebuilds})),
      m_revision(base_revision_of(header, repository, program.target.roots)) {}

LocalEvaluator::LocalEvaluator(const Spec& spec, Header& header, std::shared_ptr<Workload> workload,
                               BaseRevision revision)
    : Evaluator(spec, "", header), m_workload(std::move(workload)), m_revision(std::move(revision)) {}

Original LocalEvaluator::build_original() {
  const auto built = m_workload->build_original(m_revision);
  if (!built) throw_baseline_failure(built.error());
  m_builds = {built->version};
  return *built;
}

Workload& LocalEvaluator::workload() {
  original();
  return *m_workload;
}

Calibration LocalEvaluator::calibrate(Scope scope) {
  const Version& version = original().version;
  if (scope == Scope::output) return {study_output(workload(), version)};
  Strings warnings = arbor::calibrate(workload(), version, scope != Scope::unchecked);
  if (scope == Scope::campaign && workload().affords_runs(30) && workload().ignores_editable_code(version)) {
    warnings.push_back(fmt::format(
        "{0} never runs the editable code, so no patch can make it faster. Check edit under [target], and that {0} "
        "runs this checkout and not an installed copy",
        spec().workload.subject));
  }
  Verdict verdict{.metrics = baseline().metrics};
  workload().annotate(version, verdict);
  return {warnings, verdict.roofline};
}

Evaluation LocalEvaluator::evaluate(const EvalRequest& request, const OnPair& on_pair) {
  EvalRequest informed = request;
  informed.may_lockstep = request.may_lockstep && !m_header.lockstep_misleads;
  Evaluation evaluation = arbor::evaluate(informed, workload(), m_builds, on_pair);
  m_header.lockstep_misleads = m_header.lockstep_misleads || evaluation.contradicts_lockstep;
  return evaluation;
}

Attempt<Version> LocalEvaluator::build_beside(const Candidate& candidate) {
  Workload& ready = workload();
  return ready.build(candidate, m_builds.incumbent);
}

Attempt<Version> LocalEvaluator::build(const Candidate& incumbent) {
  return build_beside(incumbent).map([&](const Version& version) { return m_builds.incumbent = version; });
}

Attempt<Profile> LocalEvaluator::profile(const Candidate& candidate) {
  return build_beside(candidate).map([&](const Version& version) { return workload().profile(version); });
}

Attempt<Finished> LocalEvaluator::execute(const ShellCommand& command) {
  return build_beside(command.candidate).map([&](const Version& version) {
    return workload().execute(command.text, version, command.seconds, command.is_models);
  });
}

}  // namespace arbor
