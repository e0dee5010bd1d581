#pragma once

#include "campaign/drift.h"
#include "campaign/project.h"
#include "store/store.h"

namespace arbor {

// Opens the campaign to read it, which never disturbs one that is running. Throws a usage Error if there is none.
Store read_campaign(const Project& project);

// Where a campaign stands.
struct Summary {
  std::string state;  // "running", "interrupted" or "finished"
  Header header;
  Spec spec;  // as the campaign last read it
  Spent spent;
  Outlook outlook;  // empty unless it is running
  int nodes = 0;
  std::map<NodeId, Node> kept;  // the root too, once it is measured
  std::vector<Keep> keeps;
  Node best;
  std::optional<Proof> proof;    // if it is of the best version
  std::optional<Effect> effect;  // of the best version against the original, if they were ever compared
  Claims claims;                 // all six: the proof's, or before it what was seen of the keeps
  Drift drift;
  std::optional<Node> unfinished;
  size_t jobs = 0;  // candidates that are out on a cluster, or wait to be submitted again
  Strings warnings;
  Strings escalations;
  std::map<std::string, Bill> bills;  // by role
  Bill bill;                          // their sum
};

Summary summarise(const Project& project);

}  // namespace arbor
