#pragma once

#include "campaign/project.h"

namespace arbor {

// arbor.toml, read and checked.
struct Configuration {
  // `given` has what the command line says of models.
  explicit Configuration(const Project& project, const SpecContext& given = {});

  std::string text;
  std::vector<Playbook> playbooks;
  Spec spec;
};

// In any case of letters. Throws a usage Error if there is none.
const Knob& knob_named(const std::string& name, const Spec& spec);
// `typed` with each name and value as `spec` spells it. Throws a usage Error if one is not there.
KnobValues checked_knobs(const KnobValues& typed, const Spec& spec);

}  // namespace arbor
