#include "setup/import/import_writer.h"

#include "base/error.h"

namespace arbor {
namespace {

Error in_the_way(const fs::path& path) {
  return {
      Fault::usage,
      "{} is there already, and differs from what the import would write. Move it away, or import into an empty folder",
      path.string()};
}

}  // namespace

ImportWriter::~ImportWriter() {
  std::error_code ignored;
  for (auto path = m_made.rbegin(); path != m_made.rend(); ++path) fs::remove(*path, ignored);
}

void ImportWriter::add_file(const std::string& name, std::string_view content, bool executable) {
  const fs::path path = m_folder / name;
  if (fs::is_regular_file(path) && fs::file_size(path) == content.size() && read_file(path) == content) return;
  write_file(make_room(name), content, executable);
}

void ImportWriter::add_link(const std::string& name, const fs::path& target) {
  const fs::path path = m_folder / name;
  if (fs::is_symlink(path) && fs::read_symlink(path) == target) return;
  fs::create_symlink(target, make_room(name));
}

fs::path ImportWriter::make_room(const std::string& name) {
  fs::path path = m_folder;
  for (const fs::path& part : fs::path(name).parent_path()) {
    const fs::file_status status = fs::symlink_status(path /= part);
    if (fs::is_directory(status)) continue;
    if (fs::exists(status)) throw in_the_way(path);  // a link too, which would lead out of the folder
    fs::create_directory(path);
    m_made.push_back(path);
  }
  path = m_folder / name;
  if (fs::exists(fs::symlink_status(path))) throw in_the_way(path);
  m_made.push_back(path);
  m_written.push_back(name);
  return path;
}

}  // namespace arbor
