#include "build/build_cache.h"

#include <nlohmann/json.hpp>

namespace arbor {

// NOLINTBEGIN: the library's macros
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Compilation, toolchains, sources, objects, programs, common_flags, calls,
                                   unoptimised_calls, tracks_headers)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Build, checkout, tree, knobs, settings, c_flags, padding, code, compilation,
                                   products, seconds)
// NOLINTEND

namespace {

constexpr int k_usual_spares = 3;
constexpr int k_most_spares = 16;

fs::path record_of(const Checkout& checkout) {
  return checkout.folder / "build.cbor";  // not JSON, as paths need not be Unicode
}

}  // namespace

std::string packed(const Build& build) {
  std::string bytes;
  nlohmann::json::to_cbor(build, bytes);
  return bytes;
}

Build unpacked_build(const std::string& bytes) {
  return nlohmann::json::from_cbor(bytes).get<Build>();
}

BuildCache::BuildCache(const Checkouts& checkouts) : m_checkouts(checkouts) {
  Strings names{k_seed, k_original};
  for (int number = 1; number <= k_most_spares; ++number) names.push_back(std::to_string(number));
  for (const std::string& name : names) {
    const fs::path record = record_of(checkouts.named(name));
    try {
      if (fs::exists(record)) m_builds.push_back(std::make_shared<Build>(unpacked_build(read_file(record))));
    } catch (const nlohmann::json::exception&) {
      fs::remove(record);  // it is only a cache
    }
  }
}

std::shared_ptr<const Build> BuildCache::in(const std::string& name) const {
  const auto build = std::ranges::find(m_builds, name, &Build::checkout);
  return build == m_builds.end() ? nullptr : *build;
}

std::shared_ptr<const Build> BuildCache::find(const Build& wanted) {
  const auto inputs = [](const Build& build) {
    return std::tie(build.tree, build.knobs, build.settings, build.padding);
  };
  const auto build =
      std::ranges::find_if(m_builds, [&](const auto& known) { return inputs(*known) == inputs(wanted); });
  if (build == m_builds.end()) return nullptr;
  m_builds.splice(m_builds.end(), m_builds, build);
  return m_builds.back();
}

std::string BuildCache::vacate() {
  int unused = 1;
  while (in(std::to_string(unused))) ++unused;
  const auto idle = std::ranges::find_if(m_builds, [](const auto& build) {
    return build.use_count() == 1 && build->checkout != k_seed && build->checkout != k_original;
  });
  if (unused <= k_usual_spares || idle == m_builds.end()) return std::to_string(unused);
  std::string name = (*idle)->checkout;
  forget(name);
  return name;
}

void BuildCache::forget(const std::string& name) {
  fs::remove(record_of(m_checkouts.named(name)));
  std::erase_if(m_builds, [&](const auto& build) { return build->checkout == name; });
}

std::shared_ptr<const Build> BuildCache::add(Build build) {
  write_file(record_of(m_checkouts.named(build.checkout)), packed(build));
  return m_builds.emplace_back(std::make_shared<Build>(std::move(build)));
}

}  // namespace arbor
