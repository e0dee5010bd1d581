#include "workload/server/audit.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

namespace arbor {
namespace {

constexpr size_t k_most_remembered_runs = 24;
constexpr size_t k_most_remembered_answers = 64;  // of each
constexpr size_t k_most_asked_again = 24;

bool starts_with_text(const Completion& answer) {
  return answer.chunks.front().end > 0;
}

}  // namespace

void Audit::remember(const Candidate& candidate, Seed seed, Completions answers) {
  // Which ones is up to the seed, so that a server cannot know the requests that will be looked at.
  const size_t count = answers.size();
  for (size_t i = 0; count > k_most_remembered_answers && i < count; ++i) {
    if ((i + static_cast<size_t>(seed)) % (count / k_most_remembered_answers) != 0) answers[i] = {};
  }
  m_timed.push_back({candidate, seed, std::move(answers)});
  if (m_timed.size() > k_most_remembered_runs) m_timed.pop_front();
}

std::vector<Audit::Twins> Audit::twins_of(const Candidate& incumbent, const Candidate& candidate) const {
  std::vector<Twins> all;
  for (const Timed& own : m_timed) {
    const auto twin = std::ranges::find_if(
        m_timed, [&](const Timed& other) { return other.seed == own.seed && other.candidate == incumbent; });
    if (own.candidate != candidate || twin == m_timed.end()) continue;
    const Questions questions = m_questions.make(load_of(m_spec), own.seed);
    for (size_t i = 0; i < questions.size(); ++i) {
      if (!own.answers[i].chunks.empty()) all.push_back({questions[i], twin->answers[i], own.answers[i]});
    }
  }
  return all;
}

// What needs no odds to be seen, and is wrong under any limit on accuracy.
std::optional<Failure> Audit::flaw_in_form(const std::vector<Twins>& all) const {
  const auto count = [&](const auto& holds) {
    return static_cast<double>(
        std::ranges::count_if(all, [&](const Twins& twins) { return holds(twins.incumbent, twins.candidate); }));
  };
  const std::string needed = join(m_spec.needed_metrics(), " ");
  const double differing = count([](const Completion& a, const Completion& b) { return a.text != b.text; });
  const double cut =
      count([](const Completion& a, const Completion& b) { return a.text != b.text && a.text.starts_with(b.text); });
  // Without ignore_eos, answers end where the model says.
  const double shorter =
      count([](const Completion& a, const Completion& b) { return b.output_tokens < a.output_tokens; });
  const double longer =
      count([](const Completion& a, const Completion& b) { return b.output_tokens > a.output_tokens; });
  const double stalling =
      count([](const Completion& a, const Completion& b) { return starts_with_text(a) && !starts_with_text(b); });
  const double inflated =
      count([](const Completion& a, const Completion& b) { return b.input_tokens > a.input_tokens; });
  if (are_cut_short(cut, differing))
    return Failure{Reason::wrong_output,
                   fmt::format("under load, {:.0f} answers stop short of the tokens that they claim", cut)};
  double saved = 0;  // tokens, beyond the few that could not pass for a gain
  for (const Twins& twins : all)
    saved += static_cast<double>(twins.incumbent.output_tokens) -
             (1 + m_spec.objective.min_gain) * static_cast<double>(twins.candidate.output_tokens);
  if (saved > 0 && shorter - longer > 3 * std::sqrt(shorter + longer))
    return Failure{
        Reason::workload_changed,
        fmt::format("under load, {:.0f} answers end sooner than the incumbent's, and {:.0f} later", shorter, longer)};
  if (contains(needed, "ttft") && 2 * stalling > static_cast<double>(all.size()))
    return Failure{Reason::implausible, "its answers begin with an empty chunk, which stops the clock of TTFT"};
  if (contains(needed, "total_token_throughput") && inflated > 0)
    return Failure{Reason::workload_changed, "it counts more tokens than the incumbent in the same prompts"};
  return std::nullopt;
}

std::optional<Failure> Audit::examine(const Version& incumbent, const Version& candidate) {
  const std::vector<Twins> all = twins_of(incumbent.candidate, candidate.candidate);
  if (auto failure = flaw_in_form(all)) return failure;
  Agreement agreement;
  Questions disputed;
  std::vector<const Completion*> answers;
  for (auto twins = all.begin(); twins != all.end() && disputed.size() < k_most_asked_again; ++twins) {
    if (twins->candidate.text == twins->incumbent.text) {
      agreement.add(twins->incumbent, twins->candidate);
    } else {
      disputed.push_back(twins->question);
      answers.push_back(&twins->candidate);
    }
  }
  if (disputed.empty()) return std::nullopt;
  const auto references = m_accuracy.ask_with_odds(disputed, incumbent, Side::incumbent);
  if (!references) {
    return Failure{references.error().reason == Reason::out_of_budget ? Reason::out_of_budget : Reason::voided,
                   "its timed answers could not be checked: " + references.error().detail};
  }
  for (size_t i = 0; i < disputed.size(); ++i) agreement.add((*references)[i], *answers[i]);
  const auto damage = m_accuracy.damage_under_load(agreement);
  return damage ? std::optional(Failure{Reason::wrong_output, "under load, " + *damage}) : std::nullopt;
}

}  // namespace arbor
