#include "campaign/scratch.h"

#include "campaign/commands.h"
#include "executor/registry.h"

namespace arbor {

ScratchCampaign::ScratchCampaign(const Project& project, const Spec& spec, const Header& header, const char* command,
                                 Observer& observer)
    : m_project(project),
      m_lock(require_lock(project, command)),
      m_folder(project.folder().string() + k_scratch_ending),
      m_state(Store(header), spec, m_clock, observer) {
  remove_tree(m_folder);
  fs::create_directories(m_folder);
}

ScratchCampaign::~ScratchCampaign() {
  try {
    m_executor.reset();
    remove_tree(m_folder);
    if (fs::is_empty(m_folder.parent_path())) remove_tree(m_project.state_folder());
  } catch (const std::exception&) {  // the next one tries again
  }
}

Executor& ScratchCampaign::executor() {
  if (!m_executor) m_executor = make_executor(m_state, m_project.repository(), m_folder);
  return *m_executor;
}

Evaluator& ScratchCampaign::calibrated(Scope scope, std::optional<double> seconds) {
  m_state.budget().allow({{INFINITY, seconds.value_or(INFINITY)}});
  m_state.set_activity("building the baseline");
  Evaluator& evaluator = executor().evaluator();
  for (const std::string& warning : evaluator.original().warnings) m_state.warn(warning);
  m_state.set_activity("measuring the baseline");
  for (const std::string& warning : evaluator.calibrate(scope).warnings) m_state.warn(warning);
  return evaluator;
}

}  // namespace arbor
