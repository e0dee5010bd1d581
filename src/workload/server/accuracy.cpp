#include "workload/server/accuracy.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "store/codec.h"

namespace arbor {

// NOLINTBEGIN: the library's macros
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Token, text, rivals)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Completion::Chunk, end)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Completion, text, chunks, tokens)
// NOLINTEND

namespace {

constexpr double k_least_tokens = 500;
constexpr size_t k_most_prompts = 1000;
constexpr int64_t k_largest_batch = 64;

bool has_odds(const Completions& completions) {
  return std::ranges::any_of(completions, [](const Completion& completion) {
    return std::ranges::any_of(completion.tokens, [](const Token& token) { return !token.rivals.empty(); });
  });
}

}  // namespace

AccuracyGate::AccuracyGate(Commands& commands, ServerPool& pool)
    : m_commands(commands),
      m_baseline(commands.baseline()),
      m_pool(pool),
      m_length(std::clamp<int64_t>(load_of(commands.spec()).output_tokens, 16, 128)),
      m_file(commands.checkouts().named("reference-" + digest(request_body({}, "")) + ".cbor").folder) {
  try {
    if (fs::exists(m_file)) m_reference = nlohmann::json::from_cbor(read_file(m_file));
  } catch (const nlohmann::json::exception&) {
    m_reference.clear();  // the original can be asked again
  }
}

double AccuracyGate::allowed_loss() const {
  const double original = m_baseline.metrics.contains("accuracy") ? m_baseline.metrics.at("accuracy") : 1;
  double loss = 1;
  for (const Limit& limit : m_commands.spec().objective.limits) {
    if (limit.metric == "accuracy" && !limit.upper)
      loss = std::min(loss, 1 - limit.bound(original) / (limit.unit == "%" ? 100 : 1));
  }
  return std::max(loss, 0.0);
}

std::optional<std::string> AccuracyGate::damage_under_load(const Agreement& agreement) const {
  if (!serve_of(m_commands.spec()).accuracy.empty()) return agreement.junk(0.6);
  // Random words leave a model far less sure of the next than prose does, so the same drift costs more there.
  const double allowed = 5 * allowed_loss();
  std::optional<std::string> damage = is_strict() ? agreement.damage_at_a_place(allowed) : std::nullopt;
  if (!damage && is_strict()) damage = agreement.junk(0.15);
  return damage ? damage : agreement.damage_in_all(allowed);
}

Attempt<AccuracyGate::Result> AccuracyGate::measure(const Version& version, Side side, const Version& original) {
  const std::string key = encode(version.candidate);
  if (m_results.contains(key)) return m_results.at(key);
  if (version.candidate == original.candidate && m_baseline.metrics.contains("accuracy"))
    return Result{m_baseline.metrics.at("accuracy"), m_baseline.accuracy_seconds};
  Attempt<Result> result =
      serve_of(m_commands.spec()).accuracy.empty() ? compare(version, side, original) : run_command(version, side);
  if (result) m_results[key] = *result;
  return result;
}

Questions AccuracyGate::questions(size_t first, size_t last) const {
  Questions questions;
  for (size_t number = first; number < last; ++number) questions.push_back({natural_prompt(number), m_length});
  return questions;
}

Pace AccuracyGate::pace_for(const Questions& questions) const {
  const LoadSpec& load = load_of(m_commands.spec());
  double tokens = 0;
  for (const Question& question : questions) tokens += static_cast<double>(question.tokens);
  return m_pool.pace(load.concurrency, tokens / static_cast<double>(load.requests * load.output_tokens));
}

