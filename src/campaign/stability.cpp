#include "campaign/stability.h"

#include <sys/stat.h>

#include <algorithm>

#include "base/error.h"
#include "store/traits.h"

namespace arbor {
namespace {

Evaluation check_version(Campaign& campaign, const Candidate& version, int checks = 1, Seed seed = 0) {
  return campaign.executor().evaluator().evaluate(
      {.purpose = Purpose::check, .incumbent = version, .candidate = version, .checks = checks, .seed = seed});
}

// The version with just these keeps, if it builds, passes the check and gives the original's answer.
std::optional<Candidate> working_version(Campaign& campaign, const std::vector<Keep>& keeps) {
  const auto version = campaign.with_only(keeps);
  const auto works = [&] {
    const Evaluation tried =
        campaign.executor().evaluator().evaluate({.purpose = Purpose::sample,
                                                  .incumbent = campaign.original(),
                                                  .candidate = *version,
                                                  .pairs = campaign.spec().workload.built_in_check ? 0 : 1});
    if (tried.failed && tried.failed->step == FailedRun::Step::check) {
      if (const auto outage = check_version(campaign, campaign.original()).failed)
        throw_baseline_failure(outage->failure);
    }
    return !tried.failed || tried.is_void();
  };
  // One transient failure must not cost another keep.
  return version && (keeps.empty() || works() || works()) ? std::optional(*version) : std::nullopt;
}

// Later keeps that need the culprit go first, so that the branch never holds a version that does not work. Where no
// single one does, the latest goes.
void take_out_first_of(Campaign& campaign, NodeId culprit, const std::string& why) {
  const std::vector<Keep> keeps = campaign.tree().keeps();
  const std::vector<Keep> rest = keeps_after(keeps, {.keep = culprit, .restores = true});
  if (const auto version = working_version(campaign, rest))
    return campaign.withdraw({.keep = culprit, .restores = true}, *version, why);
  NodeId dependant = keeps.back().node;
  for (auto later = keeps.rbegin(); later != keeps.rend() && later->node > culprit; ++later) {
    if (!working_version(campaign, keeps_after(rest, {.keep = later->node, .restores = true}))) continue;
    dependant = later->node;
    break;
  }
  const Withdrawal withdrawal{.keep = dependant, .restores = true};
  const auto version = campaign.with_only(keeps_after(keeps, withdrawal));
  if (!version || !campaign.executor().evaluator().build(*version)) {
    throw Error(
        Fault::baseline,
        "#{} has to go, as {}, but the version without it could not be built. Run again, with a larger budget if "
        "it has run out",
        culprit, why);
  }
  campaign.withdraw(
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

bool fails_alike(Campaign& campaign, const Candidate& version, const FailedRun& failed) {
  const bool is_check = failed.step == FailedRun::Step::check;
  const Evaluation again = is_check ? check_version(campaign, version, 1, failed.seed)
                                    : campaign.executor().evaluator().evaluate({.purpose = Purpose::sample,
                                                                                .incumbent = campaign.original(),
                                                                                .candidate = version,
                                                                                .checks = 0,
                                                                                .pairs = 1,
                                                                                .seed = failed.seed});
  // A part of the keeps need not build by itself.
  const bool is_own_run =
      again.has_failed() && (again.failed->step != FailedRun::Step::build || failed.step == FailedRun::Step::build);
  return is_own_run && (!again.is_void() || is_check || version == campaign.original());
}

}  // namespace

void take_out(Campaign& campaign, NodeId culprit, const std::string& why) {
  const auto is_kept = [&] {
    return std::ranges::find(campaign.tree().keeps(), culprit, &Keep::node) != campaign.tree().keeps().end();
  };
  // A version that works is worth more than the time budget's last seconds.
  const Deadline none(campaign.state().budget(), INFINITY);
  while (is_kept()) take_out_first_of(campaign, culprit, why);
}

const Constraint* users_objection(const Candidate& candidate, const Tree& tree, const Spec& spec) {
  const auto found = std::ranges::find_if(tree.constraints(), [&](const Constraint& constraint) {
    return constraint.is_users && constraint.forbids(traits_of(candidate, spec));
  });
  return found == tree.constraints().end() ? nullptr : &*found;
}

void enforce_constraints(Campaign& campaign) {
  const Tree& tree = campaign.tree();
  while (const Constraint* broken = users_objection(tree.best().candidate, tree, campaign.spec())) {
    const auto culprit = std::find_if(tree.keeps().rbegin(), tree.keeps().rend(), [&](const Keep& keep) {
      return without(keep.change, broken->conditions) != keep.change;
    });
    if (culprit == tree.keeps().rend()) return;
    const std::string why = "the user said to " + broken->text();
    // What came with it stays if that works alone. The closing proof says what it is worth.
    const Withdrawal part{culprit->node, without(culprit->change, broken->conditions)};
    if (const auto rest =
            part.remainder.empty() ? std::nullopt : working_version(campaign, keeps_after(tree.keeps(), part))) {
      campaign.withdraw(part, *rest, why);
    } else {
      take_out(campaign, culprit->node, why);
    }
  }
}

void stabilise(Campaign& campaign, const FailedRun& failed) {
  const std::vector<Keep> keeps = campaign.tree().keeps();
  if (failed.by_original || keeps.empty() || fails_alike(campaign, campaign.original(), failed))
    return campaign.tolerate(failed);
  // A failure that does not repeat may be the machine's. It counts against a keep only when it is not the first, and
  // the original has had none.
  if (!fails_alike(campaign, campaign.best(), failed)) {
    if (campaign.is_original_flaky()) return campaign.tolerate(failed);
    if (campaign.excuse(failed)) return;
  }
  // The first keep with which that seed fails; where the failure does not repeat, the latest.
  auto culprit = keeps.begin();
  for (; culprit + 1 != keeps.end(); ++culprit) {
    const auto version = campaign.with_only({keeps.begin(), culprit + 1});
    if (version && fails_alike(campaign, *version, failed)) break;
  }
  take_out(campaign, culprit->node,
           fmt::format("it is unstable: {} (ARBOR_SEED={})", failed.failure.detail, failed.seed));
}

Stability::Stability(Campaign& campaign, const fs::path& folder)
    : m_campaign(campaign),
      m_state(campaign.state()),
      m_drift(campaign.spec().objective),
      m_unseen(campaign.tree().next_id()) {
  Strings folders = campaign.spec().sandbox.writable;
  folders.push_back(folder);
  std::set<dev_t> disks;
  for (const std::string& path : folders) {
    if (struct stat facts{}; stat(path.c_str(), &facts) == 0 && disks.insert(facts.st_dev).second)
      m_disks.emplace(path, path);
  }
}

std::optional<Stop> Stability::review(double steps_left) {
  const Tree& tree = m_campaign.tree();
  if (std::exchange(m_state.doubts_best, false)) soak(true);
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
  if (m_campaign.tree().keeps().empty() || !m_soaked.emplace(m_campaign.tree().best().id, runs_it).second) return;
  m_state.set_activity("trying the best version's stability");
  Evaluation soaked = m_campaign.executor().evaluator().evaluate({.purpose = Purpose::sample,
                                                                  .incumbent = m_campaign.original(),
                                                                  .candidate = m_campaign.best(),
                                                                  .checks = k_rounds,
                                                                  .pairs = runs_it ? k_rounds : 0});
  if (!soaked.has_failed()) return;
  if (soaked.failed->step == FailedRun::Step::check)
    soaked.failed->by_original = check_version(m_campaign, m_campaign.original(), k_rounds).has_failed();
  stabilise(m_campaign, *soaked.failed);
}

}  // namespace arbor
