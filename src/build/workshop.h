#pragma once

#include "build/commands.h"

namespace arbor {

// What builds, profiles and servers are made with. Each must outlive it.
struct Workshop {
  const Spec& spec;
  const Repository& repository;
  Checkouts& checkouts;
  Commands& commands;
  Meter& meter;
};

}  // namespace arbor
