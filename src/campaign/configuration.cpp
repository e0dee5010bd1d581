#include "campaign/configuration.h"

#include "base/error.h"
#include "exec/private_text.h"
#include "exec/process.h"
#include "propose/agent/model_pool.h"

namespace arbor {

Configuration::Configuration(const Project& project, const SpecContext& given)
    : text(project.read_config()),
      playbooks(load_playbooks(arbor_home() / "playbooks")),
      spec(project.parse_config(text, playbooks, given)) {
  spec.sandbox.withheld = guard_keys(spec.team, host_environment());
  std::ignore = project.repository().head();  // before anything is written
  if (spec.team.writes_code()) guard_private_text(project.repository(), spec.target.roots);
}

const Knob& knob_named(const std::string& name, const Spec& spec) {
  Strings names;
  for (const Knob& knob : spec.knobs) names.push_back(knob.name);
  const std::string closest = spec.find_knob(name) == nullptr ? nearest(name, names) : name;
  if (closest.empty() || lower(closest) != lower(name)) {
    throw Error(Fault::usage, "{} has no knob \"{}\". {}", spec.file, excerpt(name),
                names.empty() ? "Declare it as [knobs.NAME]" : fmt::format("Did you mean \"{}\"?", closest));
  }
  return *spec.find_knob(closest);
}

KnobValues checked_knobs(const KnobValues& typed, const Spec& spec) {
  KnobValues values;
  for (const auto& [name, value] : typed) {
    const Knob& knob = knob_named(name, spec);
    const auto accepted = knob.accept(value);
    if (!accepted) {
      throw Error(Fault::usage, "{} cannot be \"{}\". It must be {}; to allow more, edit {}", knob.name, excerpt(value),
                  knob.describe(), spec.file);
    }
    values[knob.name] = *accepted;
  }
  return values;
}

}  // namespace arbor
