#pragma once

#include <optional>
#include <set>

#include "exec/roots.h"
#include "exec/sandbox.h"

namespace arbor {

// A private copy of the repository, with its share of the caches.
struct Checkout {
  fs::path folder;

  [[nodiscard]] fs::path sources() const { return folder / "sources"; }
  // In the first checkout only: hard links to the user's large data, a layer that lies under every checkout's sources.
  [[nodiscard]] fs::path data() const { return folder / "data"; }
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

// Makes checkouts, and shows them to commands at the user's own repository path.
class Checkouts {
 public:
  static constexpr const char* k_seed = "seed";

  // The references must outlive this object.
  Checkouts(const Repository& repository, const SandboxSpec& spec, const std::vector<SourceRoot>& roots,
            fs::path folder);

  [[nodiscard]] const Sandbox& sandbox() const { return m_sandbox; }
  [[nodiscard]] Checkout named(const std::string& name) const { return {m_folder / name}; }

  // Fills `seed` with the sources, and with what a build may need that git does not track. Returns warnings.
  Strings fill(const Checkout& seed, const BaseRevision& revision, const Spec& spec);

  // Makes `to` equal to `from`, times included, so that a build in it is as warm.
  void copy(const Checkout& from, const Checkout& to) const;

  // The same for a model or an agent, without the user's untracked files but for those of `tree` and the build's
  // `products`.
  void copy_content(const Checkout& from, const Checkout& to, const std::string& tree,
                    const std::set<std::string>& products) const;

  // A job that runs `command` in `checkout`. Only one job for each side may be alive at a time.
  [[nodiscard]] Job job(const Checkout& checkout, const std::string& command, Access access, Side side,
                        std::vector<Mount> mounts = {}, Privileges privileges = {});
  // Whether that side's latest warm-up wrote to a cache.
  [[nodiscard]] bool has_filled_caches(Side side) const;
  // Ends the warm-up of a job that lives on and is paused. It still sees what it writes from now on; no later job does.
  void seal_caches(Side side) const;
  // The next job starts its warm-up from a copy of that side's sealed caches, and not from none.
  void pass_on_caches(Side side) { m_donor = side; }
  // Where a setup or build job in `checkout` writes, and what to call after it.
  [[nodiscard]] fs::path written_at(const Checkout& checkout) const {
    return m_sandbox.isolates() ? checkout.sources() : root();
  }
  void keep_written(const Checkout& checkout) const;

  // Paths as commands see them.
  [[nodiscard]] fs::path root() const;
  [[nodiscard]] fs::path inside(const fs::path& folder) const;
  // Of a path in a candidate's tree.
  [[nodiscard]] fs::path as_seen(const std::string& path) const { return host_path(path, root(), m_roots); }

  // Where Arbor finds the file that a command in `checkout` knows as `path`.
  [[nodiscard]] fs::path outside(const Checkout& checkout, const fs::path& path) const;

  // Untracked paths that are mounted and not copied.
  [[nodiscard]] const Strings& borrowed() const { return m_borrowed; }

 private:
  struct Cache {
    fs::path path;
    bool warms = false;  // a warm-up run may fill it
  };

  [[nodiscard]] fs::path origin(const std::string& path) const { return host_path(path, m_repository.root(), m_roots); }
  [[nodiscard]] bool is_in_package(const std::string& path) const;
  void find_caches();
  // Makes the folders at and below `path`, and lists their files.
  void gather(const std::string& path, const Checkout& seed, Strings& files);
  void bring(const Strings& files, const Checkout& seed);
  void bring_submodule(const std::string& path, const Checkout& seed);
  // By the user's own copy of the data. Throws a usage Error for one that has none, and that the commands may read.
  void replace_lfs_pointers(const Strings& tracked, const Checkout& seed, const Spec& spec) const;
  void point_at_copy(Environment& variables) const;
  [[nodiscard]] static fs::path layer(const Checkout& checkout, const Cache& cache);
  [[nodiscard]] std::vector<Mount> mount_sources(const Checkout& checkout, Access access, Side side,
                                                 bool with_data) const;
  [[nodiscard]] Mount mount_cache(const Checkout& checkout, const Cache& cache, Access access, Side side) const;

  const Repository& m_repository;
  const SandboxSpec& m_spec;
  const std::vector<SourceRoot>& m_roots;
  fs::path m_folder;
  Sandbox m_sandbox;
  std::map<std::string, fs::path> m_root_objects;
  std::vector<Cache> m_caches;
  Strings m_untracked, m_borrowed;
  std::map<Side, fs::path> m_warmed;  // the checkout whose warm-up each side's caches hold
  std::optional<Side> m_donor;
};

}  // namespace arbor
