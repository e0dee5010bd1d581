#pragma once

#include "workload/command/command_workload.h"

namespace arbor {

// A run is one of the harness that Arbor generates for [kernel].
class KernelWorkload final : public CommandWorkload {
 public:
  using CommandWorkload::CommandWorkload;

  Attempt<Original> build_original(const BaseRevision& revision) override;
  // Measures the machine's peaks.
  Strings review_baseline(const Version& original) override;
  bool ignores_editable_code(const Version& /*original*/) override { return false; }
  // With its roofline.
  void annotate(const Version& version, Verdict& verdict) override;
};

inline WorkloadType kernel_workload_type() {
  return {"kernel", make_workload<KernelWorkload>, {}, [](const Spec& spec) {
            return std::map<std::string, std::string>{{"[kernel]", spec.kernel->plan}};
          }};
}

}  // namespace arbor
