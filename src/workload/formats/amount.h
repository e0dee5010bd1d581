#pragma once

#include "config/spec.h"
#include "store/verdict.h"

namespace arbor {

// How much work a run says that it did. A comparison of two runs that did different work is void.

// The numbers of [objective] workload; or, where that is not set, those whose names say that they count work.
Metrics amounts_in(std::string_view output, const Spec& spec);

// Nothing if the candidate did the incumbent's work, going by the numbers `names`; else what differs.
std::optional<std::string> change_of_workload(std::string_view incumbent, std::string_view candidate,
                                              const Strings& names, const Spec& spec);

// For two reports of a serving tool, whatever differs between the versions: nothing unless the candidate completed
// fewer requests, or generated fewer tokens. A count that is not among `steady` varies by itself, so it may fall a
// little.
std::optional<std::string> less_served(std::string_view incumbent, std::string_view candidate, const Strings& steady);

}  // namespace arbor
