#include "agents/playbook_specialist.h"

#include <fmt/core.h>
#include <re2/re2.h>

#include <algorithm>

namespace arbor {

PlaybookSpecialist::PlaybookSpecialist(const Spec& spec, const Baseline& baseline,
                                       const std::vector<Playbook>& playbooks, Surroundings surroundings)
    : m_spec(spec), m_baseline(baseline), m_surroundings(std::move(surroundings)) {
  const auto& chosen = spec.search.playbooks;
  for (const Playbook& playbook : playbooks) {
    if (chosen && std::ranges::find(*chosen, playbook.name) == chosen->end()) continue;
    m_steps.insert(m_steps.end(), playbook.steps.begin(), playbook.steps.end());
  }
}

bool PlaybookSpecialist::fits(const Step& step, const Profile& profile) const {
  const auto is_used = [&](const std::string& toolchain) { return m_surroundings.toolchains.contains(toolchain); };
  const RE2 pattern(step.library);
  const auto is_wanted = [&](const std::string& library) { return RE2::PartialMatch(library, pattern); };
  const auto is_users = [&](const auto& variable) { return m_spec.find_knob(variable.first) != nullptr; };
  // A profile from the user's own command does not list libraries, and then rules nothing out.
  return (step.toolchains.empty() || std::ranges::any_of(step.toolchains, is_used)) &&
         (profile.libraries.empty() || std::ranges::any_of(profile.libraries, is_wanted)) &&
         m_baseline.metrics.at("peak_memory") >= step.memory && std::ranges::none_of(step.setting.env, is_users);
}

double PlaybookSpecialist::expected_gain(const Step& step, const Profile& profile) const {
  // A short run that reports a number of its own is mostly start-up, which says nothing about that number.
  const bool is_telling = profile.samples >= 20 && (m_spec.objective.metric == "time" || m_baseline.cpu_seconds >= 0.3);
  double share = 0;
  for (const auto& [group, part] : step.reaches) {
    if (is_telling && profile.groups.contains(group))
      share += part * profile.groups.at(group) * (1 - profile.idle.value_or(0));
    if (group == "idle") share += part * profile.idle.value_or(0);
  }
  // A GPU's work is not the CPU's waiting.
  const bool waits = profile.launches == 0 && m_spec.objective.metric == "time" &&
                     m_baseline.cpu_seconds < m_baseline.metrics.at("time");
  if (waits) share *= m_baseline.cpu_seconds / m_baseline.metrics.at("time");
  if (!is_telling && !step.toolchains.empty()) share = 0.5;
  const double gain =
      std::min(share, 1.0) *
      (1 - 1 / (m_surroundings.is_unoptimised ? std::max(step.speedup, step.speedup_from_o0) : step.speedup));
  // What the user asked for by name is tried whatever the profile says.
  const double worthwhile = std::max(m_spec.objective.min_gain / 2, 0.001);
  if (m_spec.search.playbooks) return std::max(gain, worthwhile);
  return gain >= worthwhile ? gain : 0;
}

std::optional<Setting> PlaybookSpecialist::resolve(const Step& step) {
  const auto [known, is_new] = m_resolved.try_emplace(step.category + "/" + step.setting.id);
  if (!is_new) return known->second;
  Setting setting = step.setting;
  if (!setting.preload.empty()) setting.preload = m_surroundings.find_library(setting.preload);
  if (setting.preload.empty() != step.setting.preload.empty() ||
      (!step.probe.empty() && !m_surroundings.probe(step.probe))) {
    if (!step.remedy.empty())
      m_surroundings.note(fmt::format("\"{}\" cannot be tried here. To allow it, {}", setting.title, step.remedy));
    return std::nullopt;
  }
  for (auto& [name, value] : setting.env) {
    value = replace_all(value, "{cores}", std::to_string(m_surroundings.cores));
    value = replace_all(value, "{half_cores}", std::to_string(std::max(m_surroundings.cores / 2, 1)));
  }
  std::erase_if(setting.flags, [&](const auto& flags) { return !m_surroundings.toolchains.contains(flags.first); });
  return known->second = setting;
}

std::vector<Offer> PlaybookSpecialist::offers(const Profile& profile) {
  std::vector<Offer> offers;
  for (const Step& step : m_steps) {
    const double gain = fits(step, profile) ? expected_gain(step, profile) : 0;
    const auto setting = gain > 0 ? resolve(step) : std::nullopt;
    if (!setting) continue;
    offers.push_back({{.title = setting->title,
                       .category = step.category,
                       .origin = Origin::playbook,
                       .change = {.settings = {{step.group, *setting}}}},
                      gain});
  }
  return offers;
}

}  // namespace arbor
