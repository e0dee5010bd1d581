#pragma once

#include "cli/commands.h"
#include "cli/json_parts.h"
#include "knowledge/lesson.h"

namespace arbor {

// `arbor kb`, which needs no repository.
Answer kb_command(const Arguments& arguments);

Json lessons_json(const std::vector<Lesson>& lessons);

}  // namespace arbor
