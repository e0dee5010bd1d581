#include "executor/slurm/slurm.h"

#include <re2/re2.h>
#include <unistd.h>

#include <cmath>

#include "base/error.h"

namespace arbor {
namespace {

constexpr double k_patience = 120;  // seconds, for one of Slurm's commands

JobState job_state_of(std::string_view word) {
  if (word == "COMPLETED") return JobState::completed;
  if (is_among(word, {"FAILED", "TIMEOUT", "OUT_OF_MEMORY", "DEADLINE"})) return JobState::failed;
  if (is_among(word, {"CANCELLED", "NODE_FAIL", "PREEMPTED", "BOOT_FAIL", "REVOKED", "REQUEUE_HOLD", "SPECIAL_EXIT",
                      "RESV_DEL_HOLD"}))
    return JobState::lost;
  return word == "PENDING" ? JobState::waiting : JobState::running;
}

}  // namespace

JobStatuses read_squeue(std::string_view text) {
  JobStatuses statuses;
  for (const std::string_view line : split(text, "\r\n")) {
    const std::string word(line.substr(0, line.find(' ')));
    if (!contains(line, "/")) continue;
    const JobStatus status{job_state_of(word), word};
    // A submission that seemed to fail may have been taken twice. The one that is less far on counts.
    JobStatus& known = statuses.try_emplace(std::string(trim(line.substr(line.rfind('/') + 1))), status).first->second;
    if (status.state < known.state) known = status;
  }
  return statuses;
}

Slurm::Slurm(ClusterSpec spec, const std::string& campaign, const Strings& withheld)
    : m_spec(std::move(spec)),
      m_name("arbor-" + campaign),
      m_environment(host_environment()),
      m_programs(find_program("sbatch", environment_value("PATH") + ":/usr/bin").parent_path()) {
  if (m_programs.empty())
    throw Error(Fault::usage,
                "[cluster] needs Slurm's sbatch, which is not on PATH. Run Arbor on a login node, or remove the table");
  // Inside an allocation, srun would make a step of it. The user's squeue defaults would hide jobs.
  std::erase_if(m_environment, [&](const auto& variable) {
    return is_among(variable.first, withheld) || variable.first.starts_with("SQUEUE_") ||
           variable.first.starts_with("SCANCEL_") ||
           (variable.first.starts_with("SLURM_") && !variable.first.starts_with("SLURM_CONF"));
  });
}

Strings Slurm::request(const char* program, const std::string& name) const {
  Strings words{m_programs / program, "--nodes=1",    "--ntasks=1",
                "--exclusive",        "--export=ALL", fmt::format("--time={:.0f}", std::ceil(m_spec.seconds / 60))};
  if (!m_spec.partition.empty()) words.push_back("--partition=" + m_spec.partition);
  if (!m_spec.gpus.empty()) words.push_back("--gres=gpu:" + m_spec.gpus);
  // An exclusive job gets all of the CPUs, and only the default share of the memory. Slurm takes one such option only.
  if (!RE2::PartialMatch(join(m_spec.options, " "), "--mem(-per-[cg]pu)?([= ]|$)")) words.emplace_back("--mem=0");
  words.insert(words.end(), m_spec.options.begin(), m_spec.options.end());
  words.push_back("--job-name=" + name);
  return words;
}

void Slurm::refuse_if_hopeless(const std::string& log) {
  const bool is_hopeless =
      RE2::PartialMatch(log,
                        "(?i)invalid (partition|account|qos|generic|feature|node|--)|unrecognized option|"
                        "configuration is not available|time limit is invalid|permission denied|can not be "
                        "satisfied|no partition specified|"
                        "could not establish a configuration");
  if (is_hopeless)
    throw Error(Fault::usage, "Slurm refuses the job: {}. Correct [cluster]", excerpt(last_lines(log, 3), 300));
}

std::optional<std::string> Slurm::submit(const fs::path& folder, const Strings& command, bool only_tests) const {
  Job job{.arguments = request("sbatch", m_name),
          .environment = m_environment,
          .input = "#!/bin/sh\nexec",
          .seconds = k_patience};
  // Arbor does its own retries, so that each attempt has a folder of its own.
  job.arguments.insert(job.arguments.end(),
                       {"--no-requeue", "--nice=10", "--chdir=" + folder.string(), "--output=log"});
  if (only_tests) job.arguments.emplace_back("--test-only");
  for (const std::string& word : command) job.input += " " + shell_quote(word);
  job.input += "\n";
  const Finished finished = run(job);
  if (finished.succeeded()) return std::nullopt;
  refuse_if_hopeless(finished.err);
  return excerpt(last_lines(finished.err, 2), 300);
}

std::optional<JobStatuses> Slurm::poll() const {
  const Finished finished = run({.arguments = {m_programs / "squeue", "--noheader", "--all", "--states=all",
                                               "--name=" + m_name, "--format=%T %Z"},
                                 .environment = m_environment,
                                 .seconds = k_patience});
  return finished.succeeded() ? std::optional(read_squeue(finished.out)) : std::nullopt;
}

void Slurm::cancel(const std::string& name) const {
  Channel({m_programs / "scancel", "--name=" + name, fmt::format("--user={}", getuid())}, m_environment, "/dev/null")
      .await_end(30);
}

std::unique_ptr<Channel> Slurm::interact(const Strings& command, const fs::path& log) const {
  Strings words = request("srun", m_name + "-evaluator");
  // --exclusive gives the first step a single CPU, and cannot be combined with --whole. So that step starts another.
  words.insert(words.end(), {"--cpu-bind=none", m_programs / "srun", "--overlap", "--whole", "--cpu-bind=none"});
  words.insert(words.end(), command.begin(), command.end());
  return std::make_unique<Channel>(words, m_environment, log);
}

}  // namespace arbor
