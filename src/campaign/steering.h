#pragma once

#include "campaign/session.h"

namespace arbor {

// The user's orders to a campaign.

// "BATCH >= 64 with THREADS = 1", or a playbook step's id. Throws a usage Error if it names nothing in the
// configuration, or would rule out the original.
std::vector<Condition> conditions_from(const std::string& typed, const Spec& spec,
                                       const std::vector<Playbook>& playbooks);

enum class Delivery { done, queued, not_running };

// Gives a search that is running the order, and waits a moment for it to be taken. With none running, carries it out;
// a pause or a resume then means nothing. A stop returns once the closing proof is over.
Delivery deliver(const Project& project, const Order& order, Observer& observer);

}  // namespace arbor
