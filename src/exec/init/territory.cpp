#include "exec/init/territory.h"

#include <algorithm>
#include <cstdlib>

namespace arbor::init {
namespace {

template <typename Folders>
std::string holder_among(const Folders& folders, const std::string& path) {
  const auto found = std::ranges::find_if(folders, [&](const auto& folder) { return is_within(path, folder); });
  return found == folders.end() ? "" : *found;
}

}  // namespace

Territory::Territory(Job& job) : m_job(job) {
  const auto names_it = [](const char* variable) {
    return variable != nullptr && std::string_view(variable).starts_with("TMPDIR=");
  };
  if (job.header.confinement != Confinement::landlock || std::ranges::any_of(job.variables, names_it)) return;
  // Not beside the checkout, as a socket's path must be short.
  std::string name = "/tmp/arbor-XXXXXX";
  insist(mkdtemp(name.data()) == nullptr ? -1 : 0, "make a folder in /tmp");
  m_temporary = Object(name, true).path;
  claim(m_temporary);
  job.writable.insert(job.writable.begin(), m_temporary);
  m_variable = "TMPDIR=" + m_temporary;
  job.variables.insert(job.variables.begin(), m_variable.data());
}

Territory::~Territory() {
  for (const std::string& path : m_claimed) remove_tree(path);
}

bool Territory::may_read(const std::string& path) const {
  return may_change(path) || !holder_among(m_job.readable, path).empty();
}

bool Territory::is_granted(const std::string& path) const {
  return m_job.header.confinement != Confinement::landlock || !holder_among(m_job.writable, path).empty();
}

bool Territory::may_change(const std::string& path) const {
  const std::string common = holder_among(k_common_folders, path);
  return is_granted(path) || (!common.empty() && m_claimed.contains(path.substr(0, path.find('/', common.size() + 1))));
}

std::string Territory::region_of(const std::string& path) const {
  const std::string own = holder_among(m_job.writable, path);
  return own.empty() ? holder_among(k_common_folders, path) : own;
}

bool Territory::is_free(const std::string& path) const {
  const std::string folder = path.substr(0, path.rfind('/'));
  return !is_granted(path) && std::ranges::count(k_common_folders, folder) > 0 && !exists(path);
}

void Territory::release(const std::string& path) {
  if (m_claimed.contains(path) && !exists(path)) m_claimed.erase(path);
}

}  // namespace arbor::init
