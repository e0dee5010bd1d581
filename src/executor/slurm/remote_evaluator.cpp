#include "executor/slurm/remote_evaluator.h"

#include <utility>

namespace arbor {

RemoteEvaluator::RemoteEvaluator(CampaignState& state, std::string kernel, const Repository& repository,
                                 const fs::path& folder, Allocation& allocation)
    : Evaluator(state.spec(), kernel, state.header()),
      m_kernel(std::move(kernel)),
      m_repository(repository),
      m_folder(folder / checkouts_name(m_kernel)),
      m_budget(state.budget()),
      m_allocation(allocation) {}

Packet RemoteEvaluator::ask(const char* verb, const Packet& request, const OnPair& on_pair) {
  return m_allocation.ask({{"verb", verb}, {"kernel", m_kernel}, {"request", request}}, on_pair);
}

Calibration RemoteEvaluator::calibrate(Scope scope) {
  const Packet reply = ask("calibrate", scope);
  reply.at("baseline").get_to(baseline() = {});
  return reply.at("value");
}

Evaluation RemoteEvaluator::evaluate(const EvalRequest& request, const OnPair& on_pair) {
  const Packet reply = ask("evaluate", request, on_pair);
  baseline().output = reply.at("baseline").get<Baseline>().output;  // which runs of the original may add to
  return reply.at("value");
}

Commands& RemoteEvaluator::commands() {
  original();
  if (!m_commands) m_commands.emplace(spec(), m_repository, m_folder, m_budget, baseline());
  return *m_commands;
}

}  // namespace arbor
