#include "exec/init/landlock.h"

#include <fcntl.h>
#include <linux/capability.h>
#include <linux/landlock.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "exec/init/territory.h"

namespace arbor::init {
namespace {

// Only the rights of Landlock's first version are used. The broker does the rest, so that all kernels behave alike.
constexpr uint64_t k_all_rights = (LANDLOCK_ACCESS_FS_MAKE_SYM << 1) - 1;
constexpr uint64_t k_file_rights =
    LANDLOCK_ACCESS_FS_EXECUTE | LANDLOCK_ACCESS_FS_READ_FILE | LANDLOCK_ACCESS_FS_WRITE_FILE;
constexpr uint64_t k_reading = LANDLOCK_ACCESS_FS_EXECUTE | LANDLOCK_ACCESS_FS_READ_FILE | LANDLOCK_ACCESS_FS_READ_DIR;
constexpr uint64_t k_writing = k_all_rights & ~(LANDLOCK_ACCESS_FS_MAKE_CHAR | LANDLOCK_ACCESS_FS_MAKE_BLOCK);

// A second line of defence, where the kernel has it. Its headers may be older.
constexpr long k_version_with_scopes = 6;
constexpr uint64_t k_scope_abstract_sockets = 1;
constexpr uint64_t k_scope_signals = 2;
constexpr long k_version_with_named_sockets = 9;
constexpr uint64_t k_reach_named_sockets = 1U << 16;  // the command's own stay in reach without it

struct Ruleset {
  uint64_t files = 0, network = 0, scopes = 0;
};

void grant(const Descriptor& rules, const std::string& path, uint64_t rights) {
  const Descriptor file(open(path.c_str(), O_PATH | O_NOFOLLOW | O_CLOEXEC));
  struct stat facts {};
  if (fstat(file, &facts) != 0) return;  // it has gone
  const landlock_path_beneath_attr rule{
      S_ISDIR(facts.st_mode) ? rights : rights & (k_file_rights | k_reach_named_sockets), file};
  syscall(SYS_landlock_add_rule, int{rules}, LANDLOCK_RULE_PATH_BENEATH, &rule, 0);  // a failure only grants less
}

}  // namespace

void drop_capabilities(Confinement confinement) {
  __user_cap_header_struct header{_LINUX_CAPABILITY_VERSION_3, 0};
  std::array<__user_cap_data_struct, 2> sets{};
  insist(syscall(SYS_capget, &header, sets.data()), "read its capabilities");
  // Root in a container needs this one to reach a mounted folder of another user's. Landlock holds in spite of it.
  const uint32_t kept = confinement == Confinement::landlock ? sets[0].permitted & 1U << CAP_DAC_OVERRIDE : 0;
  for (int capability = 0; prctl(PR_CAPBSET_READ, capability) >= 0; ++capability) {
    if (kept == 0 || capability != CAP_DAC_OVERRIDE) prctl(PR_CAPBSET_DROP, capability);
  }
  sets = {{{kept, kept, 0}}};
  insist(syscall(SYS_capset, &header, sets.data()), "drop its capabilities");
  insist(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), "forgo new privileges");
}

Descriptor landlock_rules(const Job& job) {
  const long version =
      insist(syscall(SYS_landlock_create_ruleset, nullptr, 0, LANDLOCK_CREATE_RULESET_VERSION), "use Landlock");
  const uint64_t sockets = version >= k_version_with_named_sockets ? k_reach_named_sockets : 0;
  Ruleset handled{k_all_rights | sockets};
  if (version >= k_version_with_scopes)
    handled.scopes = k_scope_signals | (job.header.has_network ? 0 : k_scope_abstract_sockets);
  Descriptor rules(insist(syscall(SYS_landlock_create_ruleset, &handled, sizeof handled, 0), "use Landlock"));
  for (const std::string& path : job.listable) grant(rules, path, LANDLOCK_ACCESS_FS_READ_DIR);
  for (const std::string& path : job.readable) grant(rules, path, k_reading);
  for (const std::string& path : job.writable) grant(rules, path, k_writing | sockets);
  // The broker cannot bind a socket in the command's place, so it only checks the name.
  for (const char* path : k_common_folders) grant(rules, path, LANDLOCK_ACCESS_FS_MAKE_SOCK);
  return rules;
}

void obey(const Descriptor& rules) {
  insist(syscall(SYS_landlock_restrict_self, int{rules}, 0), "use Landlock");
}

}  // namespace arbor::init
