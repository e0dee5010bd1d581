#pragma once

#include <cmath>

#include "campaign/session.h"
#include "propose/knobs/knob_search.h"

namespace arbor {

// Candidates that are out on the cluster, each judged by one job on a node of its own. One is stored before it is
// submitted, and forgotten in the transaction that stores its node, so none is lost or counted twice.
// Without [cluster] it is always empty.
class JobQueue {
 public:
  // Takes up what an earlier process left, with the jobs that are still there. `session` must outlive it.
  explicit JobQueue(Session& session);
  JobQueue(const JobQueue&) = delete;
  JobQueue& operator=(const JobQueue&) = delete;
  // Cancels the jobs. Their candidates stay stored, for a resume.
  ~JobQueue();

  // Only with a cluster. `room` is what is left beside those that are out.
  void submit(const Choice& choice, const Room& room);
  // Makes nodes of the verdicts that are back, up to the first keep, and submits again what was lost.
  void collect();
  // Gives the campaign's own node back, and lets a moment pass. False if nothing is out.
  bool wait();
  // Gives that node back if it has not been used of late.
  void spare_node();

  [[nodiscard]] std::vector<const Node*> pending() const;
  [[nodiscard]] bool is_empty() const { return m_out.empty(); }
  [[nodiscard]] bool is_full() const { return !is_empty() && std::ssize(m_out) >= m_spec.cluster->jobs; }
  [[nodiscard]] int64_t running() const;
  // `room` without what those that are out may use. The AgentProposer counts its own tasks' candidates.
  [[nodiscard]] Room beside_pending(Room room) const;

 private:
  struct Entry {
    QueuedNode evaluation;
    std::optional<JobStatus> status;  // as of the last poll; nothing if Slurm does not know it
    int failures = 0;
    int waits = 0;  // polls since it completed, with no result to be seen
  };

  [[nodiscard]] fs::path folder_of(const QueuedNode& evaluation) const;
  void send(Entry& entry);
  void send_again(Entry& entry);
  void poll();
  // True if it is a node now.
  bool take_result(Entry& entry);
  void retry_lost(Entry& entry);

  Session& m_session;
  CampaignState& m_state;
  Campaign& m_bench;
  Allocation* m_allocation;
  const Spec& m_spec;
  std::map<int64_t, Entry> m_out;
  std::set<std::string> m_refusals;  // that have been warned of
  double m_polled_at = -HUGE_VAL;
  bool m_is_polled = false;  // the statuses are Slurm's latest word
};

}  // namespace arbor
