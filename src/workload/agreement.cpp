#include "workload/agreement.h"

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
    m_places[place].loss += 1 - score.value_or(1);
    if (score) return;
    offset += token.text.size();
  }
}

double Agreement::tokens() const {
  double sum = 0;
  for (const Place& place : m_places) sum += place.reached;
  return sum;
}

double Agreement::loss() const {
  double sum = 0;
  for (const Place& place : m_places) sum += place.loss;
  return sum;
}

std::optional<std::string> Agreement::damage(double allowed) const {
  if (m_places.empty()) return std::nullopt;
  allowed = std::max(allowed, 1e-6);
  for (size_t i = 0; i < m_places.size(); ++i) {
    // The chance is shared out among the places, with most for the first ones.
    const double chance = k_chance_of_false_alarm / static_cast<double>((i + 1) * (i + 2));
    if (const auto& [reached, lost] = m_places[i]; exceeds(lost, reached, allowed, chance))
      return fmt::format("{:.0f} of {:.0f} answers go wrong at token {}", lost, reached, i + 1);
  }
  if (!exceeds(loss(), tokens(), allowed, k_chance_of_false_alarm)) return std::nullopt;
  return fmt::format("the answers' accuracy is {:.3f}, over {:.0f} tokens", accuracy(), tokens());
}

}  // namespace arbor
