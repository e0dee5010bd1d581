#include "workload/kernel/kernel_workload.h"

#include <re2/re2.h>

#include "base/error.h"
#include "profile/kernel_tables.h"
#include "profile/roofline.h"
#include "workload/kernel/kernel_harness.h"

namespace arbor {
namespace {

constexpr double k_seconds_to_diagnose = 300;

}  // namespace

Attempt<Original> KernelWorkload::build_original(const BaseRevision& revision) {
  const KernelSpec& kernel = *spec().kernel;
  const Repository& repository = m_commands.repository();
  for (const std::string& path : {kernel.source, kernel.reference}) {
    if (!path.empty() && !repository.resolve(revision.tree + ":" + path))
      throw Error(Fault::usage, "[kernel] names {}, which is not committed. Commit it, or correct the path",
                  excerpt(path));
  }
  install_harness(m_checkouts.named(k_harness).folder, kernel, repository.blob(revision.tree + ":" + kernel.source));
  auto original = CommandWorkload::build_original(revision);
  // The harness begins a mistake in its plan with the key.
  if (!original && contains(original.error().detail, "status 2") && RE2::FullMatch(original.error().log, R"(\w+: .*)"))
    throw Error(Fault::usage, "{}: under [kernel], {}", spec().file, original.error().log);
  return original;
}

Strings KernelWorkload::review_baseline(const Version& original) {
  const Finished peaks = execute(spec().kernel->command("roofline"), original, k_seconds_to_diagnose, false);
  baseline().floors = read_floors(peaks.out);
  const auto failure = failure_of(peaks, "the measurement of this machine's peaks", Reason::bench_failed);
  return failure ? Strings{"kernels get no roofline, as " + failure->detail} : Strings();
}

void KernelWorkload::annotate(const Version& version, Verdict& verdict) {
  verdict.roofline = roofline_of(verdict.metrics, baseline().floors);
  if (!verdict.roofline || spec().kernel->language() != "cuda") return;
  const auto counted =
      read_kernel_table(execute(spec().kernel->command("counters"), version, k_seconds_to_diagnose, false).out);
  if (!counted || !*counted || !(*counted)->roofline) return;
  Roofline finer = *(*counted)->roofline;
  finer.details.insert(finer.details.end(), verdict.roofline->details.begin(), verdict.roofline->details.end());
  verdict.roofline = finer;
}

}  // namespace arbor
