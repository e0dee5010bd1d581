#pragma once

#include "knowledge/advice.h"
#include "knowledge/knowledge_base.h"

namespace arbor {

// What the knowledge base has to say to one campaign.
struct Recollection {
  Advice advice;
  std::vector<Lesson> lessons;  // the most telling first
};

// From the campaigns that are most like `campaign`, but for itself.
Recollection recall(const KnowledgeBase& knowledge, const KnownCampaign& campaign);

// The two halves of that which have no effect.
std::vector<Precedent> precedents_in(const std::vector<Trial>& trials);
std::map<std::string, Odds> odds_in(const std::vector<Trial>& trials);

}  // namespace arbor
