#include "exec/git_command.h"

#include <csignal>

#include "base/error.h"

namespace arbor {
namespace {

bool disk_is_full(const Finished& finished) {
  return contains(finished.err, "No space left") || contains(finished.err, "quota exceeded") ||
         contains(finished.err, "Out of diskspace") ||
         (finished.ending == Ending::signalled && finished.code == SIGXFSZ);
}

}  // namespace

Finished run_git(const fs::path& folder, const Strings& arguments, const std::string& input, Environment environment) {
  static const fs::path program = find_program("git", environment_value("PATH") + ":/usr/bin");
  if (program.empty()) throw Error(Fault::machine, "git is not installed. Install it and try again");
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
  Finished finished = run(job);
  if (!finished.succeeded() && disk_is_full(finished)) throw system_error("run git", ENOSPC);
  return finished;
}

Environment environment_for_another_repository() {
  Environment environment = host_environment();
  for (const char* name : {"GIT_DIR", "GIT_COMMON_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY"})
    environment.erase(name);
  return environment;
}

}  // namespace arbor
