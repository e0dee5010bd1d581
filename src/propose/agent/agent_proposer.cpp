#include "propose/agent/agent_proposer.h"

#include <fmt/format.h>

#include <algorithm>

#include "evaluate/claims.h"
#include "propose/agent/planner.h"
#include "propose/agent/task_runner.h"
#include "propose/agent/turns.h"
#include "stats/sequential.h"

namespace arbor {
namespace {

constexpr int k_most_barren = 8;
constexpr double k_late_share = 0.3;  // of the time, in which nothing waits for the writers any more
constexpr double k_usual_plan_seconds = 30;

int seats_for(const Spec& spec) {
  return static_cast<int>(spec.search.specialists.value_or(spec.team.agent ? 2 : 3));
}

// Decides which tasks start. TaskRunner gives them their threads, and TaskBoard turns their reports into changes.
class AgentProposer final : public Proposer {
 public:
  explicit AgentProposer(const ProposerSetup& setup);
  ~AgentProposer() override {
    m_executor.before_running = [] {};
  }

  std::vector<Proposal> propose(const Headroom& room) override;
  void tell(const Node& node) override;
  void consider(const Profile& profile) override;
  std::optional<Headroom> spare(const Headroom& room) override;
  bool wait() override;
  std::optional<Stop> reason_to_stop(bool is_idle) override;

 private:
  [[nodiscard]] Headroom present_room() const { return m_state.budget().headroom(m_executor.backlog()); }
  // The loop has to act before anything more is tried.
  [[nodiscard]] bool must_yield() const { return m_state.doubts_best || is_out_of_money(); }
  // All that was paid for has had its verdict too.
  [[nodiscard]] bool is_out_of_money() const { return !m_runner.out_of_money().empty() && expected_changes() == 0; }
  [[nodiscard]] bool has_new_hint() const { return m_planned_with != m_state.header().hints; }
  [[nodiscard]] int expected_changes() const;
  [[nodiscard]] bool has_agents_at_work() const;
  [[nodiscard]] bool has_writers() const;
  [[nodiscard]] double least_advantage();
  // Gives free seats the best mandates, and asks for more where there are none.
  void dispatch(const Headroom& room);
  bool expand(const Headroom& room);
  void plan();
  void look_again();
  void start_best();

