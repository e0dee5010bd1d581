#include "propose/playbooks/playbook_specialist.h"

#include <fmt/core.h>
#include <re2/re2.h>

#include <algorithm>

#include "profile/kernels.h"

namespace arbor {
namespace {

bool is_wanted(const Playbook& playbook, const Spec& spec) {
  const auto& chosen = spec.search.playbooks;
  if (chosen && is_among(playbook.name, *chosen)) return true;
  if (playbook.engine) return spec.workload.engine == playbook.name && (!chosen || !chosen->empty());
  return !chosen;
}

// Where no GPU was traced, the names of a server's functions say something, but far from all.
double likely_share(const std::string& group, const Profile& profile) {
  constexpr double k_least = 0.15;
  double share = 0;
  for (const Bottleneck& bottleneck : profile.bottlenecks)
    share += kernel_group(bottleneck.name) == group ? bottleneck.share : 0;
  return std::max(group == "other" ? 0 : share, k_least);
}

}  // namespace

PlaybookSpecialist::PlaybookSpecialist(const Spec& spec, const Baseline& baseline,
                                       const std::vector<Playbook>& playbooks, TargetFacts target_facts)
    : m_spec(spec), m_baseline(baseline), m_fitter(spec, std::move(target_facts)) {
  for (const Playbook& playbook : playbooks) {
    if (is_wanted(playbook, spec)) m_steps.insert(m_steps.end(), playbook.steps.begin(), playbook.steps.end());
  }
}

const Step* PlaybookSpecialist::find(const std::string& id) const {
  const auto step = std::ranges::find_if(m_steps, [&](const Step& one) { return one.setting.id == id; });
  return step == m_steps.end() ? nullptr : &*step;
}

bool PlaybookSpecialist::fits(const Step& step, const Profile& profile) const {
  const auto is_used = [&](const std::string& toolchain) {
    return m_fitter.target_facts().toolchains.contains(toolchain);
  };
  const RE2 pattern(step.library);
  const auto matches = [&](const std::string& library) { return RE2::PartialMatch(library, pattern); };
  // A profile from the user's own command does not list libraries, and then rules nothing out.
  return !step.is_only_a_remedy && (step.toolchains.empty() || std::ranges::any_of(step.toolchains, is_used)) &&
         (profile.libraries.empty() || std::ranges::any_of(profile.libraries, matches)) &&
         m_baseline.metrics.at("peak_memory") >= step.memory;
}

double PlaybookSpecialist::share_reached(const Step& step, const Profile& profile) const {
  // A short run that reports a number of its own is mostly start-up, which says nothing about that number.
  const bool is_telling = profile.samples >= 20 &&
                          (m_spec.objective.metric == "time" || m_baseline.cpu_seconds >= 0.3 || profile.launches > 0);
  if (!is_telling && !step.toolchains.empty()) return 0.5;
  // What was sampled of a server in a container, or on a GPU, is not where its time goes.
  const bool shows_host =
      profile.launches == 0 && (m_spec.workload.runs_outside || !m_fitter.target_facts().gpus.empty());
  double share = 0;
  for (const auto& [group, part] : step.reaches) {
    if (group == "all") {
      share += part;
    } else if (profile.launches == 0 &&
               is_among(group, {"gemm", "attention", "moe", "communication", "other", "idle"})) {
      share += part * likely_share(group, profile);
    } else if (group == "idle") {
      share += part * profile.idle.value_or(0);
    } else if (is_telling && !shows_host && profile.groups.contains(group)) {
      share += part * profile.groups.at(group) * (1 - profile.idle.value_or(0));
    }
  }
  // A GPU's work is not the CPU's waiting.
  const bool waits = profile.launches == 0 && m_spec.objective.metric == "time" && !shows_host &&
                     m_baseline.cpu_seconds < m_baseline.metrics.at("time");
  return std::min(waits ? share * m_baseline.cpu_seconds / m_baseline.metrics.at("time") : share, 1.0);
}

double PlaybookSpecialist::expected_gain(const Step& step, const Profile& profile) const {
  const double speedup =
      m_fitter.target_facts().is_unoptimised ? std::max(step.speedup, step.speedup_from_o0) : step.speedup;
  const double gain = share_reached(step, profile) * (1 - 1 / speedup);
  // Beside a model, a step delays patches that promise far more.
  const double worthwhile = std::max(m_spec.objective.min_gain * (m_spec.team.writes_code() ? 1.5 : 0.5), 0.001);
  // What the user asked for by name is tried whatever the profile says.
  if (m_spec.search.playbooks) return std::max(gain, worthwhile);
  return gain >= worthwhile ? gain : 0;
}

bool PlaybookSpecialist::is_in_force(const std::string& id, const Settings& settings) {
  const Step* step = find(id);
  if (step == nullptr) return false;
  const auto chosen = settings.find(step->group);
  return chosen == settings.end() ? m_fitter.fit(*step).is_given : chosen->second.id == id;
}

// False if it, or a step that it needs, cannot be had.
bool PlaybookSpecialist::add(const Step& step, const Settings& present, Settings& added) {
  const auto& setting = m_fitter.fit(step).setting;
  if (!setting) return false;
  if (!added.emplace(step.group, *setting).second) return added.at(step.group) == *setting;
  return std::ranges::all_of(
      step.needs, [&](const std::string& id) { return is_in_force(id, present) || add(*find(id), present, added); });
}

bool PlaybookSpecialist::go_together(Settings present, const Settings& added) {
  for (const auto& [group, setting] : added) present[group] = setting;
  const auto holds = [&](const std::string& id) { return is_in_force(id, present); };
  const auto is_added = [&](const std::string& id) {
    return std::ranges::any_of(added, [&](const auto& setting) { return setting.second.id == id; });
  };
  return std::ranges::all_of(m_steps, [&](const Step& step) {
    // A clash within the user's own command is not for the playbook to judge.
    const bool is_ours = present.contains(step.group) && present.at(step.group).id == step.setting.id;
    if (!is_ours) return std::ranges::none_of(step.excludes, is_added) || !holds(step.setting.id);
    return std::ranges::all_of(step.needs, holds) && std::ranges::none_of(step.excludes, holds);
  });
}

std::vector<Proposal> PlaybookSpecialist::proposals(const Profile& profile, const Settings& present) {
  std::vector<Proposal> proposals;
  for (const Step& step : m_steps) {
    const double gain = fits(step, profile) ? expected_gain(step, profile) : 0;
    Settings added;
    if (gain <= 0 || !add(step, present, added) || !go_together(present, added)) continue;
    Action action{.title = step.setting.title,
                  .category = step.category,
                  .origin = Origin::playbook,
                  .change = {.settings = added}};
    for (const auto& [group, setting] : added) action.title += group == step.group ? "" : " + " + setting.title;
    proposals.push_back({action, gain});
  }
  return proposals;
}

bool PlaybookSpecialist::is_like_any(const Change& change, const std::set<std::string>& losers) const {
  if (m_spec.search.playbooks || !m_spec.team.writes_code() || change.settings.size() != 1) return false;
  const auto& [group, setting] = *change.settings.begin();
  return !setting.preload.empty() && std::ranges::any_of(losers, [&, &own = group](const std::string& id) {
    const Step* loser = find(id);
    return loser != nullptr && loser->group == own && !loser->setting.preload.empty();
  });
}

std::vector<Proposal> PlaybookSpecialist::cures(const Node& crashed) {
  const CrashSignature* known = m_spec.workload.engine_facts.recognise(crashed.verdict->log);
  if (known == nullptr || !crashed.ended(Outcome::crashed) || !crashed.score ||
      (crashed.action.depth != Depth::gate && crashed.action.origin != Origin::playbook))
    return {};
  std::vector<Proposal> proposals;
  const Settings& present = crashed.candidate.settings;
  for (const std::string& id : known->cures) {
    const Step* step = find(id);
    Settings added;
    if (step == nullptr || is_in_force(id, present) || !add(*step, present, added) || !go_together(present, added))
      continue;
    Proposal& proposal = proposals.emplace_back(Proposal{crashed.action, crashed.score->gain / 2});
    proposal.action.title += " + " + step->setting.title;
    proposal.action.depth = Depth::gate;
    proposal.action.sources = {crashed.id};
    proposal.action.change.add({.settings = added});
  }
  return proposals;
}

}  // namespace arbor
