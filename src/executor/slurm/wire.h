#pragma once

#include <nlohmann/json.hpp>

#include "executor/evaluator.h"
#include "store/json_fields.h"

namespace arbor {

// What a campaign and its jobs on a cluster say to each other. Both are the same binary, so none of it is a stored
// format.
using Packet = nlohmann::json;

// One line, which any bytes survive.
std::string line_of(const Packet& packet);
// Nothing for a line that something else has printed, or that is cut off.
std::optional<Packet> packet_in(std::string_view line);

// NOLINTBEGIN: the library's macros
ARBOR_HAS_FIELDS(Header)
ARBOR_HAS_FIELDS(Baseline)
ARBOR_HAS_FIELDS(Candidate)
ARBOR_HAS_FIELDS(Failure)
ARBOR_HAS_FIELDS(Pair)
ARBOR_HAS_FIELDS(Profile)
ARBOR_HAS_FIELDS(Allowance)
ARBOR_HAS_FIELDS(Calibration)
ARBOR_HAS_FIELDS(EvalRequest)
ARBOR_HAS_FIELDS(Evaluation)
ARBOR_HAS_FIELDS(Finished)
ARBOR_HAS_FIELDS(Original)
ARBOR_HAS_FIELDS(ShellCommand)
ARBOR_HAS_FIELDS(Version)
// NOLINTEND

}  // namespace arbor
