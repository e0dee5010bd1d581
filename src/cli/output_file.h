#pragma once

#include <functional>

#include "base/files.h"

namespace arbor {

// A file that the user has named for a report, a recording or the like.
class OutputFile {
 public:
  // Throws a usage Error if it cannot be written, or is there already with a text that `is_replaceable` does not know
  // as Arbor's own. `example` is a name to suggest.
  OutputFile(const std::string& typed, const std::string& example,
             const std::function<bool(const std::string&)>& is_replaceable);

  [[nodiscard]] const fs::path& path() const { return m_path; }

  // Other users get no right to it that they lack to `source`, the folder or file whose content it shows.
  void write(std::string_view text, const fs::path& source) const;

 private:
  fs::path m_path;
};

}  // namespace arbor
