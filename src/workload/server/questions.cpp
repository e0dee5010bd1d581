#include "workload/server/questions.h"

#include <algorithm>
#include <mutex>
#include <nlohmann/json.hpp>
#include <random>

#include "base/error.h"
#include "base/files.h"
#include "base/resources.h"
#include "base/units.h"

namespace arbor {
namespace {

constexpr size_t k_largest_dataset = 256'000'000;
constexpr int64_t k_words_in_a_mark = 4;

// Each is one token in the usual vocabularies.
std::string random_words(int64_t count, std::mt19937_64& random) {
  static const auto words = split(resources().at("prompts/serving/words.txt"), " \n");
  std::string text;
  for (int64_t i = 0; i < count; ++i) text.append(i == 0 ? "" : " ").append(words[random() % words.size()]);
  return text;
}

tl::expected<Question, std::string> read_question(std::string_view line) {
  using nlohmann::json;
  const json entry = json::parse(line, nullptr, false);
  if (entry.is_discarded()) return tl::unexpected<std::string>("is not JSON");
  Question question{entry.is_string() ? entry.get<std::string>() : ""};
  for (const char* key : {"input", "text", "prompt"}) {
    if (entry.contains(key) && entry[key].is_string()) question.prompt = entry[key];
  }
  if (question.prompt.empty()) return tl::unexpected<std::string>("has no prompt");
  for (const char* key : {"max_tokens", "output_tokens"}) {
    if (!entry.contains(key) || entry[key].is_null()) continue;
    const json& given = entry[key];
    const Quantity typed = given.is_number()   ? Quantity{given.get<double>()}
                           : given.is_string() ? parse_quantity(given.get<std::string>()).value_or(Quantity{})
                                               : Quantity{};
    const double count = typed.unit.empty() ? typed.value : 0;
    if (!(count >= 1 && count <= 1e7)) return tl::unexpected(fmt::format("has {} that is not from 1 to 10000000", key));
    question.tokens = static_cast<int64_t>(count);
  }
  return question;
}

Questions read_questions(std::string_view text, const std::string& path) {
  constexpr std::string_view k_remedy = R"(Give each request a line such as {"prompt": "...", "output_tokens": 64})";
  Questions questions;
  int number = 0;
  for (const std::string_view line : lines_of(text)) {
    ++number;
    if (trim(line).empty()) continue;
    auto question = read_question(trim(line));
    if (!question) throw Error(Fault::usage, "{}:{}: this line {}. {}", path, number, question.error(), k_remedy);
    questions.push_back(std::move(*question));
  }
  if (questions.empty()) throw Error(Fault::usage, "{} is empty. {}", path, k_remedy);
  return questions;
}

// A campaign's terms, its workload and its export each ask for it, and a large one takes seconds to parse.
std::shared_ptr<const Questions> read_dataset(const std::string& path) {
  static std::mutex mutex;
  static std::string latest_digest;
  static std::shared_ptr<const Questions> latest;
  const std::string bytes = read_user_file(path, k_largest_dataset);
  const std::lock_guard lock(mutex);
  if (std::string own = digest(bytes); own != latest_digest) {
    latest = std::make_shared<Questions>(read_questions(decode_text(bytes), path));
    latest_digest = std::move(own);
  }
  return latest;
}

}  // namespace

QuestionMaker::QuestionMaker(const LoadSpec& load)
    : m_dataset(load.dataset.empty() ? std::make_shared<const Questions>() : read_dataset(load.dataset)) {}

Questions QuestionMaker::make(const LoadSpec& load, Seed seed) const {
  std::mt19937_64 random(static_cast<uint64_t>(seed));
  const auto count = static_cast<size_t>(load.requests);
  Questions questions;
  while (questions.size() < count) {
    if (m_dataset->empty()) questions.push_back({random_words(load.input_tokens, random)});
    // One mark for a whole pass: prompts share their prefixes with each other, as in life, and with no other run's.
    const std::string mark = m_dataset->empty() ? "" : random_words(k_words_in_a_mark, random) + "\n";
    Questions pass;
    std::ranges::sample(*m_dataset, std::back_inserter(pass), static_cast<std::ptrdiff_t>(count - questions.size()),
                        random);
    std::ranges::shuffle(pass, random);
    for (const Question& question : pass) questions.push_back({mark + question.prompt, question.tokens});
  }
  double moment = 0;
  for (Question& question : questions) {
    if (question.tokens == 0) question.tokens = load.output_tokens;
    question.due = moment += load.rate > 0 ? std::exponential_distribution<>()(random) : 0;
  }
  // As in vLLM, the arrivals are stretched to take just their nominal time, which removes much noise.
  for (Question& question : questions)
    question.due *= load.rate > 0 ? static_cast<double>(count) / load.rate / moment : 0;
  return questions;
}

std::string QuestionMaker::fingerprint() const {
  std::string all;
  for (const Question& question : *m_dataset) all += digest(question.prompt) + std::to_string(question.tokens);
  return digest(all);
}

std::string natural_prompt(size_t number) {
  static const auto openings = split(resources().at("prompts/serving/accuracy.txt"), "\n");
  const size_t round = number / openings.size();
  const std::string opening(openings[number % openings.size()]);
  return round == 0 ? opening : fmt::format("Part {}. {}", round + 1, opening);
}

}  // namespace arbor
