#pragma once

#include <functional>

#include "base/error.h"
#include "exec/process.h"

namespace arbor {

// Runs git in `folder`, in English and without the user's hooks. It gets no variables but `environment`.
// Throws a machine Error if git is missing or the disk is full; any other failure is in the result.
Finished run_git(const fs::path& folder, const Strings& arguments, const std::string& input, Environment environment);

// A git command that answers one request after another, such as `cat-file --batch`. It runs as run_git's do, from the
// first request on, and ends with this object or with Arbor. For one thread at a time.
class GitBatch {
 public:
  static constexpr std::string_view k_shared_file = "/proc/self/fd/3";

  // git can open the descriptor `shared_file` by that path.
  GitBatch(const fs::path& folder, const Strings& arguments, Environment environment, int shared_file = -1);
  GitBatch(const GitBatch&) = delete;
  GitBatch& operator=(const GitBatch&) = delete;
  ~GitBatch() { stop(); }

  // Throws a machine Error if git fails, and starts it again for the next request.
  std::string ask(std::string_view request, const std::function<bool(std::string_view)>& is_whole_answer);

 private:
  void start();
  // Returns git's status, as waitpid gives it.
  int stop();
  // Why git has ended.
  Error failure();

  std::string m_name;
  Job m_job;
  int m_shared_file;
  Descriptor m_socket, m_errors;
  int m_pid = 0;
  int m_requests = 0;
};

// The host's variables, without those by which a hook or an alias that has started Arbor names its own repository.
Environment environment_for_another_repository();

}  // namespace arbor
