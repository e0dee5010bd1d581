#pragma once

#include "build/build_cache.h"
#include "build/commands.h"
#include "build/frozen.h"

namespace arbor {

// Makes `sources`, which hold the tree `earlier`, hold `tree`. Returns the files that it wrote.
Strings bring_to(const std::string& tree, const std::string& earlier, const Repository& repository,
                 const Layers& sources);

// Builds candidates in warm checkouts, rebuilding what a change reaches and no more.
class Builder {
 public:
  // `knob_rebuilds` remembers which knobs the build reads.
  Builder(Commands& commands, std::map<std::string, bool>& knob_rebuilds);

  // Call first. Runs setup and the first build, unless their results are still there.
  Attempt<Version> build_original(const BaseRevision& revision, Strings& warnings);

  Attempt<Version> build(const Candidate& candidate, const Version& from);

 private:
  // How much of an earlier build has to be made again.
  enum class Staleness { sources, links, objects, everything };

  // A build under way.
  struct Work {
    const Candidate& candidate;
    Build build;
    Checkout checkout;
    Strings edited;  // since the build that it started from
    bool has_new_c_flags = false;
  };

  Attempt<Version> build_revision(const Candidate& candidate);
  std::optional<Failure> set_up(const Checkout& checkout, const BaseRevision& revision, Strings& warnings);
  [[nodiscard]] Build inputs_of(const Candidate& candidate);
  bool is_read_by_build(const Knob& knob);
  bool changes_products(const Knob& knob);

  void start_from(Work& work, const Build& earlier) const;
  void spoil(Work& work, Staleness staleness) const;
  std::optional<Failure> make(Work& work, Staleness staleness, bool training);
  Attempt<Compilation> run_build(Work& work, bool training);
  std::optional<Failure> train(Work& work, Staleness staleness);
  std::optional<Failure> rewrite_programs(Work& work, const std::string& script);
  std::set<fs::path> folders_that_bench_loads(const Work& work);
  void compile_python(const Work& work);

  Commands& m_commands;
  std::map<std::string, bool>& m_knob_rebuilds;
  BuildCache m_cache;
  std::shared_ptr<const Build> m_original;
  RootHistories m_roots;
  FrozenFiles m_frozen;
  std::optional<fs::path> m_uncompiled;
};

}  // namespace arbor
