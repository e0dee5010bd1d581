#pragma once

#include "executor/executor.h"

namespace arbor {

// The executor that the campaign's configuration asks for. `folder` is the campaign's. The references must outlive it.
std::unique_ptr<Executor> make_executor(CampaignState& state, const Repository& repository, const fs::path& folder);

// Stops the work that a killed Arbor left behind, where it would go on for nobody.
void cancel_orphaned_work(const Store& store);

}  // namespace arbor
