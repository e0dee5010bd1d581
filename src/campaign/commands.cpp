#include "campaign/commands.h"

#include <thread>

#include "base/error.h"
#include "base/interrupt.h"
#include "campaign/opening.h"
#include "campaign/profiling.h"
#include "campaign/requests.h"
#include "campaign/session.h"
#include "campaign/summary.h"
#include "propose/agent/model_pool.h"
#include "workload/profiler.h"

namespace arbor {
namespace {

std::optional<Lock> take_lock(const Project& project, const char* command) {
  return Lock::take(make_state_folder(project.repository().root()), project.name(), command);
}

void warn_of(const Strings& notices, Observer& observer) {
  for (const std::string& notice : notices) observer.on_warning(notice);
}

// A request in the inbox of the process that holds the lock. It is taken back when this is destroyed.
class Posting {
 public:
  Posting(const Project& project, const Request& request)
      : m_store(project.database()), m_ticket(m_store.inbox().post(request)) {}
  Posting(const Posting&) = delete;
  Posting& operator=(const Posting&) = delete;
  ~Posting() {
    try {
      m_store.inbox().cancel(m_ticket);
    } catch (const Error&) {  // then the campaign still tries it, which loses nothing
    }
  }

  [[nodiscard]] std::optional<NodeId> answer() const {
    const auto reply = m_store.inbox().reply_to(m_ticket);
    if (reply && !reply->node) throw Error(Fault::usage, "{}", reply->error);
    return reply ? reply->node : std::nullopt;
  }

 private:
  Store m_store;
  int64_t m_ticket;
};

}  // namespace

Lock require_lock(const Project& project, const char* command) {
  while (true) {
    if (auto lock = take_lock(project, command)) return std::move(*lock);
    if (const auto holder = Lock::holder(project.state_folder())) {
      throw Error(Fault::usage,
                  "this repository is in use by {}, which is still running. Wait for it or stop it; `arbor status` "
                  "works meanwhile, and so does `arbor try` for the same configuration",
                  holder->description);
    }
  }
}

void run_campaign(const Project& project, const RunOptions& options, Observer& observer) {
  const bool resumes = !options.fresh && fs::exists(project.database());
  std::string model = options.model.empty() && resumes ? Store(project.database()).header().given_model : options.model;
  if (model == "none" && !options.replay.empty()) {
    if (!options.model.empty())
      throw Error(Fault::usage,
                  "--replay plays a model's replies, and --model none turns models off. Give one of them");
    model.clear();
  }
  Configuration configuration(project, {.model = model, .replay = options.replay, .uses_models = true});
  // Before the baseline, which may take hours: a key that is missing or refused stops the run at once.
  CurlNetwork network;
  const ModelPool model_pool(configuration.spec.team, configuration.spec.budget.cost.has_value(), host_environment(),
                             network, [&](const std::string& text) { observer.on_note(text); });
  Lock lock = require_lock(project, "run");
  warn_of(check_sources(project, configuration.spec, options.fresh), observer);
  Session session(std::move(lock), project, configuration, options.fresh, observer);
  session.campaign().state().header().given_model = model;
  session.campaign().state().header().was_replayed |= model_pool.is_replay();
  // A long --time outlasts an interrupt, or the resume would find its budget already spent.
  double& given = session.campaign().state().header().given_seconds;
  given = options.seconds.value_or(given);
  const Baseline& baseline = session.campaign().state().baseline();
  BudgetSpec& budget = configuration.spec.budget;
  const auto set_time = [&] {
    const double seconds = options.seconds.value_or(std::max(given, configured_seconds(budget, baseline)));
    return std::exchange(budget.seconds, seconds) < seconds;
  };
  set_time();
  session.perform(true, [&] {
    if (set_time() && baseline.is_rough) session.campaign().prepare();
    return session.search_and_prove(model_pool, options.seed);
  });
}

NodeId try_candidate(const Project& project, const Request& request, Observer& observer) {
  const Configuration configuration(project);
  checked_knobs(request.knobs, configuration.spec);
  refuse_secrets(request.patches);
  std::optional<Posting> posting;
  std::optional<Lock> lock;
  for (bool is_first = true;; is_first = false) {
    lock = take_lock(project, "try");
    if (const auto node = posting ? posting->answer() : std::nullopt) return *node;
    if (lock) break;
    const auto holder = Lock::holder(project.state_folder());
    if (is_first && holder) observer.on_note(fmt::format("Waiting for a turn from {}", holder->description));
    if (!posting && fs::exists(project.database()) && Store(project.database()).node_count() > 0)
      posting.emplace(project, request);
    pause_for(0.2);
  }
  posting.reset();

  warn_of(check_sources(project, configuration.spec, false, request), observer);
  Session session(std::move(*lock), project, configuration, false, observer);
  NodeId node = k_root;
  session.perform(false, [&] {
    session.campaign().settle_unfinished(false);
    node = try_request(session.campaign(), request);
    return std::nullopt;
  });
  return node;
}

Profile profile_best(const Project& project, Observer& observer) {
  const Configuration configuration(project);
  if (fs::exists(project.database())) {
    const Store store(project.database());
    const std::vector<Node> kept = store.kept_nodes();
    if (const auto stored = kept.empty() ? std::nullopt : store.profile(kept.back().id);
        stored && is_current(*stored, configuration.spec)) {
      warn_of(summarise(project).drift.notices, observer);
      return *stored;
    }
  }
  Lock lock = require_lock(project, "profile");
  warn_of(check_sources(project, configuration.spec, false), observer);
  Session session(std::move(lock), project, configuration, false, observer);
  Profile profile;
  session.perform(false, [&] {
    profile = profile_of_best(session.campaign());
    return std::nullopt;
  });
  return profile;
}

}  // namespace arbor
