#include "exec/git_command.h"

#include <poll.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>

#include "base/error.h"
#include "base/interrupt.h"
#include "exec/spawn.h"

namespace arbor {
namespace {

constexpr int k_requests_to_a_batch = 2000;  // git never forgets an object that it has seen

bool disk_is_full(const Finished& finished) {
  return contains(finished.err, "No space left") || contains(finished.err, "quota exceeded") ||
         contains(finished.err, "Out of diskspace") ||
         (finished.ending == Ending::signalled && finished.code == SIGXFSZ);
}

// git refuses a repository that another user owns, as one that is mounted into a container, unless it is named
// outright. To run Arbor in a repository is to trust it. But anyone could have planted one in a folder such as /tmp.
void trust_repository(const fs::path& folder, Environment& environment) {
  for (fs::path top = fs::weakly_canonical(fs::absolute(folder)); top.has_relative_path(); top = top.parent_path()) {
    struct stat outer {};
    struct stat inner {};
    if (stat(top.c_str(), &outer) != 0 || lstat((top / ".git").c_str(), &inner) != 0) continue;
    if ((outer.st_uid != geteuid() || inner.st_uid != geteuid()) && (outer.st_mode & S_ISVTX) == 0)
      environment.insert({{"GIT_DIR", top / ".git"}, {"GIT_WORK_TREE", top}});
    return;
  }
}

Job git_job(const fs::path& folder, const Strings& arguments, const std::string& input, Environment environment) {
  static const fs::path program = find_program("git", environment_value("PATH") + ":/usr/bin");
  if (program.empty()) throw Error(Fault::machine, "git is not installed. Install it and try again");
  if (!environment.contains("GIT_DIR") && arguments.at(0) != "init") trust_repository(folder, environment);
  Job job{.arguments = {program, "--literal-pathspecs"},
          .environment = std::move(environment),
          .folder = folder,
          .input = input};
  for (const char* setting : {"core.hooksPath=/dev/null", "core.fsmonitor=false", "core.splitIndex=false", "gc.auto=0",
                              "core.sparseCheckout=false", "commit.gpgSign=false"}) {
    job.arguments.insert(job.arguments.end(), {"-c", setting});
  }
  job.arguments.insert(job.arguments.end(), arguments.begin(), arguments.end());
  job.environment["LC_ALL"] = "C";
  job.environment["GIT_OPTIONAL_LOCKS"] = "0";  // or even `status` rewrites the index
  return job;
}

}  // namespace

Finished run_git(const fs::path& folder, const Strings& arguments, const std::string& input, Environment environment) {
  Finished finished = run(git_job(folder, arguments, input, std::move(environment)));
  if (!finished.succeeded() && disk_is_full(finished)) throw system_error("run git", ENOSPC);
  return finished;
}

GitBatch::GitBatch(const fs::path& folder, const Strings& arguments, Environment environment, int shared_file)
    : m_name(arguments.at(0)),
      m_job(git_job(folder, arguments, "", std::move(environment))),
      m_shared_file(shared_file) {
  // It stays for long, so it may hold little of the packs in memory.
  m_job.arguments.insert(m_job.arguments.begin() + 1, {"-C", folder, "-c", "core.packedGitWindowSize=1m", "-c",
                                                       "core.packedGitLimit=16m", "-c", "core.deltaBaseCacheLimit=8m"});
  m_job.environment["GIT_FLUSH"] = "1";
}

void GitBatch::start() {
  std::array ends{-1, -1};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) throw system_error("start git");
  m_socket = Descriptor(ends[0]);
  const Descriptor theirs = out_of_the_way(ends[1]);
  m_errors = memory_file("");
  std::vector descriptors{theirs.get(), theirs.get(), m_errors.get()};
  if (m_shared_file >= 0) descriptors.push_back(m_shared_file);
  m_pid = spawn(m_job.arguments, descriptors, m_job.environment);
  m_requests = 0;
}

int GitBatch::stop() {
  int status = 0;
  if (m_pid == 0) return status;
  kill(-m_pid, SIGKILL);
  waitpid(std::exchange(m_pid, 0), &status, 0);
  return status;
}

std::string GitBatch::ask(std::string_view request, const std::function<bool(std::string_view)>& is_whole_answer) try {
  if (++m_requests > k_requests_to_a_batch) stop();
  if (m_pid == 0) start();
  for (ssize_t sent = 0; !request.empty(); request.remove_prefix(static_cast<size_t>(sent))) {
    sent = send(m_socket.get(), request.data(), request.size(), MSG_NOSIGNAL);
    if (sent < 0) break;  // it has ended, and the reading below finds that too
  }
  std::string answer;
  for (std::array<char, 65536> buffer; !is_whole_answer(answer);) {
    for (pollfd news{m_socket.get(), POLLIN, 0}; poll(&news, 1, 200) <= 0;) stop_if_interrupted();
    const ssize_t count = read(m_socket.get(), buffer.data(), buffer.size());
    if (count <= 0) throw failure();
    answer.append(buffer.data(), static_cast<size_t>(count));
  }
  return answer;
} catch (...) {
  stop();  // or the rest of this answer would be taken for the next
  throw;
}

Error GitBatch::failure() {
  const int status = stop();
  Finished finished;
  finished.ending = WIFSIGNALED(status) ? Ending::signalled : Ending::exited;
  finished.code = WTERMSIG(status);
  lseek(m_errors.get(), 0, SEEK_SET);
  finished.err = read_all(m_errors);
  if (disk_is_full(finished)) return system_error("run git", ENOSPC);
  return {Fault::machine, "git {} failed: {}", m_name, last_lines(finished.err, 5)};
}

Environment environment_for_another_repository() {
  Environment environment = host_environment();
  for (const char* name : {"GIT_DIR", "GIT_COMMON_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY"})
    environment.erase(name);
  return environment;
}

}  // namespace arbor
