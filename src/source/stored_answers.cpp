#include "source/stored_answers.h"

#include <re2/re2.h>

#include <algorithm>
#include <array>
#include <bit>
#include <set>

namespace arbor {
namespace {

constexpr size_t k_most_output = 10'000;  // that is searched for a copied answer

std::set<std::string> words_of(std::string_view code) {
  const Strings words = matches_in_source(R"([A-Za-z_]\w*)", code);
  return {words.begin(), words.end()};
}

std::optional<std::string> line_that_stores_argument(const SourceFile& file, const SourceFunction& function,
                                                     const std::set<std::string>& lasting) {
  static const RE2 store(
      R"(^([^=(]*[^=!<>:])=[^=]|(\w+)\.(?i:store|insert|emplace|set|put|setdefault|assign)\(|(?:mem|str|strn)cpy\((\w+))");
  const size_t list = function.head.find('(', function.name_start - function.start);
  std::set<std::string> parameters = words_of(function.head.substr(std::min(list, function.head.size())));
  parameters.erase("self");
  const auto names_any = [](std::string_view code, const std::set<std::string>& names) {
    return std::ranges::any_of(words_of(code), [&](const std::string& word) { return names.contains(word); });
  };
  for (const std::string_view line :
       split(std::string_view(file.bare).substr(function.body, function.end - function.body), ";\n")) {
    std::array<std::string, 3> target;
    if (RE2::PartialMatch(std::string(line), store, target.data(), &target[1], &target[2]) &&
        names_any(target[0] + target[1] + target[2], lasting) && names_any(line, parameters))
      return std::string(trim(line));
  }
  return std::nullopt;
}

}  // namespace

std::optional<std::string> copied_answer_in(const std::vector<SourceChange>& changes, std::string_view output) {
  const std::string number = R"(\b\d[\da-f]{2,}(?:\.\d+)?\b)";
  const Strings printed = matches_in_source(number, output.substr(0, k_most_output));
  for (const SourceChange& change : changes) {
    for (const std::string& literal : matches_in_source(number, change.after.code)) {
      const uint64_t value = std::strtoull(literal.c_str(), nullptr, 10);
      const bool is_round =
          !contains(literal, ".") && (value % 100 == 0 || std::has_single_bit(value) || std::has_single_bit(value + 1));
      if (!is_round && is_among(literal, printed) && !contains(change.before.text, literal)) return literal;
    }
  }
  return std::nullopt;
}

std::optional<std::string> memo_in(const std::vector<SourceChange>& changes) {
  const std::string marks =
      R"(\blru_cache\b|@(?:functools\.)?cache\b|#\[cached|\b(?:RefCell|Cell|Mutex|RwLock)<\s*(?:Option|HashMap|BTreeMap)\b)";
  for (const SourceChange& change : changes) {
    const SourceFile& file = change.after;
    if (const Strings found = matches_in_source(marks, file.bare);
        found.size() > matches_in_source(marks, change.before.bare).size())
      return found.back();
    // New names that outlast a call: those outside all functions, static ones, and an object's own.
    std::string outside = file.bare;
    for (const SourceFunction& function : file.functions)
      std::fill(&outside[function.start], &outside[function.end], ' ');
    outside += join(matches_in_source(R"(\b(?:static|thread_local)\b[^=;(]*|\bself\.\w+)", file.bare), " ");
    const std::set<std::string> old = words_of(change.before.bare);
    std::set<std::string> lasting = words_of(outside);
    std::erase_if(lasting, [&](const std::string& word) { return old.contains(word); });
    for (const SourceFunction& function : file.functions_changed_since(change.before)) {
      if (auto line = line_that_stores_argument(file, function, lasting)) return line;
    }
  }
  return std::nullopt;
}

}  // namespace arbor
