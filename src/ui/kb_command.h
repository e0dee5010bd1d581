#pragma once

#include "ui/commands.h"

namespace arbor {

// `arbor kb`, which needs no repository.
Answer kb_command(const Arguments& arguments);

}  // namespace arbor
