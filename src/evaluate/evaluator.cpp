#include "evaluate/evaluator.h"

#include <algorithm>

#include "base/error.h"
#include "executor/slurm/remote_evaluator.h"
#include "measure/calibrate.h"
#include "profile/kernel_tables.h"
#include "profile/roofline.h"
#include "workload/kernel/kernel_harness.h"
#include "workload/server/server_workload.h"

namespace arbor {
namespace {

constexpr double k_seconds_to_diagnose = 300;

std::optional<Spec> micro_spec_of(const Spec& spec, const std::string& name) {
  if (name.empty()) return std::nullopt;
  const auto kernel = std::ranges::find(spec.program_kernels, name, &KernelSpec::name);
  if (kernel == spec.program_kernels.end())
    throw Error(Fault::usage,
                "this campaign is searching the kernel {}. Put its table back, or start again with `arbor run --fresh`",
                name);
  return micro_spec(spec, *kernel);
}

std::unique_ptr<CommandWorkload> make_lab(const Site& site, const Spec& spec, const Baseline& baseline,
                                          const std::string& kernel) {
  const fs::path folder = site.folder / (kernel.empty() ? "work" : "work-" + kernel);
  const Repository& repository = site.project.repository();
  auto& rebuilds = site.header.knob_rebuilds;
  if (site.allocation != nullptr)
    return std::make_unique<RemoteLab>(spec, repository, folder, site.meter, baseline, rebuilds, *site.allocation,
                                       kernel);
  if (spec.serve) return std::make_unique<ServerWorkload>(spec, repository, folder, site.meter, baseline, rebuilds);
  return std::make_unique<CommandWorkload>(spec, repository, folder, site.meter, baseline, rebuilds);
}

}  // namespace

Station::Station(const Site& site, const std::string& kernel)
    : m_site(site),
      m_micro(micro_spec_of(site.spec, kernel)),
      m_spec(m_micro ? *m_micro : site.spec),
      m_baseline(m_micro ? site.header.micro_baselines[kernel] : site.header.baseline),
      m_lab(make_lab(site, m_spec, m_baseline, kernel)),
      m_rig{m_spec, *m_lab, site.meter, m_baseline, site.header.lockstep_misleads},
      m_critic(m_spec) {}

Strings Station::build_original() {
  Strings warnings;
  const auto original = m_lab->build_original(
      base_revision_of(m_site.header, m_site.project.repository(), m_spec.target.roots), warnings);
  if (!original) throw_baseline_failure(original.error());
  m_incumbent = m_original = *original;
  return warnings;
}

Strings Station::calibrate() {
  Strings warnings = arbor::calibrate(m_rig, m_original);
  if (!m_spec.kernel) return warnings;
  const Finished peaks = m_lab->execute(m_spec.kernel->command("roofline"), m_original, k_seconds_to_diagnose);
  if (const auto failure = failure_of(peaks, "the measurement of this machine's peaks", Reason::bench_failed))
    warnings.push_back("kernels get no roofline, as " + failure->detail);
  m_baseline.floors = read_floors(peaks.out);
  return warnings;
}

std::optional<Roofline> Station::roofline_of(const Candidate& candidate, const Metrics& metrics) {
  auto roofline = arbor::roofline_of(metrics, m_baseline.floors);
  if (!roofline || m_spec.kernel->language() != "cuda") return roofline;
  const auto version = m_lab->build(candidate, m_incumbent);
  const std::string table =
      version ? m_lab->execute(m_spec.kernel->command("counters"), *version, k_seconds_to_diagnose).out : "";
  const auto counted = read_kernel_table(table);
  if (!counted || !*counted || !(*counted)->roofline) return roofline;
  Roofline finer = *(*counted)->roofline;
  finer.details.insert(finer.details.end(), roofline->details.begin(), roofline->details.end());
  return finer;
}

Judgement Station::judge(const Bout& bout, const Notebook& notebook) {
  const auto incumbent = m_lab->build(bout.incumbent, m_incumbent);
  if (!incumbent && incumbent.error().reason == Reason::out_of_budget) return verdict_of(incumbent.error());
  if (!incumbent) return tl::unexpected(FailedRun{Side::incumbent, incumbent.error()});
  m_incumbent = *incumbent;
  const Gate gate(m_rig);
  if (is_screen(bout.depth)) return gate.screen(bout.candidate, m_incumbent, bout.depth == Depth::verified_screen);
  Judgement verdict = gate.judge(
      bout.candidate,
      {m_original, m_incumbent, bout.incumbent_breaks_limits, bout.most_seconds, bout.most_runs,
       bout.depth == Depth::sift ? std::optional(bout.incumbent_metrics) : std::nullopt, bout.harness_claims},
      notebook);
  if (verdict && verdict->verified) verdict->roofline = roofline_of(bout.candidate, verdict->metrics);
  return verdict;
}

}  // namespace arbor
