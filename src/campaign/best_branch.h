#pragma once

#include "exec/git.h"
#include "state/observer.h"
#include "store/records.h"
#include "store/tree.h"

namespace arbor {

// The campaign's branch: one commit for each keep, with its evidence. Each other root's has the keeps that change it.
class BestBranch {
 public:
  // The references must outlive it.
  BestBranch(const Repository& repository, const Spec& spec) : m_repository(repository), m_spec(spec) {}

  // Commits on a branch that this campaign did not make move to another branch first, and a branch that is checked out
  // is not moved. Updates what `header` says was published.
  void publish(const Tree& tree, Header& header, Observer& observer);

 private:
  struct Step {
    NodeId keep = k_root;
    Change change;
    std::string sources, message, commit;
  };

  void catch_up(const Tree& tree, const std::string& base);

  const Repository& m_repository;
  const Spec& m_spec;
  std::vector<Step> m_steps;  // as last published, so that a keep costs one commit
};

}  // namespace arbor
