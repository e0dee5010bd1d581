#include "campaign/stability.h"

#include <sys/stat.h>

#include <algorithm>

#include "base/error.h"
#include "measure/calibrate.h"
#include "state/deadline.h"
#include "store/traits.h"

namespace arbor {
namespace {

// The version with just these keeps, if it builds, passes the check and gives the original's answer.
std::optional<Version> working_version(Campaign& bench, const std::vector<Keep>& keeps) {
  const Rig& rig = bench.rig();
  const auto version = bench.build_with(keeps);
  const auto works = [&] {
    PairedRunner runner(rig, bench.original(), *version, {});
    if (rig.lab.check(*version, rig.lab.draw_seed())) {
      if (const auto outage = rig.lab.check(bench.original(), rig.lab.draw_seed())) throw_baseline_failure(*outage);
      return false;
    }
    const auto halt = !rig.spec.serve && runner.affords_pair(true) ? runner.warm_up() : std::nullopt;
    return !halt || halt->side == Side::incumbent;
  };
  // One transient failure must not cost another keep.
  return version && (keeps.empty() || works() || works()) ? std::optional(*version) : std::nullopt;
}

// Later keeps that need the culprit go first, so that the branch never holds a version that does not work. Where no
// single one does, the latest goes.
void take_out_first_of(Campaign& bench, NodeId culprit, const std::string& why) {
  const std::vector<Keep> keeps = bench.tree().keeps();
  const std::vector<Keep> rest = keeps_after(keeps, {.keep = culprit, .restores = true});
  if (const auto version = working_version(bench, rest))
    return bench.withdraw({.keep = culprit, .restores = true}, *version, why);
  NodeId dependant = keeps.back().node;
  for (auto later = keeps.rbegin(); later != keeps.rend() && later->node > culprit; ++later) {
    if (!working_version(bench, keeps_after(rest, {.keep = later->node, .restores = true}))) continue;
    dependant = later->node;
    break;
  }
  const Withdrawal withdrawal{.keep = dependant, .restores = true};
  const auto version = bench.build_with(keeps_after(keeps, withdrawal));
  if (!version) {
    throw Error(
        Fault::baseline,
        "#{} has to go, as {}, but the version without it could not be built. Run again, with a larger budget if "
        "it has run out",
        culprit, why);
  }
  bench.withdraw(
      withdrawal, *version,
      dependant == culprit ? why : fmt::format("it does not work without #{}, which has to go, as {}", culprit, why));
}

Change without(Change change, const std::vector<Condition>& conditions) {
  for (const Condition& condition : conditions) {
    std::erase_if(change.knobs, [&](const auto& knob) { return condition.holds({knob}); });
    std::erase_if(change.settings, [&](const auto& setting) { return condition.holds(traits_of({}, {setting})); });
  }
  return change;
}

bool fails_alike(Campaign& bench, const Version& version, const FailedRun& halt) {
  const Rig& rig = bench.rig();
  if (halt.failure.reason == Reason::check_failed) return rig.lab.check(version, halt.seed).has_value();
  const bool compares = halt.failure.reason == Reason::wrong_output;
  if (!rig.meter.affords(compares ? 2 : 1, 0, true)) return false;
  rig.meter.count_run();
  const auto run = rig.lab.run(version, halt.seed, Side::candidate, false);
  if (!run || !compares) return !run;
  rig.meter.count_run();
  const auto expected = rig.lab.run(bench.original(), halt.seed, Side::incumbent, false);
  const OutputComparer outputs = output_comparer(rig.spec, rig.baseline);
  const bool compares_all = compares_all_output(rig.spec, !version.candidate.knobs.empty());
  return !expected ||
         (compares_all ? outputs.difference(*expected, *run) : outputs.difference_in_named_answers(*expected, *run));
}

}  // namespace

void take_out(Campaign& bench, NodeId culprit, const std::string& why) {
  const auto is_kept = [&] {
    return std::ranges::find(bench.tree().keeps(), culprit, &Keep::node) != bench.tree().keeps().end();
  };
  // A version that works is worth more than the time budget's last seconds.
  const Deadline none(bench.rig().meter, INFINITY);
  while (is_kept()) take_out_first_of(bench, culprit, why);
}

const Constraint* users_objection(const Candidate& candidate, const Tree& tree, const Spec& spec) {
  const auto found = std::ranges::find_if(tree.constraints(), [&](const Constraint& constraint) {
    return constraint.is_users && constraint.forbids(traits_of(candidate, spec));
  });
  return found == tree.constraints().end() ? nullptr : &*found;
}

void enforce_constraints(Campaign& bench) {
  const Tree& tree = bench.tree();
  while (const Constraint* broken = users_objection(tree.best().candidate, tree, bench.rig().spec)) {
    const auto culprit = std::find_if(tree.keeps().rbegin(), tree.keeps().rend(), [&](const Keep& keep) {
      return without(keep.change, broken->conditions) != keep.change;
    });
    if (culprit == tree.keeps().rend()) return;
    const std::string why = "the user said to " + broken->text();
    // What came with it stays if that works alone. The closing proof says what it is worth.
    const Withdrawal part{culprit->node, without(culprit->change, broken->conditions)};
    if (const auto rest =
            part.remainder.empty() ? std::nullopt : working_version(bench, keeps_after(tree.keeps(), part))) {
      bench.withdraw(part, *rest, why);
    } else {
      take_out(bench, culprit->node, why);
    }
  }
}

void stabilise(Campaign& bench, const FailedRun& halt) {
  const std::vector<Keep> keeps = bench.tree().keeps();
  if (halt.by_original || keeps.empty() || fails_alike(bench, bench.original(), halt)) return bench.tolerate(halt);
  // A failure that does not repeat may be the machine's. It counts against a keep only when it is not the first, and
  // the original has had none.
  if (!fails_alike(bench, bench.best(), halt)) {
    if (bench.is_original_flaky()) return bench.tolerate(halt);
    if (bench.excuse(halt)) return;
  }
  // The first keep with which that seed fails; where the failure does not repeat, the latest.
  auto culprit = keeps.begin();
  for (; culprit + 1 != keeps.end(); ++culprit) {
    const auto version = bench.build_with({keeps.begin(), culprit + 1});
    if (version && fails_alike(bench, *version, halt)) break;
  }
  take_out(bench, culprit->node, fmt::format("it is unstable: {} (ARBOR_SEED={})", halt.failure.detail, halt.seed));
}

Stability::Stability(Campaign& bench, CampaignState& state, const fs::path& folder)
    : m_bench(bench), m_state(state), m_drift(bench.rig().spec.objective), m_unseen(bench.tree().next_id()) {
  Strings folders = bench.rig().spec.sandbox.writable;
  folders.push_back(folder);
  std::set<dev_t> disks;
  for (const std::string& path : folders) {
    if (struct stat facts{}; stat(path.c_str(), &facts) == 0 && disks.insert(facts.st_dev).second)
      m_disks.emplace(path, path);
  }
}

std::optional<Stop> Stability::review(double steps_left) {
  const Tree& tree = m_bench.tree();
  if (m_unseen == tree.next_id()) return std::nullopt;
  for (; m_unseen < tree.next_id(); ++m_unseen) {
    const Node& node = tree.at(m_unseen);
    if (const auto alarm = m_drift.tell(node)) m_state.escalate(alarm->text);
    if (node.action.depth != Depth::screen && !node.is_side_branch())
      m_failed_checks = node.ended(Reason::check_failed) ? m_failed_checks + 1 : 0;
  }
  // They may be failing for what they all stand on.
  if (m_failed_checks >= 2) soak(false);
  for (auto& [path, watch] : m_disks) {
    std::error_code unknown;
    const auto alarm = watch.tell(static_cast<double>(fs::space(path, unknown).available), steps_left);
    if (alarm) m_state.escalate(alarm->text);
    if (alarm && alarm->must_stop) return Stop{"disk", alarm->text};
  }
  return std::nullopt;
}

void Stability::soak(bool runs_it) {
  constexpr int k_rounds = 12;
  if (m_bench.tree().keeps().empty() || !m_soaked.emplace(m_bench.tree().best().id, runs_it).second) return;
  m_state.set_activity("trying the best version's stability");
  const Rig& rig = m_bench.rig();
  const double until = rig.meter.now() + std::max(30.0, 6 * rig.baseline.check_seconds);
  const auto failed_check = [&](const Version& version) -> std::optional<FailedRun> {
    for (int round = 0;
         round < k_rounds && rig.meter.affords(0, 2 * rig.baseline.check_seconds) && rig.meter.now() < until; ++round) {
      const Seed seed = rig.lab.draw_seed();
      if (const auto failure = rig.lab.check(version, seed)) return FailedRun{Side::candidate, *failure, seed};
    }
    return std::nullopt;
  };
  std::optional<FailedRun> halt = failed_check(m_bench.best());
  if (halt) halt->by_original = failed_check(m_bench.original()).has_value();
  PairedRunner runner(rig, m_bench.original(), m_bench.best(), {});
  while (runs_it && !halt && runner.plain().size() < k_rounds && runner.affords_pair()) {
    halt = runner.add_plain();
    if (halt) halt->by_original = halt->side == Side::incumbent;
  }
  if (halt && halt->failure.reason != Reason::out_of_budget) stabilise(m_bench, *halt);
}

}  // namespace arbor
