#pragma once

#include <vector>

#include "config/spec.h"
#include "exec/environment.h"
#include "exec/relocation.h"

namespace arbor {

// What a command may reach beyond what all may.
struct Privileges {
  bool network = false;
  std::vector<fs::path> credentials;  // hidden from other commands
  // A model chose the command, or it is an agent. What it reads leaves the machine, so it sees no untracked data, and
  // of the home folder only the toolchains and `programs`.
  bool is_models = false;
  std::vector<fs::path> programs;
  Environment variables;  // beyond the allowed ones, which win
  std::string lane;       // jobs that run at the same time need one each, for their temporary files
};

// Makes jobs for the user's commands, in the best confinement that the host allows. The host's files are read-only,
// credentials are hidden, the environment is an allow-list and there is no network. With [sandbox] enabled = false,
// only the allow-list and the limits remain.
class Sandbox {
 public:
  // Arbor's own files, in namespaces.
  static constexpr std::string_view k_inside = "/run/arbor";

  // Tries the host. Throws a machine Error with the remedies if it allows no sandbox. `folder` is for its own use.
  Sandbox(SandboxSpec spec, fs::path folder);

  [[nodiscard]] Confinement confinement() const { return m_confinement; }
  [[nodiscard]] bool confines() const { return m_confinement != Confinement::none; }
  // Whether a folder can be shown at another path. Otherwise a command is told where the source of a mount is, and a
  // mount cannot have layers.
  [[nodiscard]] bool has_mounts() const { return m_confinement == Confinement::namespaces; }
  [[nodiscard]] bool has_overlays() const { return m_overlays; }

  // An empty folder that each command can write to.
  [[nodiscard]] fs::path scratch() const;
  // Where a command finds one of Arbor's own folders, if that is mounted.
  [[nodiscard]] fs::path inside(const fs::path& folder) const;

  // `sh -c command`, with the limits on memory and output. The caller sets the folder and the time limit.
  [[nodiscard]] Job job(const std::string& command, const std::vector<Mount>& mounts, Privileges privileges = {}) const;

  // The folder that stands in for the home folder under Landlock.
  [[nodiscard]] fs::path home(const std::string& lane = "") const { return m_folder / ("home" + lane); }

 private:
  // All that lies over the host's files, the lowest first.
  [[nodiscard]] std::vector<Mount> view(const std::vector<Mount>& mounts, const Privileges& privileges,
                                        const Environment& variables) const;
  // These return why it does not work, or else nothing.
  std::string try_namespaces();
  [[nodiscard]] std::string trial(const std::vector<Mount>& mounts) const;

  SandboxSpec m_spec;
  fs::path m_folder;
  Moves m_aliases;
  std::vector<fs::path> m_devices, m_hidden;
  Confinement m_confinement = Confinement::none;
  bool m_overlays = false;
  bool m_shows_host_tmp = false;
};

}  // namespace arbor
