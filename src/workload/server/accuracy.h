#pragma once

#include "workload/server/agreement.h"
#include "workload/server/server_pool.h"

namespace arbor {

// Holds servers to the original's answers; docs/tune-a-server.md has the definition.
class AccuracyGate {
 public:
  struct Result {
    double accuracy = 1;
    double seconds = 0;
    std::string damage;  // that the mean hides
  };

  // The references must outlive it.
  AccuracyGate(Commands& commands, ServerPool& pool);

  // Each version is measured once.
  Attempt<Result> measure(const Version& version, Side side, const Version& original);

  // The reference's own answers, with the odds of other tokens where it will tell them.
  Attempt<Completions> ask_with_odds(Questions questions, const Version& version, Side side);
  // What is wrong with answers to the load, whose references are the incumbent's.
  [[nodiscard]] std::optional<std::string> damage_under_load(const Agreement& agreement) const;

 private:
  Attempt<Result> compare(const Version& version, Side side, const Version& original);
  Attempt<Result> run_command(const Version& version, Side side);
  std::optional<Failure> extend_reference(size_t count, const Version& original, Side side);
  [[nodiscard]] Questions questions(size_t first, size_t last) const;
  [[nodiscard]] Pace pace_for(const Questions& questions) const;
  // What a token may lose on average, under the limits on accuracy.
  [[nodiscard]] double allowed_loss() const;
  // A user who has lowered the limit has accepted some damage.
  [[nodiscard]] bool is_strict() const { return allowed_loss() < 0.0101; }

  Commands& m_commands;
  const Baseline& m_baseline;
  ServerPool& m_pool;
  int64_t m_length;  // of each answer
  fs::path m_file;   // the reference outlasts a resume
  Completions m_reference;
  bool m_tells_odds = false;
  bool m_streams_odds = true;
  std::map<std::string, Result> m_results;  // by the stored form of a candidate
};

}  // namespace arbor
