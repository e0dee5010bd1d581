#pragma once

#include "workload/server/server_pool.h"

namespace arbor {

// What a server's profile is taken with. The references must outlive the call.
struct LiveRig {
  const Workshop& shop;
  const Baseline& baseline;
  ServerPool& pool;
  const QuestionMaker& questions;
  std::optional<EngineProfiler> engine;
};

// Profiles a server under its load, and not its start. The first way that works counts: the user's command; on a GPU,
// the engine's own profiler, then nsys or rocprofv3; else sampling, with py-spy where the server is Python.
Profile profile_live(const LiveRig& rig, const Version& version);

}  // namespace arbor
