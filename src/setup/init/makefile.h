#pragma once

#include "setup/init/survey.h"

namespace arbor {

// A line of a recipe, as Make would give it to the shell.
struct RecipeLine {
  std::string text;
  std::string folder;      // where it runs
  bool is_nested = false;  // in a Make that the recipe starts
};
using Recipes = std::map<std::string, std::vector<RecipeLine>>;  // by target

// What GNU Make says of the makefile at the survey's root.
class Makefile {
 public:
  struct Rule {
    Strings prerequisites;
    bool has_recipe = false;
    bool is_phony = false;
    bool is_recursive = false;  // Make runs such a recipe even in a dry run
  };

  // Reads `make -pn`. `survey` must outlive it.
  explicit Makefile(const Survey& survey);

  // Why there are no rules; empty if Make answered.
  [[nodiscard]] const std::string& problem() const { return m_problem; }
  // The explicit ones.
  [[nodiscard]] const std::map<std::string, Rule>& rules() const { return m_rules; }
  // An empty one if there is none.
  [[nodiscard]] const Rule& rule(const std::string& target) const;
  [[nodiscard]] const std::string& default_goal() const { return m_default_goal; }
  // `target`, and all that it depends on.
  [[nodiscard]] std::set<std::string> reach(const std::string& target) const;

  // All that making `goals` from clean would run, by `make -n`.
  [[nodiscard]] Recipes dry_run(const Strings& goals) const;

 private:
  const Survey& m_survey;
  std::string m_problem;
  std::map<std::string, Rule> m_rules;
  std::string m_default_goal;
};

}  // namespace arbor
