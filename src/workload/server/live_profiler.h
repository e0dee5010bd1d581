#pragma once

#include "workload/server/server_pool.h"

namespace arbor {

// Profiles a server under its load, and not its start. The first way that works counts: the user's command; on a GPU,
// the engine's own profiler, then nsys or rocprofv3; else sampling, with py-spy where the server is Python.
Profile profile_live(Commands& commands, ServerPool& pool, const QuestionMaker& questions,
                     const std::optional<EngineProfiler>& engine, const Version& version);

}  // namespace arbor
