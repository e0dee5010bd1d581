#pragma once

#include <set>

#include "config/spec.h"
#include "exec/hardware.h"
#include "store/records.h"

namespace arbor {

// The workload and the hardware of a campaign: where its lessons held.
struct Fingerprint {
  std::string name;  // for people
  std::string objective;
  std::set<std::string> knobs, words, toolchains, hot_spots;
  std::string architecture, cpu, gpu;
  int cores = 1;
  std::set<std::string> repository;  // its marks; none where release 0.1.0 stored it
};

Fingerprint fingerprint_of(const std::string& name, const Spec& spec, const std::set<std::string>& toolchains,
                           const Profile& profile, const Hardware& hardware);

// From 0 to 1. Other hardware takes at most 30% off.
double similarity(const Fingerprint& a, const Fingerprint& b);
// Whether the one's knob values can mean anything to the other.
bool tunes_alike(const Fingerprint& a, const Fingerprint& b);

}  // namespace arbor
