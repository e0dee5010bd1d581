#pragma once

#include <map>
#include <memory>

#include "config/search.h"
#include "exec/process.h"
#include "executor/slurm/channel.h"

namespace arbor {

// Where a job stands, as far as Arbor has to care.
enum class JobState {
  waiting,
  running,
  completed,
  lost,    // pre-empted, cancelled, or its node has gone
  failed,  // by its own exit status or limits
};

struct JobStatus {
  JobState state = JobState::waiting;
  std::string word;  // Slurm's own
};

// The last part of each job's folder -> its status.
using JobStatuses = std::map<std::string, JobStatus>;

// From `squeue -h -o "%T %Z"`.
JobStatuses read_squeue(std::string_view text);

// One campaign's jobs, which all have its name. Each has a node to itself, and is known by the folder that it runs in,
// so none is lost to a kill between its submission and the storing of its id.
class Slurm {
 public:
  // Jobs get the host's variables, but for those `withheld`. Throws a usage Error if Slurm is not installed.
  Slurm(ClusterSpec spec, const std::string& campaign, const Strings& withheld);

  // Why Slurm cannot take it now; nothing if it has. Throws a usage Error if it never will.
  [[nodiscard]] std::optional<std::string> submit(const fs::path& folder, const Strings& command,
                                                  bool only_tests = false) const;
  // One question for all jobs. Nothing if the controller does not answer.
  [[nodiscard]] std::optional<JobStatuses> poll() const;
  // These work after an interrupt too.
  void cancel_jobs() const { cancel(m_name); }
  void cancel_interactive() const { cancel(m_name + "-evaluator"); }

  // Runs `command` on a node as soon as there is one, ahead of the submitted jobs.
  [[nodiscard]] std::unique_ptr<Channel> interact(const Strings& command, const fs::path& log) const;
  // Throws a usage Error if `log` says that no such job will ever be taken.
  static void refuse_if_hopeless(const std::string& log);

 private:
  [[nodiscard]] Strings request(const char* program, const std::string& name) const;
  void cancel(const std::string& name) const;

  ClusterSpec m_spec;
  std::string m_name;
  Environment m_environment;
  fs::path m_programs;
};

}  // namespace arbor
