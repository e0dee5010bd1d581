#pragma once

#include <set>

#include "config/spec.h"
#include "store/records.h"
#include "store/tree.h"

namespace arbor {

// One node's outcome, in terms that mean something outside its campaign.
struct Trial {
  NodeId node = k_root;
  std::string title, category, reason;
  KnobValues knobs;                              // all of them; empty if it says nothing about them
  std::string context;                           // a digest of the sources and settings under the knobs
  double value = 0;                              // its advantage over the baseline
  int runs = 0;                                  // behind `value`
  std::optional<double> gain_ratio, cost_ratio;  // what came of it, over what was promised
};

Trial trial_of(const Node& node, const Tree& tree, const Spec& spec, const Baseline& baseline);

struct Lesson {
  std::string key;   // unique in its campaign
  std::string kind;  // "technique", "failure" or "knobs"
  std::string text;
  KnobValues knobs;                   // the best, for "knobs"
  std::vector<Condition> conditions;  // under which it crashed, for "failure"
  std::string setting;                // a playbook step's id, for "technique"
  double advantage = 0;

  // Filled in by the knowledge base.
  int64_t id = 0;
  std::string campaign, source;      // its id, and its workload and hardware in words
  std::set<std::string> repository;  // the marks of the one that taught it
  int confirmed = 0;
  int refuted = 0;
  int unchecked = 0;  // campaigns that went by it without measuring it
  double similarity = 1;

  // From 0 to 1: it fades when it fails, and slowly when it is not measured.
  [[nodiscard]] double weight() const;
};

// What a campaign has taught, so far.
std::vector<Lesson> distil(const Tree& tree, const Spec& spec, const std::vector<Finding>& findings);

enum class Check { unchecked, confirmed, refuted };
// What a later campaign's tree says of a lesson. Nothing if the lesson had no bearing on it.
std::optional<Check> check_of(const Lesson& lesson, const Tree& tree, const Spec& spec);

}  // namespace arbor
