#include "propose/playbooks/playbook_proposer.h"

#include <fmt/format.h>
#include <sys/utsname.h>

#include <algorithm>

#include "evaluate/claims.h"
#include "exec/sandbox.h"
#include "propose/playbooks/playbook_specialist.h"
#include "propose/playbooks/step_screens.h"
#include "store/traits.h"

namespace arbor {
namespace {

std::string find_library(const std::string& name) {
  utsname system{};
  uname(&system);
  const std::string folders =
      fmt::format("{}:/usr/local/lib:/usr/lib/{}-linux-gnu:/usr/lib64:/usr/lib:{}/lib",
                  environment_value("LD_LIBRARY_PATH"), system.machine, environment_value("CONDA_PREFIX"));
  for (const fs::path folder : split(folders, ":")) {
    std::error_code unreadable;
    if (fs::exists(folder / name, unreadable)) return folder / name;
  }
  return "";
}

// They are asked for only when a step needs them, as that may take a start. Empty where no flag can reach the workload.
std::function<const ProgramFlags&()> program_flags(CampaignState& state, Executor& executor) {
  const WorkloadSpec& workload = state.spec().workload;
  if (!executor.evaluator().original().takes_args) {
    if (!workload.engine.empty())
      state.warn("the playbook's flags cannot reach the server. Put $ARBOR_ARGS at the end of command under [serve]");
    return {};
  }
  const auto flags = [&executor, &workload,
                      known = std::make_shared<std::optional<ProgramFlags>>()]() -> const ProgramFlags& {
    if (!*known) known->emplace(executor.evaluator().help(), workload.command);
    return **known;
  };
  if (!workload.engine.empty() && state.spec().search.playbooks != Strings() && !flags().is_known())
    state.warn(fmt::format("the server listed no flags for {}, so the playbook's are tried unchecked",
                           join(workload.engine_facts.help, " ")));
  return flags;
}

TargetFacts facts_of_target(CampaignState& state, Executor& executor) {
  const Original& original = executor.evaluator().original();
  const Compilation& compilation = original.version.build->compilation;
  return {.toolchains = compilation.toolchains,
          .is_unoptimised = is_unoptimised(compilation),
          .common_flags = compilation.common_flags,
          .environment = allowed_environment(host_environment(), state.spec().sandbox.env, false),
          .cores = available_cores(),
          .gpus = original.gpus,
          .repeats_prompts = original.repeats_prompts || !state.baseline().can_forget,
          .program_flags = program_flags(state, executor),
          .probe =
              [&executor, &original](const std::string& command) {
                const auto finished = executor.evaluator().execute({command, original.version.candidate});
                return finished && finished->succeeded();
              },
          .find_library = find_library,
          .note = [&state](const std::string& text) { state.observer().on_note(text); }};
}

class PlaybookProposer final : public Proposer {
 public:
  explicit PlaybookProposer(const ProposerSetup& setup)
      : m_spec(setup.spec),
        m_tree(setup.state.tree()),
        m_advice(setup.recollection.advice),
        m_screens(setup.spec, setup.state.baseline()),
        m_specialist(setup.spec, setup.state.baseline(), setup.playbooks,
                     facts_of_target(setup.state, setup.executor)) {}

  void consider(const Profile& profile) override {
    m_steps = m_specialist.proposals(profile, m_tree.best().candidate.settings);
    for (Proposal& step : m_steps) {
      const auto prior = m_advice.steps.find(step.action.change.settings.begin()->second.id);
      if (prior != m_advice.steps.end() && step.action.change.settings.size() == 1)
        step.gain = std::lerp(step.gain, std::max(prior->second.advantage, 0.0), prior->second.trust);
    }
    // A playbook that the user names is tried whatever it did before.
    if (m_spec.search.playbooks) return;
    std::erase_if(m_steps, [&](const Proposal& step) {
      return is_forbidden(traits_of({}, step.action.change.settings), m_advice.crashes);
    });
  }

  void tell(const Node& node) override {
    m_tried.tell(node);
    m_screens.tell(node);
    const auto& effect = node.verdict->effect;
    if (node.action.origin == Origin::playbook && node.action.change.settings.size() == 1 && effect &&
        effect->advantage <= 0)
      m_losers.insert(node.action.change.settings.begin()->second.id);
    for (const NodeId source : node.action.sources) m_cures.erase(source);
    if (auto cures = m_specialist.cures(node); !cures.empty()) m_cures[node.id] = std::move(cures);
  }

  std::vector<Proposal> propose(const Headroom& room) override {
    const auto is_new = [&](const Proposal& step) {
      return !holds_up_writers(step, room) && !m_tried.contains(step.action.change) &&
             !m_specialist.is_like_any(step.action.change, m_losers) &&
             is_applicable(step.action.change, m_tree.best().candidate, m_spec);
    };
    std::vector<Proposal> proposals;
    std::ranges::copy_if(m_steps, std::back_inserter(proposals), is_new);
    proposals = m_screens.next(std::move(proposals), room, [&](const Change& change) {
      const Candidate& best = m_tree.best().candidate;
      return !m_tried.contains(change) && m_specialist.go_together(best.settings, change.settings) &&
             !is_forbidden(traits_after(change, best, m_spec), m_tree.constraints());
    });
    // The crash has left a constraint on the very setting that a cure is for.
    for (const auto& [node, cures] : m_cures) {
      if (const auto next = std::ranges::find_if(cures, is_new); next != cures.end())
        proposals.emplace_back(*next).tests_constraint = true;
    }
    return proposals;
  }

 private:
  // A step keeps the writers' trials waiting, and is best judged on the code that they end with. So only one that
  // promises much goes first; and none with a training run, which would be added to each of their builds.
  static bool holds_up_writers(const Proposal& step, const Headroom& room) {
    constexpr double k_large_gain = 0.25;
    const Settings& settings = step.action.change.settings;
    return room.has_writers && (step.gain < k_large_gain || build_runs_benchmark(settings));
  }

  const Spec& m_spec;
  const Tree& m_tree;
  Advice m_advice;
  StepScreens m_screens;
  PlaybookSpecialist m_specialist;
  TriedChanges m_tried;
  std::set<std::string> m_losers;  // the steps that were no faster
  std::vector<Proposal> m_steps;
  std::map<NodeId, std::vector<Proposal>> m_cures;  // by the node that crashed
};

}  // namespace

std::unique_ptr<Proposer> make_playbook_proposer(const ProposerSetup& setup) {
  if (setup.state.baseline().is_rough) return nullptr;
  const auto lack = lack_of_guard(setup.spec, setup.state.baseline(), ChangeKind::built_in_step);
  if (lack) setup.state.warn(*lack);
  return lack ? nullptr : std::make_unique<PlaybookProposer>(setup);
}

}  // namespace arbor
