#pragma once

#include <array>
#include <set>

#include "exec/init/job.h"
#include "exec/init/paths.h"

namespace arbor::init {

// All users share these, and Landlock cannot tell a command's own files in them from the others.
inline constexpr std::array k_common_folders{"/tmp", "/dev/shm"};

// What a command under Landlock may change: its writable folders, and the names that it has made in the common ones.
// Those go when this does. Under any other confinement, the kernel alone decides. Paths must have no links.
class Territory {
 public:
  // Gives the job a temporary folder.
  explicit Territory(Job& job);
  Territory(const Territory&) = delete;
  Territory& operator=(const Territory&) = delete;
  ~Territory();

  // Empty unless one was made.
  [[nodiscard]] const std::string& temporary_folder() const { return m_temporary; }

  [[nodiscard]] bool may_read(const std::string& path) const;
  [[nodiscard]] bool may_change(const std::string& path) const;
  // The writable folder that holds `path`, or else the common one. Empty if there is none.
  [[nodiscard]] std::string region_of(const std::string& path) const;
  // Whether Landlock itself lets the command change it.
  [[nodiscard]] bool is_granted(const std::string& path) const;
  // Whether it is a name in a common folder that nobody has.
  [[nodiscard]] bool is_free(const std::string& path) const;

  void claim(const std::string& path) { m_claimed.insert(path); }
  // Call after a name may have gone.
  void release(const std::string& path);

 private:
  const Job& m_job;
  std::set<std::string> m_claimed;
  std::string m_temporary, m_variable;
};

}  // namespace arbor::init
