#pragma once

#include <optional>
#include <vector>

#include "store/candidate.h"
#include "store/lineage.h"
#include "store/verdict.h"

namespace arbor {

using TaskId = int64_t;  // from 1

// Who or what came up with an action.
enum class Origin { baseline, user, playbook, knob_model, retry, bundle, critic, specialist };

// How far a candidate goes. Only the full gate can keep one. The last kind skips it if a first run is hopeless.
enum class Depth { screen, verified_screen, gate, screen_then_gate };

struct Action {
  std::string title;
  std::string category;
  Origin origin = Origin::user;
  Depth depth = Depth::gate;
  Change change;
  std::vector<NodeId> sources;     // the nodes that it retries, bundles, probes or withdraws
  TaskId task = 0;                 // the specialist's that wrote it
  std::string target;              // the hot spot that it is aimed at
  std::string summary;             // its author's account, which is no evidence
  std::string veto;                // the Critic's, with its evidence
  std::optional<Lineage> lineage;  // then its patch is of its parent's sources, until it is kept
  std::string kernel;              // whose micro-benchmark judges it, in place of the program's
  std::string difference;          // that a differential test has found

  // It measures the best version there, as the start of a tree search.
  [[nodiscard]] bool opens_subtree() const { return !kernel.empty() && !lineage; }
};

// The terms of h(a) when the action was chosen.
struct Score {
  double gain = 0;
  double cost = 0;   // seconds
  double yield = 0;  // gain / cost, as a share of the best on offer
  double accuracy_risk = 0;
  double crash_risk = 0;
  double urgency = 1;
  double bonus = 0;
  double total = 0;
};

// An action and what came of it. Once it has a verdict, it never changes.
struct Node {
  NodeId id = k_root;
  std::optional<NodeId> parent;
  std::optional<NodeId> rival;  // what it was compared with, where that is not its parent
  Action action;
  Candidate candidate;
  std::optional<Score> score;
  std::optional<Verdict> verdict;
  std::string diagnosis;
  int runs = 0;
  double seconds = 0;
  double ended_at = 0;  // the seconds that the campaign had been at work

  [[nodiscard]] NodeId incumbent() const { return rival.value_or(parent.value_or(k_root)); }
  // It belongs to a tree search and to no best version, so it says nothing of knobs, settings or other ideas.
  [[nodiscard]] bool is_side_branch() const {
    return (action.lineage || !action.kernel.empty()) && !ended(Outcome::kept);
  }
  [[nodiscard]] bool was_cut_short() const { return ended(Reason::out_of_budget) || ended(Reason::voided); }
  [[nodiscard]] bool ended(Outcome outcome) const { return verdict && verdict->outcome() == outcome; }
  [[nodiscard]] bool ended(Reason reason) const { return verdict && verdict->reason == reason; }
  // It crashed, or its answers were wrong.
  [[nodiscard]] bool failed() const { return ended(Outcome::crashed) || (verdict && is_incorrect(verdict->reason)); }
};

}  // namespace arbor
