#pragma once

#include "config/spec.h"
#include "config/table.h"

namespace arbor {

ServeSpec parse_serve(const Table& table, const SpecContext& context);
LoadSpec parse_load(const Table& table, const SpecContext& context);

// Refuses a metric that no load gives, as a mistake in `key`.
void check_serving_metric(const std::string& metric, const Table& table, const std::string& key);
// Checks the limits, and adds the limit on accuracy where the user has set none.
void complete_for_serving(Spec& spec, const Table& objective);

}  // namespace arbor
