#pragma once

#include <optional>

#include "base/files.h"
#include "exec/gpus.h"
#include "store/candidate.h"

namespace arbor {

// Some GPUs, which no other Arbor on this machine uses while this lasts.
class GpuLease {
 public:
  [[nodiscard]] size_t size() const { return m_held.size(); }
  // Shows a command just these.
  void apply_to(Environment& variables) const;

  // Gives back those on which the server has taken no memory to speak of. One always stays.
  void keep_those_in_use();
  // Call once the server has ended. Throws a machine Error if its memory is still taken after `seconds`.
  void await_release(double seconds) const;

 private:
  friend class GpuPool;
  struct Held {
    Gpu gpu;  // as it was before the server started
    Descriptor lock;
  };

  // For each, how much more of its memory is in use now.
  [[nodiscard]] std::vector<double> growth() const;

  std::vector<Held> m_held;
};

// The GPUs that a campaign may use: those that `variables` leave visible, and of them the idle ones, if any are.
class GpuPool {
 public:
  explicit GpuPool(const Environment& variables);

  [[nodiscard]] const std::vector<Gpu>& gpus() const { return m_gpus; }
  // `count` free GPUs, at random so that none favours a side; or for 0, all that are free. Nothing if too few are.
  std::optional<GpuLease> lease(size_t count);

 private:
  std::vector<Gpu> m_gpus;
};

}  // namespace arbor
