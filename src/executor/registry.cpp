#include "executor/registry.h"

#include "executor/local/local_evaluator.h"
#include "executor/local/local_executor.h"
#include "executor/slurm/slurm_executor.h"

namespace arbor {

std::unique_ptr<Executor> make_executor(CampaignState& state, const Repository& repository, const fs::path& folder) {
  // Each returns null unless the configuration asks for it.
  for (const auto make : {make_slurm_executor}) {
    if (auto executor = make(state, repository, folder)) return executor;
  }
  return std::make_unique<LocalExecutor>(state, folder, [&state, &repository, folder](const std::string& kernel) {
    return std::make_unique<LocalEvaluator>(state.spec(), kernel, state.header(), repository, folder, state.budget());
  });
}

void cancel_orphaned_work(const Store& store) {
  cancel_slurm_jobs(store);
}

}  // namespace arbor
