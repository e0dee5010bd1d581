#pragma once

#include <nlohmann/json.hpp>
#include <optional>

#include "exec/gpus.h"
#include "exec/process.h"
#include "gate/gate.h"

namespace arbor {

// What a campaign and its jobs on a cluster say to each other. Both are the same binary, so none of it is a stored
// format.
using Packet = nlohmann::json;

// One line, which any bytes survive.
std::string line_of(const Packet& packet);
// Nothing for a line that something else has printed, or that is cut off.
std::optional<Packet> packet_in(std::string_view line);

// NOLINTBEGIN(readability-identifier-naming): the library looks for these names
void to_json(Packet& packet, const Allowance& allowance);
void from_json(const Packet& packet, Allowance& allowance);
void to_json(Packet& packet, const Run& run);
void from_json(const Packet& packet, Run& run);
void to_json(Packet& packet, const Slices& slices);
void from_json(const Packet& packet, Slices& slices);
void to_json(Packet& packet, const Finished& finished);
void from_json(const Packet& packet, Finished& finished);
void to_json(Packet& packet, const Gpu& gpu);
void from_json(const Packet& packet, Gpu& gpu);
// NOLINTEND(readability-identifier-naming)

// A packet has "failure", or else what was attempted.
Packet packet_of(const std::optional<Failure>& failure);
std::optional<Failure> failure_in(const Packet& packet);

Packet packet_of(const Judgement& judgement);
Judgement judgement_in(const Packet& packet);

}  // namespace arbor
