#include "propose/knobs/knob_proposer.h"

#include "propose/knobs/knob_search.h"
#include "stats/limits.h"

namespace arbor {
namespace {

class KnobProposer final : public Proposer {
 public:
  explicit KnobProposer(const ProposerSetup& setup)
      : m_state(setup.state),
        m_executor(setup.executor),
        m_search(setup.spec, m_state.baseline(), limits_in_units(setup.spec.objective, m_state.baseline()),
                 setup.seed) {
    m_search.advise(setup.recollection.advice);
  }

  void tell(const Node& node) override {
    if (!node.is_side_branch()) m_search.tell(node, m_state.tree());
    m_state.budget().expect(m_search.promise());
  }

  std::vector<Proposal> propose(const Headroom& room) override {
    m_search.expect(m_executor.pending());
    // Another proposer's comparison must not use up the room that a winner among the knobs needs.
    const Baseline& baseline = m_state.baseline();
    const double rivals =
        room.has_rivals ? 2 * (room.runs_per_keep + baseline.build_seconds / baseline.run_seconds) : 0;
    Headroom rest = room;
    rest.runs -= rivals;
    rest.screens -= rivals;
    auto proposal = m_search.ask(m_state.tree(), rest);
    if (room.has_rivals && proposal && rest.runs < room.runs_per_keep) {
      if (proposal->action.depth == Depth::gate) proposal = m_search.ask(m_state.tree(), room);
      if (proposal) proposal->urgent = true;
    }
    return proposal ? std::vector{*proposal} : std::vector<Proposal>();
  }

 private:
  CampaignState& m_state;
  const Executor& m_executor;
  KnobSearch m_search;
};

}  // namespace

std::unique_ptr<Proposer> make_knob_proposer(const ProposerSetup& setup) {
  return setup.spec.knobs.empty() ? nullptr : std::make_unique<KnobProposer>(setup);
}

}  // namespace arbor
