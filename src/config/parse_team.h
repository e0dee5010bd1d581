#pragma once

#include "config/spec.h"
#include "config/table.h"

namespace arbor {

// Reads [model] and [agent], with what the command line says in `context`.
Team parse_team(const Table& root, const SpecContext& context);

// Reads { input, output, cached, cache_write }, or 0 for a model that costs nothing.
std::optional<Price> parse_price(const Table& owner, const std::string& key);

// The keys of any one model's table.
const Strings& model_keys();

}  // namespace arbor
