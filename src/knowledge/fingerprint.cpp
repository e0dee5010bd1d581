#include "knowledge/fingerprint.h"

#include <algorithm>
#include <set>

namespace arbor {
namespace {

double overlap(const std::set<std::string>& a, const std::set<std::string>& b) {
  const auto shared =
      static_cast<double>(std::ranges::count_if(a, [&](const std::string& item) { return b.contains(item); }));
  return a.empty() && b.empty() ? 1 : shared / (static_cast<double>(a.size() + b.size()) - shared);
}

}  // namespace

Fingerprint fingerprint_of(const std::string& name, const Spec& spec, const std::set<std::string>& toolchains,
                           const Profile& profile, const Hardware& hardware) {
  Fingerprint print{.name = name,
                    .objective = (spec.objective.goal == Goal::min ? "min " : "max ") + spec.objective.metric,
                    .words = {name},
                    .toolchains = toolchains,
                    .architecture = hardware.architecture,
                    .cpu = hardware.cpu,
                    .gpu = hardware.gpus.empty() ? "" : hardware.gpus[0],
                    .cores = hardware.cores};
  for (const Knob& knob : spec.knobs) print.knobs.insert(knob.name);
  for (const auto word : split(spec.workload.command, " \t\n;&|<>()'\"=/$")) print.words.emplace(word);
  for (const Bottleneck& bottleneck : profile.bottlenecks) {
    if (bottleneck.share >= 0.03 && profile.samples >= 50) print.hot_spots.insert(bottleneck.name);
  }
  return print;
}

double similarity(const Fingerprint& a, const Fingerprint& b) {
  // Knobs and hot spots say most, where there are any.
  const double of_knobs = a.knobs.empty() && b.knobs.empty() ? 0 : 3;
  const double of_hot_spots = a.hot_spots.empty() && b.hot_spots.empty() ? 0 : 3;
  const double workload =
      (of_knobs * overlap(a.knobs, b.knobs) + of_hot_spots * overlap(a.hot_spots, b.hot_spots) +
       overlap(a.words, b.words) + 0.5 * overlap(a.toolchains, b.toolchains) + (a.objective == b.objective ? 0.5 : 0)) /
      (of_knobs + of_hot_spots + 2);
  const double hardware = (a.architecture == b.architecture ? 0.3 : 0) + (a.cpu == b.cpu ? 0.25 : 0) +
                          (a.gpu == b.gpu ? 0.3 : 0) +
                          0.15 * std::min(a.cores, b.cores) / std::max({a.cores, b.cores, 1});
  return workload * (0.7 + 0.3 * hardware);
}

bool tunes_alike(const Fingerprint& a, const Fingerprint& b) {
  return !a.knobs.empty() && a.objective == b.objective && overlap(a.knobs, b.knobs) >= 0.6;
}

}  // namespace arbor
