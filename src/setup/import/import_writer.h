#pragma once

#include "base/files.h"
#include "base/text.h"

namespace arbor {

// Adds files to a folder, and takes them out again when it is destroyed, unless keep() was called.
// What is there already with the same content is left alone. Anything else in the way is a usage Error.
class ImportWriter {
 public:
  explicit ImportWriter(fs::path folder) : m_folder(std::move(folder)) {}
  ImportWriter(const ImportWriter&) = delete;
  ImportWriter& operator=(const ImportWriter&) = delete;
  ~ImportWriter();

  void add_file(const std::string& name, std::string_view content, bool executable = false);
  void add_link(const std::string& name, const fs::path& target);
  void keep() { m_made.clear(); }

  [[nodiscard]] const Strings& written() const { return m_written; }

 private:
  // Makes the folders above `name`, and returns its path, which must be free.
  fs::path make_room(const std::string& name);

  fs::path m_folder;
  std::vector<fs::path> m_made;  // each folder before what it holds
  Strings m_written;
};

}  // namespace arbor
