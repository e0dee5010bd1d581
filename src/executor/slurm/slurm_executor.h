#pragma once

#include "executor/executor.h"

namespace arbor {

// Null without [cluster].
std::unique_ptr<Executor> make_slurm_executor(CampaignState& state, const Repository& repository,
                                              const fs::path& folder);

// Of the campaign in `store`, if it has any.
void cancel_slurm_jobs(const Store& store);

}  // namespace arbor
