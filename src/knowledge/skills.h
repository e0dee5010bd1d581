#pragma once

#include <functional>

#include "base/text.h"
#include "store/database.h"

namespace arbor {

// What the agents know before they start: Markdown files, built in or the user's. docs/use-a-model.md describes them.
// A file whose front matter says `for:` is a skill, which that role or layer is always given. Any other is a manual,
// whose passages are found by their words. Threads may share it.
class Skills {
 public:
  // A file in `folders` replaces a built-in one of the same name. `warn` hears of the files that cannot be used.
  Skills(const std::vector<fs::path>& folders, const std::function<void(const std::string&)>& warn);

  // The skills for any of `audiences` (roles and layers): whole ones, as many as fit.
  [[nodiscard]] std::string for_audience(const Strings& audiences, size_t most_bytes) const;
  // The passages that best match `words`.
  [[nodiscard]] std::string look_up(const std::string& words, bool manuals_only, size_t most_bytes) const;

 private:
  struct Skill {
    Strings audiences;
    std::string text;
  };

  void add(const std::string& name, std::string_view text);

  std::vector<Skill> m_skills;
  Database m_passages{":memory:", Database::IfMissing::create};
};

}  // namespace arbor
