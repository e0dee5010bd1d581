#pragma once

#include "campaign/project.h"
#include "state/observer.h"
#include "store/store.h"

namespace arbor {

// Throws a usage Error if a campaign would start now and leave out uncommitted edits, other than those of `request`.
// For one that goes on, returns what it does not include, in sentences.
Strings check_sources(const Project& project, const Spec& spec, bool fresh, const Request& request = {});
// Of a campaign that starts now.
Header first_header(const Project& project, const Spec& spec);
// Throws a usage Error if a package is now found elsewhere, or has other compiled libraries.
void require_same_packages(const Spec& spec, const Header& header);

// Throws what a resume of the campaign would. Changes nothing.
void check_resumable(const Project& project, const Spec& spec);

// Opens the campaign, or starts one if there is none, or none that got as far as its baseline, or `fresh` is set.
// Throws a usage Error if `spec` no longer measures what the campaign measured. The caller holds the lock.
Store open_campaign(const Project& project, const Spec& spec, bool fresh, Observer& observer);

// See cancel_orphaned_work().
void cancel_jobs(const Project& project);

// Removes the campaign's folder, and its branch unless that holds changes. Returns what it did, in words.
std::string remove_campaign(const Project& project);

}  // namespace arbor
