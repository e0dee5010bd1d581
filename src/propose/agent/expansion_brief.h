#pragma once

#include "propose/agent/brief_context.h"
#include "propose/agent/reading_tools.h"

namespace arbor {

// What the writer of one expansion is told. Of the tree it holds the parent, a crossover's mate, and the nodes that the
// lineage recalls, and no other. The parent's roofline selects the hardware notes and the lessons.
std::string expansion_brief(const BriefContext& context, const Library& library, const Mandate& mandate, size_t bytes);

// The file that an expansion is about, where that is plain; else empty.
std::string sole_source(const BriefContext& context, const Mandate& mandate);

}  // namespace arbor
