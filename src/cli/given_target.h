#pragma once

#include "campaign/project.h"
#include "cli/commands.h"
#include "setup/init/proposal.h"

// --bench, --build, --check and --edit, which `init` and `run` share.
namespace arbor {

// Throws a usage Error for an empty --bench, or for what TOML cannot hold.
Answers answers_of(const Arguments& arguments);

// Throws a usage Error unless `text` is a valid configuration. It is for one that was made from `answers`.
void check_made_config(const Project& project, const std::string& text);

// The proposal's commands, one to a line.
std::string proposal_rows(const ConfigProposal& proposal);

// `project` with the configuration that this run is to use. Where that is not just the file's, `notes` say so.
// Nothing is written: the campaign stores its configuration once it has the lock and has accepted it.
Project configured_for_run(Project project, const Arguments& arguments, Strings& notes);

// The same for a command that stores nothing, and so needs no word of campaigns.
Project configured_for_compare(Project project, const Arguments& arguments, Strings& notes);

}  // namespace arbor
