#include "cli/output_file.h"

#include <sys/stat.h>
#include <unistd.h>

#include <memory>

#include "base/error.h"
#include "base/text.h"
#include "exec/private_files.h"

namespace arbor {

OutputFile::OutputFile(const std::string& typed, const std::string& example,
                       const std::function<bool(const std::string&)>& is_replaceable) {
  std::error_code unusable;
  m_path = fs::weakly_canonical(fs::absolute(typed), unusable);
  const std::string remedy = "Name a new file, such as " + example;
  if (unusable) throw Error(Fault::usage, "cannot write {}: {}. {}", excerpt(typed), unusable.message(), remedy);
  if (typed == "-" || !m_path.has_filename() || (fs::exists(m_path) && !fs::is_regular_file(m_path)))
    throw Error(Fault::usage, "{} is not an ordinary file. {}", typed, remedy);
  constexpr size_t k_most_read = 100'000'000;
  if (fs::exists(m_path) && fs::file_size(m_path) > 0 && !is_replaceable(read_all(open_user_file(m_path), k_most_read)))
    throw Error(Fault::usage, "{} is there already, and would be lost. {}, or remove it first", typed, remedy);
  fs::path folder = m_path.parent_path();
  while (!fs::exists(folder)) folder = folder.parent_path();
  if (!fs::is_directory(folder) || access(folder.c_str(), W_OK) != 0)
    throw Error(Fault::usage, "cannot write {}: {} is not a folder that you may write in. Name another place", typed,
                folder.string());
}

void OutputFile::write(std::string_view text, const fs::path& source) const {
  const auto withheld = static_cast<mode_t>(denied_by(source));
  const mode_t usual = umask(0);
  umask(usual | withheld);
  const std::shared_ptr<void> restore(nullptr, [usual](void* /*nothing*/) { umask(usual); });
  write_file(m_path, text);
}

}  // namespace arbor
