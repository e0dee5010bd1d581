#pragma once

#include "campaign/project.h"
#include "exec/lock.h"
#include "executor/executor.h"

namespace arbor {

// A campaign that lasts for one command: its records are in memory, and its checkouts go with it. It holds the
// repository's lock, so that nothing else of Arbor's is timed meanwhile, and it leaves any real campaign as it is.
class ScratchCampaign {
 public:
  // Throws a usage Error if the repository is in use. The references must outlive it.
  ScratchCampaign(const Project& project, const Spec& spec, const Header& header, const char* command,
                  Observer& observer);
  ScratchCampaign(const ScratchCampaign&) = delete;
  ScratchCampaign& operator=(const ScratchCampaign&) = delete;
  ~ScratchCampaign();

  [[nodiscard]] CampaignState& state() { return m_state; }
  [[nodiscard]] const fs::path& folder() const { return m_folder; }
  // Made at the first call, from the header as it is then.
  Executor& executor();
  // Builds the original and measures it. With `seconds`, all from now on must end within them.
  Evaluator& calibrated(Scope scope, std::optional<double> seconds);

 private:
  const Project& m_project;
  Lock m_lock;
  fs::path m_folder;
  SteadyClock m_clock;
  CampaignState m_state;
  std::unique_ptr<Executor> m_executor;
};

}  // namespace arbor
