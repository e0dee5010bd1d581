#include "support/fake_servers.h"

#include "workload/server/serving.h"

namespace arbor {

bool FakeServers::is_up(const Version& version, Side side) const {
  return m_up.contains(side) && m_up.at(side).tree == version.candidate.tree;
}

Attempt<Run> FakeServers::load(const Version& version, Seed /*seed*/, Side side, const LoadSpec& load) {
  if (!is_up(version, side)) {
    if (!has_room_for_both) m_up.clear();
    m_up[side] = {version.candidate.tree, luck_of_start()};
    most_at_once = std::max(most_at_once, m_up.size());
    ++starts;
    m_clock.advance(start_seconds);
  }
  m_clock.advance(10);
  return throughput(version.candidate.tree, load.concurrency).map([&](double rate) {
    Run run = timed(
        10, 1, {{"output_throughput_per_gpu", rate * m_up.at(side).luck}, {"accuracy", 1}, {"total_input_tokens", 0}});
    run.start_seconds = start_seconds;
    return run;
  });
}

FakeServerBench::FakeServerBench(const std::string& load, uint64_t seed) : FakeBench("", seed) {
  spec = read_spec("[serve]\ncommand = 'fake'\n[load]\n" + load, {});
  workload.servers = &servers;
  workload.program = [this](const FakeWorkload::Occasion& run) {
    return servers.load({run.candidate}, run.seed, Side::candidate, load_of(spec));
  };
}

}  // namespace arbor
