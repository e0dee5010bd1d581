#pragma once

#include "setup/init/survey.h"

namespace arbor {

// The explicit rules of a makefile and of those that it includes, read without running Make.
// Variables are replaced where they are plain; a function call stays as it is.
class Makefile {
 public:
  struct Rule {
    Strings prerequisites;
    Strings recipe;
    bool is_phony = false;
  };

  Makefile(const Survey& survey, const std::string& path);

  [[nodiscard]] const std::map<std::string, Rule>& rules() const { return m_rules; }
  // An empty one if there is none.
  [[nodiscard]] const Rule& rule(const std::string& target) const;
  [[nodiscard]] const std::string& default_goal() const { return m_default_goal; }
  // Whether it stopped early, as reading on would have taken too long.
  [[nodiscard]] bool is_partial() const { return m_is_partial; }

 private:
  void read(const Survey& survey, const std::string& path, int depth);
  // Returns the targets that the recipe below it belongs to.
  Strings take_rule(const std::string& line);
  [[nodiscard]] std::string expanded(const std::string& text, int depth = 0);

  std::map<std::string, std::string> m_variables{{"CC", "cc"}, {"CXX", "c++"}, {"MAKE", "make"}};
  std::map<std::string, Rule> m_rules;
  std::string m_default_goal;
  std::set<std::string> m_files;  // that have been read
  size_t m_work = 0;              // in about the time that copying a byte takes
  bool m_is_partial = false;
};

}  // namespace arbor
