#include "workload/server/agreement.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "base/text.h"

namespace arbor {
namespace {

constexpr double k_chance_of_false_alarm = 1e-3;

std::vector<Token> tokens_in(const Completion& completion) {
  std::vector<Token> tokens = completion.tokens;
  size_t start = 0;
  for (const auto& [end, moment] : tokens.empty() ? completion.chunks : std::vector<Completion::Chunk>()) {
    if (end > start) tokens.push_back({completion.text.substr(start, end - start)});
    start = end;
  }
  return tokens;
}

// The text of the chunk that starts at `offset`, if one does. It is usually one token.
std::string_view chunk_at(const Completion& answer, size_t offset) {
  const auto chunk = std::ranges::upper_bound(answer.chunks, offset, {}, &Completion::Chunk::end);
  if (chunk == answer.chunks.end() || (chunk == answer.chunks.begin() ? 0 : std::prev(chunk)->end) != offset) return {};
  return std::string_view(answer.text).substr(offset, chunk->end - offset);
}

// The score of what `rest` has in the place of `token`; nothing if it has that token. The answer is known only as text,
// so that the requests for it look like any others.
std::optional<double> departure(const Token& token, std::string_view rest, std::string_view chunk) {
  if (chunk == token.text) return std::nullopt;
  double best = 0;
  size_t longest = 0;
  for (const auto& [rival, odds] : token.rivals) {
    if (!chunk.empty() && rival == chunk) return odds;
    // Some servers list a token without its space.
    const std::string_view bare = trim(rival);
    const size_t length = rest.starts_with(rival)        ? 2 * rival.size() + 1
                          : trim(rest).starts_with(bare) ? bare.size()
                                                         : 0;
    if (length <= longest) continue;
    longest = length;
    best = odds;
  }
  return rest.starts_with(token.text) ? std::nullopt : std::optional(best);
}

// By Chernoff's bound, which holds for any scores from 0 to 1.
bool exceeds(double loss, double count, double allowed, double chance) {
  if (count == 0) return false;
  allowed = std::max(allowed, 1e-6);
  const double rate = std::min(loss / count, 1 - 1e-12);
  return rate > allowed &&
         count * (rate * std::log(rate / allowed) + (1 - rate) * std::log((1 - rate) / (1 - allowed))) >
             -std::log(chance);
}

}  // namespace

void Agreement::add(const Completion& reference, const Completion& answer) {
  std::vector<Token> tokens = tokens_in(reference);
  if (tokens.empty() && !answer.text.empty()) tokens.push_back({"\n[nothing]"});
  size_t offset = 0;
  for (size_t place = 0; place < tokens.size(); ++place) {
    if (place == m_places.size()) m_places.emplace_back();
    m_places[place].reached += 1;
    const Token& token = tokens[place];
    const auto score = token.text.empty()
                           ? std::nullopt
                           : departure(token, std::string_view(answer.text).substr(offset), chunk_at(answer, offset));
    offset += token.text.size();
    if (!score) continue;
    m_loss += 1 - *score;
    m_places[place].zeros += *score == 0 ? 1 : 0;
    m_departures += token.rivals.empty() ? 0 : 1;
    m_to_strangers += !token.rivals.empty() && *score == 0 ? 1 : 0;
    return;
  }
}

double Agreement::tokens() const {
  double sum = 0;
  for (const Place& place : m_places) sum += place.reached;
  return sum;
}

std::optional<std::string> Agreement::damage_at_a_place(double allowed_for_each) const {
  for (size_t i = 0; i < m_places.size(); ++i) {
    // The chance is shared out among the places, with most for the first ones.
    const double chance = k_chance_of_false_alarm / static_cast<double>((i + 1) * (i + 2));
    if (const auto& [reached, zeros] = m_places[i]; exceeds(zeros, reached, allowed_for_each, chance))
      return fmt::format("{:.0f} of {:.0f} answers go wrong at token {}", zeros, reached, i + 1);
  }
  return std::nullopt;
}

std::optional<std::string> Agreement::junk(double allowed) const {
  if (!exceeds(m_to_strangers, m_departures, allowed, k_chance_of_false_alarm)) return std::nullopt;
  return fmt::format("{:.0f} of {:.0f} answers that differ turn to a token that the incumbent finds unlikely",
                     m_to_strangers, m_departures);
}

std::optional<std::string> Agreement::damage_in_all(double allowed_for_each) const {
  if (!exceeds(loss(), tokens(), allowed_for_each, k_chance_of_false_alarm)) return std::nullopt;
  return fmt::format("the answers' accuracy is {:.3f}, over {:.0f} tokens", accuracy(), tokens());
}

// Drift can lead to an end-of-text token, which has no text.
bool are_cut_short(double cut, double differing) {
  return exceeds(cut, differing, 0.15, k_chance_of_false_alarm);
}

}  // namespace arbor
