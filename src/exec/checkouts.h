#pragma once

#include <optional>
#include <set>

#include "exec/live_copy.h"
#include "exec/roots.h"
#include "exec/sandbox.h"

namespace arbor {

// A private version of the repository, with its share of the caches.
struct Checkout {
  fs::path folder;
  fs::path seed;  // the checkout that lies under it; empty if it is whole by itself

  // The lowest layer has hard links to the user's large data.
  [[nodiscard]] Layers sources() const {
    if (seed.empty()) return {{folder / "data", folder / "sources"}};
    return {{seed / "data", seed / "sources", folder / "sources"}, 2};
  }
  [[nodiscard]] fs::path training() const { return folder / "training"; }  // records for profile-guided optimisation
};

enum class Side { incumbent, candidate };

// What a command may leave behind.
enum class Access {
  setup,      // everything, with the network
  build,      // everything
  training,   // records for profile-guided optimisation
  warm_up,    // the user's caches, for its own side
  throwaway,  // nothing
  agent,      // everything, in a whole checkout, while other commands run
};

// Data and installed packages, which are large and which a build seldom changes.
bool is_better_mounted(const fs::path& path);
bool is_installed_packages(const fs::path& folder);
// Whether `path`, from `top`, is in a folder that a build tool has marked as its own.
bool is_in_build_folder(const fs::path& top, const fs::path& path);

// What checkouts got from the user's tree, and not from git.
struct Untracked {
  Strings files;
  Strings borrowed;  // mounted, and not copied
};

// Of those in `folder`; nothing if none has been filled.
std::optional<Untracked> untracked_in_checkouts(const fs::path& folder);

// Makes checkouts, and shows them to commands: at the user's own repository path, where the sandbox has mounts.
class Checkouts {
 public:
  static constexpr const char* k_seed = "seed";
  static constexpr const char* k_revision = "revision";

  // The references must outlive this object.
  Checkouts(const Repository& repository, const SandboxSpec& spec, const std::vector<SourceRoot>& roots,
            fs::path folder);

  [[nodiscard]] const Sandbox& sandbox() const { return m_sandbox; }
  // All but those two lie on the seed.
  [[nodiscard]] Checkout named(const std::string& name) const;

  // Fills `seed` with the sources, and with what a build may need that git does not track. Returns warnings.
  Strings fill(const Checkout& seed, const BaseRevision& revision, const Spec& spec);

  // Makes `to` equal to `from`, times included, so that a build in it is as warm.
  void copy(const Checkout& from, const Checkout& to) const;

  // The same for a model or an agent, without the user's untracked files but for those of `tree` and the build's
  // `products`.
  void copy_content(const Checkout& from, const Checkout& to, const std::string& tree,
                    const std::set<std::string>& products) const;
  // Likewise into a whole checkout, in which git can tell what an agent has changed.
  [[nodiscard]] Checkout copy_for_agent(const Checkout& from, int seat, const std::string& tree,
                                        const std::set<std::string>& products) const;
  // A folder on the host with its sources but for shared data, until the next call.
  fs::path spell_out(const Checkout& checkout);

  // A job that runs `command` in `checkout`. Only one job for each side may be alive at a time, and without mounts only
  // one at all. An agent's does not count.
  [[nodiscard]] Job job(const Checkout& checkout, const std::string& command, Access access, Side side,
                        std::vector<Mount> mounts = {}, Privileges privileges = {});
  // Call after a setup or build job, before the next job is made.
  void keep_written();
  // Call after a setup job too. It keeps what that has made in a stand-in for the home folder.
  void keep_home(const Checkout& checkout);
  // Whether that side's latest warm-up wrote to a cache.
  [[nodiscard]] bool has_filled_caches(Side side);
  // Ends the warm-up of a job that lives on and is paused. It still sees what it writes from now on; no later job does.
  void seal_caches(Side side);
  // The next job starts its warm-up from a copy of that side's sealed caches, and not from none.
  void pass_on_caches(Side side) { m_donor = side; }

  // Paths as commands see them.
  [[nodiscard]] fs::path root() const;
  [[nodiscard]] fs::path inside(const fs::path& folder) const { return m_sandbox.inside(folder); }
  // Of a path in a candidate's tree.
  [[nodiscard]] fs::path as_seen(const std::string& path) const { return seen_from(root(), path); }

  // Where Arbor finds the file that a command in `checkout` knows as `path`.
  [[nodiscard]] fs::path outside(const Checkout& checkout, const fs::path& path) const;

  // Untracked paths that are mounted and not copied.
  [[nodiscard]] const Strings& borrowed() const { return m_untracked.borrowed; }

 private:
  struct Cache {
    fs::path path;
    bool warms = false;        // a warm-up run may fill it
    bool starts_cold = false;  // what the user has in it is not worth a copy
  };

  [[nodiscard]] fs::path origin(const std::string& path) const { return host_path(path, m_repository.root(), m_roots); }
  [[nodiscard]] fs::path seen_from(const fs::path& top, const std::string& path) const;
  [[nodiscard]] fs::path lent_objects(const SourceRoot& other) const;
  [[nodiscard]] bool is_in_package(const std::string& path) const;
  // All that checkouts depend on, other than the sources.
  [[nodiscard]] std::string layout() const;
  void find_caches();

  // Makes the folders at and below `path`, and lists their files.
  void gather(const std::string& path, const fs::path& sources, Strings& files);
  void bring(const Strings& entries, const Checkout& seed, Strings& warnings);
  void bring_submodule(const std::string& path, const fs::path& sources);
  void lend(const std::string& path, const fs::path& sources);
  // By the user's own copy of the data. Throws a usage Error for one that has none, and that the commands may read.
  void replace_lfs_pointers(const Strings& tracked, const fs::path& sources, const Spec& spec) const;

  [[nodiscard]] static fs::path layer(const Checkout& checkout, const Cache& cache);
  [[nodiscard]] fs::path warm_layer(Side side, const Cache& cache) const;
  [[nodiscard]] Layers cache_layers(const Checkout& checkout, const Cache& cache, Access access, Side side) const;
  [[nodiscard]] Mount mount(Layers layers, bool is_kept, const fs::path& target, const fs::path& live,
                            const fs::path& shared = {});
  [[nodiscard]] std::vector<Mount> mounts_of_origin(const fs::path& top, Privileges& privileges) const;
  void point_python_at(const fs::path& top, Environment& variables) const;

  const Repository& m_repository;
  const SandboxSpec& m_spec;
  const std::vector<SourceRoot>& m_roots;
  fs::path m_folder;
  Sandbox m_sandbox;
  std::map<std::string, fs::path> m_root_objects;
  std::vector<Cache> m_caches;
  std::vector<fs::path> m_home_files;  // that setup has made in a stand-in for the home folder
  Untracked m_untracked;
  std::map<fs::path, LiveCopy> m_live;
  std::vector<LiveCopy*> m_unsaved;  // in which the last job writes for good
  Access m_last_access = Access::throwaway;
  std::map<Side, fs::path> m_warmed;  // the checkout whose warm-up each side's caches hold
  std::optional<Side> m_donor;
};

}  // namespace arbor
