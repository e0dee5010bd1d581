#pragma once

#include "support/fake_workload.h"

namespace arbor {

// Servers whose every start has a luck of its own, on a fake clock.
class FakeServers final : public Servers {
 public:
  explicit FakeServers(FakeClock& clock) : m_clock(clock) {}

  Attempt<Run> load(const Version& version, Seed seed, Side side, const LoadSpec& load) override;
  void renew(Side side) override { m_up.erase(side); }
  [[nodiscard]] bool fit_together() const override { return has_room_for_both; }
  [[nodiscard]] bool is_up(const Version& version, Side side) const override;

  std::function<Attempt<double>(const std::string& tree, int64_t concurrency)> throughput;
  std::function<double()> luck_of_start = [] { return 1; };
  double start_seconds = 20;  // a run takes 10
  bool has_room_for_both = true;
  int starts = 0;
  size_t most_at_once = 0;

 private:
  struct Start {
    std::string tree;
    double luck = 1;
  };

  FakeClock& m_clock;
  std::map<Side, Start> m_up;
};

// A FakeBench whose workload is a server. `load` is the [load] table's content.
struct FakeServerBench : FakeBench {
  explicit FakeServerBench(const std::string& load = "", uint64_t seed = 1);

  FakeServers servers{clock};
};

}  // namespace arbor
