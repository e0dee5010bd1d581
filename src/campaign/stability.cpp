#include "campaign/stability.h"

#include <sys/stat.h>

#include <algorithm>

#include "base/error.h"
#include "tree/traits.h"

namespace arbor {
namespace {

// Where later changes need the culprit, the latest goes first.
void take_out(Workbench& bench, NodeId culprit, const std::string& why) {
  const std::vector<Keep> keeps = bench.tree().keeps();
  for (const NodeId keep : {culprit, keeps.back().node}) {
    const Withdrawal withdrawal{.keep = keep, .restores = true};
    if (const auto rest = bench.build_with(keeps_after(keeps, withdrawal)))
      return bench.withdraw(withdrawal, *rest, why);
  }
  throw Error(Fault::baseline,
              "#{} has to go, as {}, but the version without it could not be built. Run again, with a larger budget if "
              "it has run out",
              culprit, why);
}

Change without(Change change, const std::vector<Condition>& conditions) {
  for (const Condition& condition : conditions) {
    std::erase_if(change.knobs, [&](const auto& knob) { return condition.holds({knob}); });
    std::erase_if(change.settings, [&](const auto& setting) { return condition.holds(traits_of({}, {setting})); });
  }
  return change;
}

bool fails_alike(Workbench& bench, const Version& version, const Halt& halt) {
  const Rig& rig = bench.rig();
  if (halt.failure.reason == Reason::check_failed) return rig.lab.check(version, halt.seed).has_value();
  const bool compares = halt.failure.reason == Reason::wrong_output;
  if (!rig.meter.affords(compares ? 2 : 1, 0, true)) return false;
  rig.meter.count_run();
  const auto run = rig.lab.run(version, halt.seed, Side::candidate, false);
  if (!run || !compares) return !run;
  rig.meter.count_run();
  const auto expected = rig.lab.run(bench.original(), halt.seed, Side::incumbent, false);
  return !expected || OutputComparer(rig.spec).difference(expected->output, run->output);
}

}  // namespace

const Constraint* users_objection(const Candidate& candidate, const Tree& tree, const Spec& spec) {
  const auto found = std::ranges::find_if(tree.constraints(), [&](const Constraint& constraint) {
    return constraint.is_users && constraint.forbids(traits_of(candidate, spec));
  });
  return found == tree.constraints().end() ? nullptr : &*found;
}

void enforce_constraints(Workbench& bench) {
  const Tree& tree = bench.tree();
  while (const Constraint* broken = users_objection(tree.best().candidate, tree, bench.rig().spec)) {
    const auto culprit = std::find_if(tree.keeps().rbegin(), tree.keeps().rend(), [&](const Keep& keep) {
      return without(keep.change, broken->conditions) != keep.change;
    });
    if (culprit == tree.keeps().rend()) return;
    const std::string why = "the user said to " + broken->text();
    // What came with it stays if that works alone. The closing proof says what it is worth.
    const Withdrawal part{culprit->node, without(culprit->change, broken->conditions)};
    const auto rest =
        part.remainder.empty() ? tl::unexpected(Failure{}) : bench.build_with(keeps_after(tree.keeps(), part));
    if (rest && !bench.lab().check(*rest, bench.lab().draw_seed())) {
      bench.withdraw(part, *rest, why);
    } else {
      take_out(bench, culprit->node, why);
    }
  }
}

void stabilise(Workbench& bench, const Halt& halt) {
  const std::vector<Keep> keeps = bench.tree().keeps();
  // Where the original is known to fail now and then, only a failure that repeats counts against a keep.
  if (halt.by_original || keeps.empty() || fails_alike(bench, bench.original(), halt) ||
      (bench.is_original_flaky() && !fails_alike(bench, bench.best(), halt))) {
    return bench.tolerate(halt);
  }
  // The first keep with which that seed fails; where the failure does not repeat, the latest.
  auto culprit = keeps.begin();
  for (; culprit + 1 != keeps.end(); ++culprit) {
    const auto version = bench.build_with({keeps.begin(), culprit + 1});
    if (version && fails_alike(bench, *version, halt)) break;
  }
  take_out(bench, culprit->node, fmt::format("it is unstable: {} (ARBOR_SEED={})", halt.failure.detail, halt.seed));
}

Stability::Stability(Workbench& bench, Ledger& ledger, const fs::path& folder)
    : m_bench(bench), m_ledger(ledger), m_drift(bench.rig().spec.objective), m_unseen(bench.tree().next_id()) {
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
    if (const auto alarm = m_drift.tell(node)) m_ledger.escalate(alarm->text);
    if (node.action.depth != Depth::screen && !node.is_side_branch())
      m_failed_checks = node.ended(Reason::check_failed) ? m_failed_checks + 1 : 0;
  }
  // They may be failing for what they all stand on.
  if (m_failed_checks >= 2) soak(false);
  for (auto& [path, watch] : m_disks) {
    std::error_code unknown;
    const auto alarm = watch.tell(static_cast<double>(fs::space(path, unknown).available), steps_left);
    if (alarm) m_ledger.escalate(alarm->text);
    if (alarm && alarm->must_stop) return Stop{"disk", alarm->text};
  }
  return std::nullopt;
}

void Stability::soak(bool runs_it) {
  constexpr int k_rounds = 12;
  if (m_bench.tree().keeps().empty() || !m_soaked.emplace(m_bench.tree().best().id, runs_it).second) return;
  m_ledger.set_activity("trying the best version's stability");
  const Rig& rig = m_bench.rig();
  const double until = rig.meter.now() + std::max(30.0, 6 * rig.baseline.check_seconds);
  const auto failed_check = [&](const Version& version) -> std::optional<Halt> {
    for (int round = 0;
         round < k_rounds && rig.meter.affords(0, 2 * rig.baseline.check_seconds) && rig.meter.now() < until; ++round) {
      const Seed seed = rig.lab.draw_seed();
      if (const auto failure = rig.lab.check(version, seed)) return Halt{Side::candidate, *failure, seed};
    }
    return std::nullopt;
  };
  std::optional<Halt> halt = failed_check(m_bench.best());
  if (halt) halt->by_original = failed_check(m_bench.original()).has_value();
  Duel duel(rig, m_bench.original(), m_bench.best(), {});
  while (runs_it && !halt && duel.plain().size() < k_rounds && duel.affords_pair()) {
    halt = duel.add_plain();
    if (halt) halt->by_original = halt->side == Side::incumbent;
  }
  if (halt && halt->failure.reason != Reason::out_of_budget) stabilise(m_bench, *halt);
}

}  // namespace arbor
