#include "workload/program_flags.h"

#include <re2/re2.h>

#include <algorithm>
#include <nlohmann/json.hpp>

namespace arbor {
namespace {

Strings all_matches(std::string_view text, const RE2& pattern) {
  Strings found;
  re2::StringPiece rest(text.data(), text.size());
  for (std::string match; RE2::FindAndConsume(&rest, pattern, &match);) found.push_back(match);
  return found;
}

std::string unquoted(const std::string& word) {
  return word.size() > 1 && contains("\"'", word.substr(0, 1)) && word.back() == word[0]
             ? word.substr(1, word.size() - 2)
             : word;
}

nlohmann::json object_in(const std::string& word) {
  const std::string text = word.starts_with('"') ? replace_all(unquoted(word), "\\\"", "\"") : unquoted(word);
  return nlohmann::json::parse(text, nullptr, false);
}

}  // namespace

bool is_flag(std::string_view word) {
  return RE2::PartialMatch(re2::StringPiece(word.data(), word.size()), "^--?[A-Za-z]");
}

ProgramFlags::ProgramFlags(std::string_view help, std::string_view command) {
  static const RE2 shell_word(R"(((?:[^\s"'\\;&|]|\\[^\n]|"(?:[^"\\]|\\.)*"|'[^']*')+))");
  static const RE2 flag(R"((?:^|[\s,\[|])(--?[A-Za-z][\w.-]*))");
  // An option starts a line. Its description, which may name flags that are long gone, follows a gap or is indented.
  static const RE2 heading(R"(^[ \t]{0,8}(-.*?)(?:(?:\s\s|\t)\s*[^-\s].*)?$)");
  static const RE2 in_usage(R"(\[(--?[A-Za-z][\w.-]*))");
  m_words = all_matches(command, shell_word);
  const std::string text = strip_colours(help);
  for (const std::string_view line : lines_of(text)) {
    if (std::string names; RE2::FullMatch(std::string(line), heading, &names) && is_flag(names))
      m_options.push_back(all_matches(names, flag));
  }
  for (const std::string& name : all_matches(text, in_usage)) m_options.push_back({name});
}

const Strings* ProgramFlags::option_of(std::string_view flag) const {
  const auto option = std::ranges::find_if(m_options, [&](const Strings& names) { return is_among(flag, names); });
  return option == m_options.end() ? nullptr : &*option;
}

std::optional<Strings> ProgramFlags::spell(const Strings& args) const {
  Strings spelt = args;
  for (std::string& word : spelt) {
    if (!is_flag(word)) continue;
    const auto spellings = split(word, "|");
    const auto listed = std::ranges::find_if(spellings, [&](std::string_view flag) {
      return !is_known() || option_of(flag.substr(0, flag.find('='))) != nullptr;
    });
    if (listed == spellings.end()) return std::nullopt;
    word = std::string(*listed);
  }
  return spelt;
}

std::optional<std::string> ProgramFlags::given(std::string_view spellings) const {
  Strings names;
  for (const std::string_view flag : split(spellings, "|")) {
    names.emplace_back(flag);
    // "--x" and "--no-x" share a line, and are opposites.
    const auto is_alias = [&](const std::string& name) {
      return name.starts_with("--no-") == flag.starts_with("--no-");
    };
    if (const Strings* option = option_of(flag)) std::ranges::copy_if(*option, std::back_inserter(names), is_alias);
  }
  std::optional<std::string> value;
  for (size_t i = 0; i < m_words.size(); ++i) {
    const size_t equals = m_words[i].find('=');
    if (!is_among(replace_all(m_words[i].substr(0, equals), "_", "-"), names)) continue;
    const bool has_value =
        i + 1 < m_words.size() && !is_flag(m_words[i + 1]) && !contains(m_words[i + 1], "ARBOR_ARGS");
    value = equals != std::string::npos ? m_words[i].substr(equals + 1) : has_value ? m_words[i + 1] : "";
  }
  return value;
}

std::optional<Strings> ProgramFlags::merged(Strings args) const {
  for (size_t i = 1; i < args.size(); ++i) {
    const auto own = object_in(args[i]);
    const auto word = own.is_object() && is_flag(args[i - 1]) ? given(args[i - 1]) : std::nullopt;
    if (!word) continue;
    auto both = object_in(*word);
    if (!both.is_object() || contains(*word, "$")) return std::nullopt;
    both.merge_patch(own);
    args[i] = both.dump();
    if (args[i].find_first_of(" \t") != std::string::npos) return std::nullopt;
  }
  return args;
}

bool ProgramFlags::has_all(const Strings& args) const {
  for (size_t i = 0; i < args.size(); ++i) {
    if (!is_flag(args[i])) continue;
    const auto value = given(args[i]);
    const bool takes_value = i + 1 < args.size() && !is_flag(args[i + 1]);
    if (!value) return false;
    const bool is_same_object =
        takes_value && args[i + 1].starts_with('{') && object_in(*value) == object_in(args[i + 1]);
    if (takes_value && unquoted(*value) != args[i + 1] && !is_same_object) return false;
  }
  return true;
}

std::string ProgramFlags::program() const {
  const auto first = std::ranges::find_if(
      m_words, [](const std::string& word) { return is_flag(word) || contains(word, "ARBOR_ARGS"); });
  return first == m_words.begin() ? "" : *std::prev(first);
}

}  // namespace arbor