  CampaignState& m_state;
  Executor& m_executor;
  const Scorer& m_scorer;
  const ModelPool& m_model_pool;
  bool m_has_agent;
  int m_seats;
  NodeId m_first_new;
  TreeSearches m_searches;
  TaskBoard m_board;
  Turns m_turns;
  std::optional<std::pair<NodeId, int64_t>> m_planned_at;  // the best node, and the writers closed
  Strings m_planned_with;                                  // the user's hints
  std::map<NodeId, int> m_looks;                           // that were taken after an empty plan
  bool m_lacks_room = false;
  bool m_has_spared = false;  // the other proposers have had their chance since the last propose()
  TaskRunner m_runner;        // last, as its threads use all the rest
};

AgentProposer::AgentProposer(const ProposerSetup& setup)
    : m_state(setup.state),
      m_executor(setup.executor),
      m_scorer(setup.scorer),
      m_model_pool(*setup.models),
      m_has_agent(setup.spec.team.agent.has_value()),
      m_seats(seats_for(setup.spec)),
      m_first_new(m_state.tree().next_id()),
      m_searches(setup),
      m_board(setup, m_searches),
      m_turns(setup.spec),
      m_planned_with(m_state.header().hints),
      m_runner(setup, m_board, static_cast<size_t>(m_seats) + 1) {
  m_runner.assignments().context().lessons = setup.recollection.lessons;
  m_executor.before_running = [this] { m_runner.threads().pause_agents(); };
}

void AgentProposer::consider(const Profile& profile) {
  BriefContext& context = m_runner.assignments().context();
  context.first_profile = m_state.store().profile(k_root).value_or(Profile{});
  context.look_at(profile);
}

void AgentProposer::tell(const Node& node) {
  if (node.id >= m_first_new && node.score)
    m_turns.note(node.action.origin == Origin::specialist ? Turns::Party::agents : Turns::Party::rules, node.seconds);
  m_searches.tell(node);
  m_board.take_verdicts();
}

std::vector<Proposal> AgentProposer::propose(const Headroom& /*room*/) {
  m_has_spared = false;
  m_runner.tend();
  if (must_yield()) return {};
  const Headroom room = present_room();  // after the specialists' experiments
  auto change = m_board.next_change(m_executor.pending(), least_advantage());
  if (!change) change = m_searches.tend(room, has_writers(), m_executor.pending());
  if (change) return {*change};
  if (!m_turns.are_rules_due(m_state.tree().best().id)) dispatch(room);
  return {};
}

// Where starts are slow, a small gain's verdict holds up all trials for many minutes. So it waits for a far larger gain
// that is on its way, after which it is a larger share of the time, and quicker to prove.
double AgentProposer::least_advantage() {
  const Baseline& baseline = m_state.baseline();
  if (!baseline.has_dear_starts() || !m_executor.pending().empty()) return -HUGE_VAL;
  double most = 0;
  for (const auto& [id, task] : m_board.open()) {
    if (task.base != m_state.tree().best().id) continue;  // a keep may have taken its gain since
    const auto draft = m_runner.assignments().fastest_draft(id);
    most = std::max(most, draft ? draft->advantage : task.advantage);
  }
  return most > obvious_advantage(baseline.spread) ? most / 2 : -HUGE_VAL;
}

int AgentProposer::expected_changes() const {
  return m_runner.count(Duty::write, {Stage::working, Stage::in_review, Stage::ready});
}

bool AgentProposer::has_agents_at_work() const {
  return m_has_agent && m_runner.count(Duty::write, {Stage::working}) > 0;
}

void AgentProposer::plan() {
  const auto planning =
      std::ranges::find_if(m_board.open(), [](const auto& entry) { return entry.second.duty == Duty::plan; });
  const bool is_planning = planning != m_board.open().end();
  if (is_planning && !(m_has_agent && m_runner.is_overdue(planning->second))) return;
  if (is_planning || m_model_pool.client_for(Duty::plan) == nullptr || m_runner.is_down({.duty = Duty::plan}) ||
      m_runner.has_plan_failed()) {
    const auto free_seats = static_cast<size_t>(
        std::max((m_seats - m_runner.count(Duty::write, {Stage::working})) / std::max(m_model_pool.racers(), 1), 1));
    for (const Mandate& mandate : plan_by_rules(m_runner.assignments().present_context(), free_seats))
      m_board.propose(mandate);
    return;
  }
  // Asking again is worth its tokens once the last plan has had its verdicts, or nearly all of them and a keep. A
  // recorded plan may build on any earlier change, so it waits for all.
  const std::pair now(m_state.tree().best().id, m_board.closed_writers());
  const bool is_diagnosing = m_runner.count(Duty::diagnose, {Stage::working}) > 0;  // which may end in a mandate
  const bool is_settled = expected_changes() == 0 && !is_diagnosing;
  const bool has_news = m_planned_at && m_planned_at->first != now.first && m_planned_at->second != now.second &&
                        2 * expected_changes() < m_seats && !is_diagnosing;
  const bool is_due = m_planned_at != now && (is_settled || (has_news && !m_model_pool.is_replay()));
  if (!has_new_hint() && !is_due) return is_settled ? look_again() : void();
  m_planned_with = m_state.header().hints;
  m_planned_at = now;
  m_runner.launch(
      {.duty = Duty::plan, .mandate = {.title = fmt::format("Plan {}", m_state.store().task_count(Duty::plan) + 1)}});
}

// An Orchestrator only reads, and gives up sooner than a specialist that can try things out.
void AgentProposer::look_again() {
  constexpr int k_most_looks = 2;  // at one version
  const Tree& tree = m_state.tree();
  const Budget& budget = m_state.budget();
  const bool has_time = budget.search_seconds_left() > budget.patch_seconds() + 0.1 * m_state.spec().budget.seconds;
  if (!has_time || m_model_pool.is_replay() || m_looks[tree.best().id] >= k_most_looks) return;
  if (const auto mandate = second_look(m_runner.assignments().context())) {
    ++m_looks[tree.best().id];
    m_board.propose(*mandate);
  }
}

void AgentProposer::start_best() {
  const Profile& profile = m_runner.assignments().context().profile;
  std::vector<Proposal> mandates;
  for (const auto& [id, task] : m_board.open()) {
    if (task.stage != Stage::proposed) continue;
    const auto works_there = [&, &mandate = task.mandate](const auto& entry) {
      return entry.second.duty == Duty::write && entry.second.stage != Stage::proposed &&
             entry.second.mandate.target == mandate.target;
    };
    // Its patch would probably clash with the other's.
    const double discount = std::ranges::any_of(m_board.open(), works_there) ? 0.3 : 1;
    mandates.push_back({{.category = task.mandate.layer, .task = id},
                        discount * share_of(task.mandate, profile) * (1 - 1 / task.mandate.speedup),
                        m_state.budget().patch_seconds()});
  }
  const Proposal choice = m_scorer.rank(mandates, m_state.budget().gap()).at(0);
  Task task = m_board.open().at(choice.action.task);
  task.score = choice.score;
  task.mandate.share = share_of(task.mandate, profile);
  task.race = m_model_pool.racers() > 1 ? task.id : 0;
  for (task.seat = 0; task.seat < std::max(m_model_pool.racers(), 1); ++task.seat) {
    if (m_runner.is_down(task)) continue;
    m_runner.launch(task);
    task.id = 0;
  }
}

// Several models take turns, where they would race on a plan's action.
bool AgentProposer::expand(const Headroom& room) {
  const auto mandate = m_searches.next(room);
  if (!mandate) return false;
  Task task{.mandate = *mandate, .seat = m_has_agent ? 0 : mandate->lineage->number % m_model_pool.racers()};
  for (int tried = 1; tried < m_model_pool.racers() && m_runner.is_down(task); ++tried) ++task.seat;
  m_runner.launch(task);
  return true;
}

bool AgentProposer::has_writers() const {
  bool is_any_up = m_has_agent && !m_runner.is_down({});
  for (int seat = 0; seat < m_model_pool.racers(); ++seat) is_any_up = is_any_up || !m_runner.is_down({.seat = seat});
  return is_any_up && m_runner.out_of_money().empty() && m_board.barren() < k_most_barren;
}

void AgentProposer::dispatch(const Headroom& room) {
  // What waits for its verdict was written without what the verdicts before it will teach, so it is kept short.
  const int64_t most_expected = m_seats + m_executor.capacity();
  const Budget& budget = m_state.budget();
  m_lacks_room = false;
  while (has_writers() && m_runner.count(Duty::write, {Stage::working}) < m_seats) {
    // Work is not paid for if the budget has no room for its verdict.
    const int expected = expected_changes();
    m_lacks_room = room.candidates <= expected || room.runs < room.runs_per_keep * (expected + 0.5) ||
                   (!m_state.tree().keeps().empty() && budget.search_seconds_left() < budget.patch_seconds() / 2);
    if (m_lacks_room) return;
    if (m_searches.has_the_seats()) {
      if (expected >= most_expected || !expand(room)) return;
      continue;
    }
    if (m_runner.count(Duty::write, {Stage::proposed}) == 0 ||
        (has_new_hint() && m_model_pool.client_for(Duty::plan) != nullptr))
      plan();
    if (m_runner.count(Duty::write, {Stage::proposed}) == 0) return;
    start_best();
  }
}

std::optional<Headroom> AgentProposer::spare(const Headroom& /*room*/) {
  if (must_yield() || (has_agents_at_work() && !m_turns.are_rules_overdue())) return std::nullopt;
  int expected = expected_changes();
  for (const auto& [id, task] : m_board.open()) {
    if (task.duty == Duty::write && m_runner.is_overdue(task)) --expected;
    if (task.duty != Duty::plan || m_runner.is_overdue(task)) continue;
    // No specialist can start during an evaluation, so one that begins just before a plan arrives costs its whole
    // length.
    if (expected == 0 && m_runner.age_of(task) < k_usual_plan_seconds) return std::nullopt;
    expected = std::max(expected, m_seats);
  }
  Headroom room = present_room();
  room.has_writers = expected > 0 && m_state.budget().left().seconds > k_late_share * m_state.spec().budget.seconds;
  room.candidates -= expected;
  room.runs -= expected * room.runs_per_keep;
  m_has_spared = expected == 0 || room.allows_a_keep();
  return m_has_spared ? std::optional(room) : std::nullopt;
}

bool AgentProposer::wait() {
  if (!m_executor.has_room()) m_runner.tend();  // as propose() is not called then
  if (must_yield()) return true;
  if (std::exchange(m_has_spared, false) && m_executor.has_room()) {
    m_turns.note_rules_are_idle(m_state.tree().best().id);
    dispatch(present_room());
  }
  TaskThreads& threads = m_runner.threads();
  if (threads.tasks().empty()) {
    const auto waits_for_a_thread = [&](const auto& entry) {
      return entry.second.stage == Stage::working && entry.second.duty != Duty::write;
    };
    const auto submitted =
        std::ranges::count_if(m_executor.pending(), [](const Node* node) { return node->action.task != 0; });
    const bool subtree_is_due = m_searches.has_subtree() && !m_searches.is_waiting() && !m_lacks_room;
    return m_runner.count(Duty::write, {Stage::ready}) > submitted || subtree_is_due ||
           std::ranges::any_of(m_board.open(), waits_for_a_thread);
  }
  m_state.set_activity(count_of(std::ssize(threads.tasks()), "agent") + " at work");
  const double start = m_state.budget().now();
  threads.wait(0.3);
  if (has_agents_at_work()) m_turns.note_wait_for_agents(m_state.budget().now() - start);
  return true;
}

std::optional<Stop> AgentProposer::reason_to_stop(bool is_idle) {
  if (is_out_of_money())
    return Stop{"cost", fmt::format("the budget of ${:g} is used up: {}", m_state.spec().budget.cost.value_or(0),
                                    m_runner.out_of_money())};
  if (!is_idle) return std::nullopt;
  if (m_lacks_room) return m_state.budget().out_of_room();
  if (m_board.barren() >= k_most_barren)
    return Stop{"exhausted", fmt::format("{} tasks in a row gave no candidate; the last: {}", m_board.barren(),
                                         excerpt(m_board.last_barren(), 300))};
  if (const auto outage = m_runner.outage(); outage && (!m_has_agent || m_runner.is_down({})))
    return Stop{"model", *outage};
  return m_state.budget().nothing_left(true);
}

}  // namespace

std::unique_ptr<Proposer> make_agent_proposer(const ProposerSetup& setup) {
  const Spec& spec = setup.spec;
  CampaignState& state = setup.state;
  if (spec.search.policy == Policy::mcts && !spec.team.writes_code())
    state.warn("the MCTS policy needs a writer, so only knobs and playbooks are tried. Add [model] or [agent]");
  if (!spec.team.writes_code() || state.baseline().is_rough) return nullptr;
  std::optional<std::string> obstacle = lack_of_guard(spec, state.baseline(), ChangeKind::source);
  if (!obstacle && spec.target.edit.empty())
    obstacle = "no source may change, so no model or agent is used. List what may, in edit under [target]";
  if (obstacle) state.warn(*obstacle);
  return obstacle ? nullptr : std::make_unique<AgentProposer>(setup);
}

}  // namespace arbor
