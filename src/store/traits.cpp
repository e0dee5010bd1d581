#include "store/traits.h"

#include <algorithm>

namespace arbor {

Traits traits_of(const Candidate& candidate, const Spec& spec) {
  return traits_of(spec.all_knobs(candidate.knobs), candidate.settings);
}

Traits traits_after(const Change& change, const Candidate& from, const Spec& spec) {
  Traits traits = traits_of(change.knobs, change.settings);
  traits.merge(traits_of(from, spec));
  return traits;
}

bool is_applicable(const Change& change, const Candidate& from, const Spec& spec) {
  const Change before{.knobs = spec.all_knobs(from.knobs), .settings = from.settings};
  Change after = before;
  after.add(change);
  return after != before &&
         std::ranges::all_of(change.knobs, [&](const auto& knob) { return spec.accepts(knob.first, knob.second); });
}

}  // namespace arbor
