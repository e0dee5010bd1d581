#pragma once

#include <list>

#include "build/version.h"
#include "exec/checkouts.h"

namespace arbor {

std::string packed(const Build& build);
Build unpacked_build(const std::string& bytes);

// Remembers which checkout holds which build, across kills: a checkout has a record only while its build is whole.
class BuildCache {
 public:
  static constexpr const char* k_seed = Checkouts::k_seed;        // the sources before any build
  static constexpr const char* k_original = k_original_checkout;  // never reused

  explicit BuildCache(const Checkouts& checkouts);

  // The build in the checkout `name`, or null.
  [[nodiscard]] std::shared_ptr<const Build> in(const std::string& name) const;
  // A finished build of the same inputs as `wanted`, or null.
  std::shared_ptr<const Build> find(const Build& wanted);

  // The name of a checkout to build in: the one unused for longest, or a new one.
  std::string vacate();
  void forget(const std::string& name);
  std::shared_ptr<const Build> add(Build build);

 private:
  const Checkouts& m_checkouts;
  std::list<std::shared_ptr<const Build>> m_builds;  // the latest used last
};

}  // namespace arbor