Attempt<Completions> AccuracyGate::ask_with_odds(Questions questions, const Version& version, Side side) {
  Attempt<Completions> answers;
  const auto failure = m_pool.use(version, side, [&](RunningServer& own) {
    const auto ask = [&](Questions asked, bool wants_odds, bool streams) {
      for (Question& question : asked) question = {question.prompt, question.tokens, 0, wants_odds, streams};
      return own.server->ask(asked, pace_for(asked));
    };
    // Some servers tell odds only outside a stream, and some refuse to be asked.
    const Questions trial{{natural_prompt(0), 2}};
    for (const bool streams : {true, false}) {
      if (!m_tells_odds && has_odds(ask(trial, true, streams).value_or(Completions()))) {
        m_tells_odds = true;
        m_streams_odds = streams;
      }
    }
    answers = ask(questions, m_tells_odds, m_streams_odds);
    return answers ? std::nullopt : std::optional(answers.error());
  });
  return failure ? tl::unexpected(*failure) : answers;
}

std::optional<Failure> AccuracyGate::extend_reference(size_t count, const Version& original, Side side) {
  if (count <= m_reference.size()) return std::nullopt;
  // Beyond what is needed now, as each time may cost a restart. Versions that drift need more prompts.
  const size_t wanted = std::max(count + count / 2, 2 * m_reference.size());
  const auto answers = ask_with_odds(questions(m_reference.size(), wanted), original, side);
  if (!answers && answers.error().reason != Reason::out_of_budget) throw_baseline_failure(answers.error());
  if (!answers) return answers.error();
  m_reference.insert(m_reference.end(), answers->begin(), answers->end());
  std::string bytes;
  nlohmann::json::to_cbor(m_reference, bytes);
  write_file(m_file, bytes);
  return std::nullopt;
}

Attempt<AccuracyGate::Result> AccuracyGate::compare(const Version& version, Side side, const Version& original) {
  // Whole batches at the load's concurrency, as some damage shows only when requests meet.
  const int64_t concurrency = load_of(m_commands.spec()).concurrency;
  const auto batch = static_cast<size_t>(std::min(concurrency, k_largest_batch));
  const auto length = static_cast<double>(m_length);
  const double hopeless = allowed_loss() * (k_least_tokens + 2 * static_cast<double>(batch) * length);
  Agreement agreement;
  double seconds = 0;
  for (size_t done = 0; agreement.tokens() < k_least_tokens && agreement.loss() <= hopeless && done < k_most_prompts;) {
    const auto batches =
        static_cast<size_t>(std::ceil((k_least_tokens - agreement.tokens()) / length / static_cast<double>(batch)));
    const Questions asked = questions(done, done + batches * batch);
    const Side original_side = version.candidate == original.candidate ? side : other_than(side);
    if (const auto failure = extend_reference(done + asked.size(), original, original_side))
      return tl::unexpected(*failure);
    const auto failure = m_pool.use(version, side, [&](RunningServer& own) -> std::optional<Failure> {
      const double start = m_commands.budget().now();
      const auto answers = own.server->ask(asked, pace_for(asked));
      if (!answers) return answers.error();
      for (const Completion& answer : *answers) agreement.add(m_reference[done++], answer);
      seconds += m_commands.budget().now() - start;
      return std::nullopt;
    });
    if (failure) return tl::unexpected(*failure);
  }
  return Result{agreement.accuracy(), seconds,
                is_strict() ? agreement.damage_at_a_place(allowed_loss()).value_or("") : ""};
}

Attempt<AccuracyGate::Result> AccuracyGate::run_command(const Version& version, Side side) {
  const ServeSpec& serve = serve_of(m_commands.spec());
  Result result;
  const auto failure = m_pool.use(version, side, [&](RunningServer& own) -> std::optional<Failure> {
    const Call call{"accuracy",        serve.accuracy,
                    version.candidate, m_commands.checkouts().named(version.build->checkout),
                    Access::throwaway, side};
    const Finished finished = own.server->run_beside(m_commands.job(call));
    if (auto failed = own.server->failure_beside(finished, call.name)) return failed;
    const auto reported = read_metrics(finished.out, {serve.accuracy_metric}, {});
    if (!reported)
      return Failure{Reason::bad_metric, "in what the accuracy command printed, " + reported.error().detail,
                     last_lines(finished.out)};
    result = {reported->metrics.at(serve.accuracy_metric), finished.wall};
    return std::nullopt;
  });
  return failure ? tl::unexpected(*failure) : Attempt<Result>(result);
}

}  // namespace arbor
