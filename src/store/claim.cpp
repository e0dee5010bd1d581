#include "store/claim.h"

#include <fmt/core.h>

#include <array>

namespace arbor {
namespace {

constexpr std::array k_names{"faster", "same_answer", "guards_work", "work_done", "nothing_worse", "reproduces"};

}  // namespace

std::string name_of(ClaimName name) {
  return k_names.at(static_cast<size_t>(name));
}

std::string standing_of(const Claim& claim) {
  if (!claim.holds) return "not checked";
  return *claim.holds ? "holds" : "fails";
}

std::string describe(const Claim& claim) {
  return fmt::format("{}: {} ({})", name_of(claim.name), standing_of(claim), claim.evidence);
}

void record(Claims& claims, Claim claim) {
  std::erase_if(claims, [&](const Claim& earlier) { return earlier.name == claim.name; });
  claims.push_back(std::move(claim));
}

Claims all_six(const Claims& claims) {
  Claims all;
  for (size_t i = 0; i < k_names.size(); ++i)
    all.push_back({static_cast<ClaimName>(i), std::nullopt, "it was not examined"});
  for (const Claim& claim : claims) all.at(static_cast<size_t>(claim.name)) = claim;
  return all;
}

}  // namespace arbor
