#pragma once

#include "executor/executor.h"
#include "knowledge/playbook.h"
#include "knowledge/recall.h"
#include "propose/scorer.h"
#include "source/sources.h"

namespace arbor {

// Where ideas come from: ask it for proposals, and tell it the verdicts. Only propose() is needed.
class Proposer {
 public:
  Proposer() = default;
  Proposer(const Proposer&) = delete;
  Proposer& operator=(const Proposer&) = delete;
  virtual ~Proposer() = default;

  // All that it would try now on top of the best version. The Orchestrator drops what changes nothing, is under way or
  // breaks a constraint, and takes one at most. So it is asked again and again, until it leaves out what has been
  // tried: see TriedChanges.
  virtual std::vector<Proposal> propose(const Headroom& room) = 0;
  // Each node with a verdict, once and in order, whoever proposed it. A resume begins with those that are stored.
  virtual void tell(const Node& /*node*/) {}
  // The profile of each new best version, before the next propose().
  virtual void consider(const Profile& /*profile*/) {}
  // Its proposal has been picked. False withdraws it, after a last look that is too slow to give to them all.
  virtual bool confirm(const Proposal& /*picked*/) { return true; }

  // For one that works in the background.
  // What it leaves to the proposers after it, beside its own work. Nothing if they must wait.
  virtual std::optional<Headroom> spare(const Headroom& room) { return room; }
  // Called when nothing was picked. Lets a moment pass; false if it has nothing under way.
  virtual bool wait() { return false; }
  // Why the search must end; or, where it `is_idle`, why it has.
  virtual std::optional<Stop> reason_to_stop(bool /*is_idle*/) { return std::nullopt; }
};

using Proposers = std::vector<std::unique_ptr<Proposer>>;

class ConstraintSet;
class ModelPool;

// What a proposer may be made from. The references outlive it, but this object does not.
struct ProposerSetup {
  const Spec& spec;
  CampaignState& state;  // with the tree, the baseline and the budget
  Executor& executor;
  const Sources& sources;
  ConstraintSet& constraints;
  const Scorer& scorer;
  uint64_t seed = 0;
  Recollection recollection;  // what earlier campaigns have taught
  std::vector<Playbook> playbooks;
  const ModelPool* models = nullptr;  // null in tests
  std::function<std::vector<Lesson>(const std::string& words)> find_lessons;
};

// Remembers the changes that have been through a full evaluation.
class TriedChanges {
 public:
  void tell(const Node& node) {
    if (node.action.depth == Depth::gate) add(node.action.change);
  }
  // False if it was there already.
  bool add(const Change& change) { return m_hashes.insert(hash_of(change)).second; }
  [[nodiscard]] bool contains(const Change& change) const { return m_hashes.contains(hash_of(change)); }

 private:
  static size_t hash_of(const Change& change);

  std::set<size_t> m_hashes;
};

}  // namespace arbor
