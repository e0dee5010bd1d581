#include "campaign/session.h"

#include <algorithm>

#include "base/error.h"
#include "base/secrets.h"
#include "campaign/opening.h"
#include "campaign/stability.h"
#include "campaign/steering.h"
#include "propose/agent/balance.h"
#include "source/sources.h"

namespace arbor {

void refuse_secrets(const Strings& patches) {
  if (std::ranges::any_of(patches, holds_secret))
    throw Error(Fault::usage, "the patch holds one of the keys in your environment. Take it out");
}

Session::Session(Lock lock, const Project& project, const Configuration& configuration, bool fresh, Observer& observer)
    : m_lock(std::move(lock)),
      m_project(project),
      m_configuration(configuration),
      m_state(open_campaign(project, configuration.spec, fresh, observer), configuration.spec.budget, m_clock,
              observer),
      m_bench(project, configuration.spec, m_state),
      m_memory(project, configuration.spec, m_state) {
  remove_tree(project.state_folder() / "indexes");
  m_state.store().save(Outlook{});
  // These were meant for a search that has since ended.
  for (const auto& [ticket, request] : m_state.store().inbox().requests()) {
    using enum Order::Kind;
    if (request.order && (request.order->kind == pause || request.order->kind == stop))
      m_state.store().inbox().cancel(ticket);
  }
}

void Session::perform(bool budgeted, const std::function<std::optional<Stop>()>& work) {
  Header& header = m_state.header();
  const Stop earlier = m_state.tree().nodes().empty()
                           ? Stop{"not_run", "what was asked for is done, and `arbor run` has not searched yet"}
                           : Stop{header.stop_code, header.stop};
  const auto set_stop = [&](const Stop& stop) {
    header.stop_code = stop.code;
    header.stop = stop.text;
    m_state.save();
  };
  std::string last_good_config = std::exchange(header.config, m_configuration.text);
  set_stop({});  // which is how a kill leaves it
  m_state.set_budgeted(budgeted);
  try {
    m_bench.prepare();
    last_good_config = header.config;
    enforce_constraints(m_bench);
    m_memory.enrol(m_bench.original().build->compilation.toolchains);
    set_stop(work().value_or(earlier));
    m_memory.catch_up(true);
  } catch (const Error& error) {
    try {
      // It may be the only copy, where it came from the command line.
      if (!m_state.tree().nodes().empty()) header.config = last_good_config;
      if (error.fault() == Fault::interrupted) set_stop({"interrupted", "it was interrupted"});
      if (error.fault() == Fault::usage && !m_state.tree().nodes().empty()) set_stop(earlier);
      if (header.stop_code.empty()) set_stop({"error", excerpt(split(error.what(), "\n").at(0), 300)});
      m_memory.catch_up(true);
    } catch (const Error&) {  // on a full disk, the first error is the one to report
    }
    throw;
  }
}

std::string Session::patch_from(const fs::path& folder) const try {
  // The folder is a copy of the original or of the best version: whichever it is closer to.
  const Repository& repository = m_project.repository();
  const auto patch_on = [&](const Version& version, Strings& left_out) {
    return repository.diff(version.candidate.tree,
                           repository.snapshot(folder, version.candidate.tree, m_configuration.spec, {}, &left_out));
  };
  Strings beside_original;
  Strings beside_best;
  const std::string on_original = patch_on(m_bench.original(), beside_original);
  const std::string on_best = patch_on(m_bench.best(), beside_best);
  const bool is_of_best = on_best.size() <= on_original.size();
  if (const Strings& left_out = is_of_best ? beside_best : beside_original; !left_out.empty())
    m_state.observer().on_note(
        fmt::format("These untracked files are no part of the change until you `git add` them: {}",
                    excerpt(join(left_out, ", "), 500)));
  return is_of_best ? on_best : on_original;
} catch (const Error& error) {
  if (error.fault() == Fault::interrupted) throw;
  throw Error(Fault::usage, "cannot take the changes in {}: {}. Name a readable copy of the repository",
              folder.string(), error.what());
}

NodeId Session::serve(const Request& request) {
  const Spec& spec = m_configuration.spec;
  Action action{
      request.title, "application", Origin::user, Depth::gate, {request.patches, checked_knobs(request.knobs, spec)}};
  action.target = request.target;
  if (!request.folder.empty()) {
    action.change.patches.push_back(patch_from(request.folder));
    if (action.change.patches.back().empty())
      throw Error(Fault::usage, "{} holds no change to the sources. Edit something there", request.folder);
  }
  refuse_secrets(action.change.patches);
  if (action.change.patches.empty()) {
    const std::string& layer = spec.find_knob(action.change.knobs.begin()->first)->layer;
    action.category = layer.empty() ? "knobs" : layer;
  } else if (const auto lack = m_bench.lack_of_guard(ChangeKind::source)) {
    throw Error(Fault::usage, "{}", *lack);
  }
  const auto candidate = changed(m_bench.best().candidate, action.change, m_project.repository(), spec);
  if (!candidate) {
    throw Error(Fault::usage,
                "{}. It must be a unified diff against the best version so far, which is on the branch {}",
                candidate.error().detail, m_project.branch());
  }
  if (const Constraint* broken = users_objection(*candidate, m_state.tree(), spec))
    throw Error(Fault::usage, "you said to {}. Lift that first, with `arbor constrain --lift`", broken->text());
  return m_bench.attempt(action, std::nullopt);
}

void Session::serve_inbox(bool only_orders) {
  const Store& store = m_state.store();
  for (const auto& [ticket, request] : store.inbox().requests()) {
    if (request.order ? request.order->kind == Order::Kind::stop : only_orders || m_state.is_told_to_stop()) continue;
    if (!store.inbox().requests().contains(ticket)) continue;  // it was taken back meanwhile
    m_state.set_budgeted(false);
    if (request.finding) store.save(with_recorded_evidence(*request.finding, m_state.tree()));
    if (request.order) obey(*request.order, *this);
    if (request.finding || request.order) {
      store.inbox().cancel(ticket);
    } else {
      store.inbox().answer(ticket, reply_to(request));
    }
    m_state.set_budgeted(true);
  }
}

Reply Session::reply_to(const Request& request) try { return {serve(request)}; } catch (const Error& error) {
  if (error.fault() != Fault::usage) throw;
  return {.error = error.what()};
}

}  // namespace arbor
