#include "setup/init/makefile.h"

#include "setup/init/patterns.h"
#include "setup/init/shell.h"

namespace arbor {
namespace {

constexpr int k_deepest_include = 6;
constexpr size_t k_longest_value = 20'000;
constexpr size_t k_work_of_a_line = 100;
constexpr size_t k_most_make_work = 200'000 * k_work_of_a_line;

Strings words_of(const std::string& text) {
  Strings words;
  // A call that is left, with the spaces in it, becomes one word that no file has.
  const std::string plain = rewritten(text, R"(\$[({](?:[^(){}]|[({][^(){}]*[)}])*[)}])", "$$");
  for (const std::string& word : captures(plain, R"(((?:\\ |[^\s|])+))"))
    words.push_back(replace_all(word, "\\ ", " "));
  return words;
}

}  // namespace

Makefile::Makefile(const Survey& survey, const std::string& path) {
  read(survey, path, 0);
  if (m_variables.contains(".DEFAULT_GOAL")) m_default_goal = expanded(m_variables[".DEFAULT_GOAL"]);
  m_is_partial = m_work > k_most_make_work;
  m_work = 0;  // the recipes that were read still get their values
  for (const std::string& target : Strings(rule(".PHONY").prerequisites)) m_rules[target].is_phony = true;
  for (auto& [target, entry] : m_rules) {
    for (std::string& line : entry.recipe) line = replace_all(expanded(line), "$@", target);
  }
}

const Makefile::Rule& Makefile::rule(const std::string& target) const {
  static const Rule none;
  const auto found = m_rules.find(target);
  return found == m_rules.end() ? none : found->second;
}

void Makefile::read(const Survey& survey, const std::string& path, int depth) {
  if (!m_files.insert(path).second) return;
  Strings targets;
  bool is_in_define = false;
  for (const std::string& whole : shell_lines(survey.text(path))) {
    if ((m_work += (targets.size() + 1) * (k_work_of_a_line + whole.size())) > k_most_make_work) return;
    if (whole.starts_with('\t') && !targets.empty()) {
      for (const std::string& target : targets) m_rules[target].recipe.push_back(rewritten(whole, R"(^[\s@+-]+)", ""));
      continue;
    }
    const std::string line(trim(whole.substr(0, whole.find('#'))));
    if (finds(line, R"(^(define|endef)\b)")) is_in_define = line.starts_with("define");
    if (is_in_define || finds(line, R"(^(ifn?eq|ifn?def|else|endif|endef)\b)")) continue;
    targets.clear();
    if (const std::string name = capture(line, R"(^(?:export\s+|override\s+)?([\w.-]+)\s*[:+?!]*=)"); !name.empty()) {
      const std::string value(trim(line.substr(line.find('=') + 1)));
      // Of two values the first is kept: a later one is usually for another platform.
      if (line[line.find('=') - 1] == '+') m_variables[name] += " " + value;
      if (!finds(value, R"(^\.exe$)")) m_variables.emplace(name, value);
    } else if (const std::string files = capture(line, R"(^[-s]?include\s+(.*))"); !files.empty()) {
      for (const std::string& file : words_of(depth < k_deepest_include ? expanded(files) : ""))
        read(survey, joined(folder_of(path), file), depth + 1);
    } else {
      targets = take_rule(line);
    }
  }
}

Strings Makefile::take_rule(const std::string& line) {
  const size_t semicolon = line.find(';');
  const std::string head = join(words_of(replace_all(expanded(line.substr(0, semicolon)), ":", " : ")), "\n");
  const auto sides = split(head, ":");
  if (!contains(head, ":") || head.starts_with(':') || contains(head, "=")) return {};
  Strings targets;
  for (const std::string_view word : split(sides[0], "\n")) {
    const std::string target = word.starts_with("./") ? joined("", std::string(word)) : std::string(word);
    if (m_default_goal.empty() && !finds(target, R"(^\.[^/]*$|%)")) m_default_goal = target;
    targets.push_back(target);
    Rule& entry = m_rules[target];
    for (const std::string_view needed : split(sides.size() > 1 ? sides.back() : "", "\n")) {
      if ((m_work += k_work_of_a_line + entry.prerequisites.size()) > k_most_make_work) return {};
      add_once(entry.prerequisites, joined("", std::string(needed)));
    }
    if (semicolon != std::string::npos)
      entry.recipe.push_back(rewritten(line.substr(semicolon + 1), R"(^[\s@+-]+)", ""));
  }
  return targets;
}

std::string Makefile::expanded(const std::string& text, int depth) {
  std::string result;
  std::string_view rest = text;
  for (size_t start = rest.find('$'); start != std::string_view::npos; start = rest.find('$')) {
    result += rest.substr(0, start);
    rest.remove_prefix(start);
    const std::string name = capture(rest, R"(^\$[({]([\w.-]+)[)}])");
    const size_t length = name.empty() ? std::min<size_t>(2, rest.size()) : name.size() + 3;
    const auto known = m_variables.find(name);
    if (name.empty() || depth > k_deepest_include || result.size() > k_longest_value || m_work > k_most_make_work) {
      result += rest.substr(0, length);
    } else if (known != m_variables.end()) {
      m_work += known->second.size();
      result += expanded(known->second, depth + 1);
    }
    m_work += k_work_of_a_line;
    rest.remove_prefix(length);
  }
  return result + std::string(rest);
}

}  // namespace arbor
