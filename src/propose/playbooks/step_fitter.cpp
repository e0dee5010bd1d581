#include "propose/playbooks/step_fitter.h"

#include <fmt/core.h>
#include <re2/re2.h>

#include <algorithm>

namespace arbor {
namespace {

constexpr const char* k_model_flags = "-m|--model|--model-path";

// Whether a call with the options `given` would gain nothing from `flag`.
bool has_flag(const std::set<std::string>& given, const std::string& flag) {
  // A flag, and the options that bring it about.
  static const std::map<std::string, std::string> implied{{"-O3", "-Ofast|-O[4-9]"},
                                                          {"-flto=auto", R"(-flto(=\d+|=jobserver)?)"},
                                                          {"-fno-math-errno", "-Ofast|-ffast-math"},
                                                          {"-funroll-loops", "-funroll-all-loops"},
                                                          {"-Copt-level=3", "-O"}};
  // These only go with another flag.
  if (flag.starts_with("-Wno-") || flag.starts_with("-Q") || flag == "-ffp-contract=off") return true;
  if (flag == "-ffp-contract=fast") return !given.contains("-ffp-contract=off");
  return given.contains(flag) || (implied.contains(flag) && std::ranges::any_of(given, [&](const std::string& option) {
                                    return RE2::FullMatch(option, implied.at(flag));
                                  }));
}

}  // namespace

const StepFitter::Fit& StepFitter::fit(const Step& step) {
  const auto [known, is_new] = m_fits.try_emplace(step.category + "/" + step.setting.id);
  if (is_new) known->second = look_into(step);
  return known->second;
}

bool StepFitter::suits(const Step& step) const {
  const std::vector<Gpu>& gpus = m_target_facts.gpus;
  const std::string device = gpus.empty() ? "cpu" : gpus[0].device;
  const auto is_too_old = [&](const Gpu& gpu) { return gpu.device == "cuda" && gpu.capability < step.capability; };
  const auto is_users = [&](const auto& variable) { return m_spec.find_knob(variable.first) != nullptr; };
  const auto concurrency = static_cast<double>(m_spec.workload.concurrency);
  return (step.device.empty() || step.device == device || (step.device == "gpu" && !gpus.empty())) &&
         std::ssize(gpus) >= step.gpus && std::ranges::none_of(gpus, is_too_old) &&
         concurrency >= step.least_concurrency && concurrency <= step.most_concurrency &&
         (!step.needs_real_prompts || !m_spec.workload.dataset.empty()) &&
         (!step.needs_distinct_prompts || !m_target_facts.repeats_prompts) &&
         std::ranges::none_of(step.setting.env, is_users) &&
         // A training run is one of bench.
         (!m_spec.workload.stays_up || !build_runs_benchmark({{"", step.setting}})) &&
         (step.setting.args.empty() || m_target_facts.program_flags);
}

bool StepFitter::is_given(const Setting& setting) const {
  if (!setting.post_link.empty()) return false;
  if (!setting.args.empty() || (setting.flags.empty() && setting.env.empty() && setting.preload.empty())) return false;
  // Variables are set for all commands, or at the start of one.
  std::string variables = m_spec.workload.command + (setting.rebuild ? " " + m_spec.target.build : "");
  for (const auto& [name, value] : m_target_facts.environment) variables += fmt::format(" {}='{}'", name, value);
  const auto sets = [&](const std::string& name, const std::string& pattern) {
    return RE2::PartialMatch(variables, fmt::format(R"(\b{}=["']?{}(["'\s;:]|$))", name, pattern));
  };
  for (const auto& [toolchain, flags] : setting.flags) {
    const auto common = m_target_facts.common_flags.find(toolchain);
    const auto is_there = [&, variable = upper(toolchain) + "FLAGS"](const std::string& flag) {
      return (common != m_target_facts.common_flags.end() && has_flag(common->second, flag)) ||
             sets(variable, R"([^"']*)" + RE2::QuoteMeta(flag.substr(flag.starts_with("-C") ? 2 : 0)));
    };
    if (!std::ranges::all_of(flags, is_there)) return false;
  }
  const std::string file = setting.preload.substr(setting.preload.rfind('/') + 1);
  const std::string library = file.substr(0, file.find('.'));
  return (setting.preload.empty() || sets("LD_PRELOAD", R"(\S*)" + RE2::QuoteMeta(library) + R"([\w.]*)")) &&
         std::ranges::all_of(
             setting.env, [&](const auto& variable) { return sets(variable.first, RE2::QuoteMeta(variable.second)); });
}

std::string StepFitter::filled(std::string text) const {
  const std::map<std::string, int64_t> numbers{{"{cores}", m_target_facts.cores},
                                               {"{half_cores}", std::max(m_target_facts.cores / 2, 1)},
                                               {"{concurrency}", m_spec.workload.concurrency},
                                               {"{gpus}", std::ssize(m_target_facts.gpus)},
                                               {"{half_gpus}", std::ssize(m_target_facts.gpus) / 2}};
  for (const auto& [name, number] : numbers) text = replace_all(text, name, std::to_string(number));
  if (!m_target_facts.program_flags || !(contains(text, "{model}") || contains(text, "{program}"))) return text;
  const ProgramFlags& flags = m_target_facts.program_flags();
  return replace_all(replace_all(text, "{program}", flags.program()), "{model}",
                     flags.given(k_model_flags).value_or(""));
}

StepFitter::Fit StepFitter::with_flags(Setting setting) const {
  const ProgramFlags& flags = m_target_facts.program_flags();
  const auto is_tuned_by_user = [&](const std::string& word) {
    const std::string value = is_flag(word) ? flags.given(word).value_or("") : "";
    return std::ranges::any_of(
        m_spec.knobs, [&](const Knob& knob) { return RE2::PartialMatch(value, R"(\$\{?)" + knob.name + R"(\b)"); });
  };
  for (std::string& word : setting.args) word = filled(word);
  if (std::ranges::any_of(setting.args, is_tuned_by_user)) return {};
  if (contains(setting.prepare, "{model}") && !flags.given(k_model_flags)) return {};
  const auto merged = flags.merged(setting.args);
  if (!merged) {
    m_target_facts.note(fmt::format("\"{}\" is left out, as it would replace a part of your command", setting.title));
    return {};
  }
  setting.args = *merged;
  if (setting.env.empty() && flags.has_all(setting.args)) return {.is_given = true};
  const auto spelt = flags.spell(setting.args);
  if (!spelt) {
    m_target_facts.note(fmt::format("\"{}\" is left out, as this server's --help lacks a flag of: {}", setting.title,
                                    join(setting.args, " ")));
    return {};
  }
  setting.args = *spelt;
  setting.prepare = filled(setting.prepare);
  return {setting};
}

StepFitter::Fit StepFitter::look_into(const Step& step) const {
  if (!suits(step)) return {};
  Fit fit = step.setting.args.empty() ? Fit{step.setting} : with_flags(step.setting);
  if (!fit.setting) return fit;
  Setting& setting = *fit.setting;
  for (auto& [name, value] : setting.env) value = filled(value);
  std::erase_if(setting.flags, [&](const auto& flags) { return !m_target_facts.toolchains.contains(flags.first); });
  if (is_given(setting)) return {.is_given = true};
  if (!step.worth_it.empty() && !m_target_facts.probe(filled(step.worth_it))) return {};
  if (!setting.preload.empty()) setting.preload = m_target_facts.find_library(setting.preload);
  if (setting.preload.empty() != step.setting.preload.empty() ||
      (!step.probe.empty() && !m_target_facts.probe(filled(step.probe)))) {
    if (!step.remedy.empty())
      m_target_facts.note(fmt::format("\"{}\" cannot be tried here. To allow it, {}", setting.title, step.remedy));
    return {};
  }
  return fit;
}

}  // namespace arbor
