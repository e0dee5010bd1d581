#pragma once

#include <set>

#include "base/files.h"
#include "config/spec.h"

namespace arbor {

// The files that some code and commands name, and so may need.
class Mentions {
 public:
  Mentions() = default;
  // Those of the user's commands and knobs, and of `files` in `folder`.
  Mentions(const Spec& spec, const fs::path& folder, const Strings& files);

  // `text` is from the file `path`. What documents and lists of ignored files name is not needed for that.
  void read(const fs::path& path, std::string_view text);

  // By its name, or as a module that is imported.
  [[nodiscard]] bool names(const fs::path& file) const;
  // The same, or by a pattern, or by one of its folders below `above`.
  [[nodiscard]] bool reaches(const fs::path& file, const fs::path& above = {}) const;
  // Whether a pattern such as inputs/* takes all that is in `folder`.
  [[nodiscard]] bool has_pattern_in(const fs::path& folder) const {
    return m_swept.contains(folder.filename().string());
  }

  // Those of `files` in `folder` that `is_needed` accepts, while each one that it does is read in turn.
  template <typename Test>
  Strings follow(const fs::path& folder, Strings files, Test is_needed) {
    Strings needed;
    while (std::erase_if(files, [&](const std::string& path) {
             if (!is_needed(path)) return false;
             read_from(folder, path);
             needed.push_back(path);
             return true;
           }) > 0) {
    }
    return needed;
  }

 private:
  void read_from(const fs::path& folder, const std::string& path);

  std::set<std::string, std::less<>> m_words, m_modules, m_swept;
  std::set<std::string, std::less<>> m_places, m_patterns;  // words that stand where a path would
};

}  // namespace arbor
