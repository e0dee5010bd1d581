#pragma once

#include <nlohmann/json.hpp>
#include <optional>

#include "evaluate/evaluate.h"
#include "exec/gpus.h"
#include "exec/process.h"

namespace arbor {

// What a campaign and its jobs on a cluster say to each other. Both are the same binary, so none of it is a stored
// format.
using Packet = nlohmann::json;

// One line, which any bytes survive.
std::string line_of(const Packet& packet);
// Nothing for a line that something else has printed, or that is cut off.
std::optional<Packet> packet_in(std::string_view line);

// NOLINTBEGIN(readability-identifier-naming): the library looks for these names
void to_json(Packet&, const Allowance&);
void from_json(const Packet&, Allowance&);
void to_json(Packet&, const Run&);
void from_json(const Packet&, Run&);
void to_json(Packet&, const Slices&);
void from_json(const Packet&, Slices&);
void to_json(Packet&, const Stops&);
void from_json(const Packet&, Stops&);
void to_json(Packet&, const Finished&);
void from_json(const Packet&, Finished&);
void to_json(Packet&, const Gpu&);
void from_json(const Packet&, Gpu&);
// NOLINTEND(readability-identifier-naming)

// A packet has "failure", or else what was attempted.
Packet packet_of(const std::optional<Failure>& failure);
std::optional<Failure> failure_in(const Packet& packet);

Packet packet_of(const Judgement& judgement);
Judgement judgement_in(const Packet& packet);

}  // namespace arbor
