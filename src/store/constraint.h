#pragma once

#include <vector>

#include "store/node.h"

namespace arbor {

// Every knob's value, and each setting's id under its group in brackets: what a constraint can speak of.
using Traits = std::map<std::string, std::string>;

Traits traits_of(const KnobValues& all_knobs, const Settings& settings);

struct Condition {
  std::string name;
  std::string relation;  // "=", ">=" or "<="; in the user's, also "!=", ">" or "<"
  std::string value;

  bool operator==(const Condition&) const = default;
  [[nodiscard]] bool holds(const Traits& traits) const;
};

// Rules out the versions that meet all of its conditions. Only the user's does so without evidence.
struct Constraint {
  std::vector<Condition> conditions;
  std::string cause;
  std::vector<NodeId> evidence;
  bool is_users = false;

  bool operator==(const Constraint&) const = default;
  [[nodiscard]] bool forbids(const Traits& traits) const;
  [[nodiscard]] std::string text() const;
};

bool is_forbidden(const Traits& traits, const std::vector<Constraint>& constraints);

}  // namespace arbor
