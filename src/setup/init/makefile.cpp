#include "setup/init/makefile.h"

#include <algorithm>

#include "base/files.h"
#include "setup/init/patterns.h"
#include "setup/init/shell.h"

namespace arbor {
namespace {

constexpr const char* k_plain_make = "LC_ALL=C MAKEFLAGS= make";
constexpr size_t k_most_goals = 500;

}  // namespace

Makefile::Makefile(const Survey& survey) : m_survey(survey) {
  // The goal is an empty one of Arbor's, so that no recipe of the project's is considered.
  const ToolReply reply = survey.ask({"make", k_plain_make + std::string(" -pn --eval=.arbor: .arbor")});
  m_problem = reply.problem;
  const size_t files = reply.out.rfind("\n# Files\n");
  if (!m_problem.empty() || files == std::string::npos) return;
  m_default_goal = joined("", capture(reply.out, R"((?m)^\.DEFAULT_GOAL :?= (\S+))"));

  // Each file has a paragraph: its variables, "target: prerequisites", remarks, and the recipe.
  Rule* rule = nullptr;
  bool is_target = true;
  for (const std::string_view line : lines_of(std::string_view(reply.out).substr(files))) {
    if (line.empty()) {
      rule = nullptr;
      is_target = true;
    } else if (rule != nullptr) {
      rule->is_phony = rule->is_phony || line.starts_with("#  Phony target");
      rule->has_recipe = rule->has_recipe || line.starts_with('\t');
      rule->is_recursive = rule->is_recursive || finds(line, R"(^\t([\s@-]*\+|.*\$[({]MAKE[)}]))");
    } else if (line.starts_with("# Not a target")) {
      is_target = false;
    } else if (is_target && fits(line, R"([^#\t][^:=]*::?( [^=]*)?)")) {
      rule = &m_rules[capture(line, "^([^:]*)")];
      for (const std::string_view needed : split(line.substr(line.find(':')), ": |"))
        rule->prerequisites.emplace_back(needed);
    }
  }
}

const Makefile::Rule& Makefile::rule(const std::string& target) const {
  static const Rule none;
  const auto found = m_rules.find(target);
  return found == m_rules.end() ? none : found->second;
}

std::set<std::string> Makefile::reach(const std::string& target) const {
  std::set<std::string> reached{target};
  for (Strings pending{target}; !pending.empty();) {
    const Rule& next = rule(pending.back());
    pending.pop_back();
    for (const std::string& needed : next.prerequisites) {
      if (reached.insert(needed).second) pending.push_back(needed);
    }
  }
  return reached;
}

Recipes Makefile::dry_run(const Strings& goals) const {
  if (goals.empty() || !m_problem.empty()) return {};
  Strings asked = goals;
  asked.resize(std::min(asked.size(), k_most_goals));
  // It goes on past errors, as a recursive recipe may need what a real run would have made by then.
  const ToolReply reply =
      m_survey.ask({"make", k_plain_make + std::string(" -nBkiw --trace --") + shell_arguments(asked)});
  Recipes recipes;
  std::string target;
  Strings folders;  // of each Make that is running
  for (const std::string& line : shell_lines(reply.out)) {
    if (finds(line, R"(^g?make(\[\d+\])?: )")) {
      const std::string entered = capture(line, "Entering directory '(.*)'$");
      if (!entered.empty()) folders.push_back(reply.relative(entered));
      if (contains(line, "Leaving directory") && !folders.empty()) folders.pop_back();
    } else if (const std::string started = capture(line, R"(^\S.*?: (?:update )?target '(.*?)' d)"); !started.empty()) {
      if (folders.size() == 1) target = started;
    } else if (!target.empty() && !folders.empty()) {
      const fs::path root = fs::path(reply.folder).lexically_relative(joined(reply.folder, folders.back()));
      recipes[target].push_back(
          {replace_all(line, reply.folder + "/", root.string() + "/"), folders.back(), folders.size() > 1});
    }
  }
  return recipes;
}

}  // namespace arbor
