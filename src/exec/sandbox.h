#pragma once

#include <vector>

#include "config/spec.h"
#include "exec/process.h"

namespace arbor {

// A folder as a command sees it.
struct Mount {
  enum class Kind {
    read_only,  // sources[0]
    writable,   // sources[0]
    throwaway,  // the sources, lowest first, under a layer that vanishes with the command
    layered,    // the same, but writes stay in the last source
  };
  Kind kind = Kind::read_only;
  std::vector<fs::path> sources;
  fs::path target;
};

// What a command may reach beyond what all may.
struct Privileges {
  bool network = false;
  std::vector<fs::path> credentials;  // hidden from other commands
  // A model chose the command, or it is an agent. What it reads leaves the machine, so it sees no untracked data, and
  // of the home folder only the toolchains and `programs`.
  bool is_models = false;
  std::vector<fs::path> programs;
};

// Makes jobs for the user's commands. Under bubblewrap the host is read-only, credentials are hidden, the environment
// is an allow-list and there is no network. With [sandbox] enabled = false, only the allow-list and the limits remain.
class Sandbox {
 public:
  // Arbor's own files inside the sandbox.
  static constexpr std::string_view k_inside = "/run/arbor";

  // Tries the host. Throws a machine Error that names the setting to change if it allows no sandbox.
  // `scratch` is a folder of Arbor's, for running without one.
  Sandbox(SandboxSpec spec, fs::path scratch);

  [[nodiscard]] bool isolates() const { return m_spec.enabled; }
  [[nodiscard]] bool has_overlays() const { return m_overlays; }

  // An empty folder that each command can write to.
  [[nodiscard]] fs::path scratch() const;

  // `sh -c command`, with the limits on memory and output. The caller sets the folder and the time limit.
  [[nodiscard]] Job job(const std::string& command, const std::vector<Mount>& mounts, Privileges privileges = {}) const;

 private:
  [[nodiscard]] Strings command_line(const std::vector<Mount>& mounts, const Privileges& privileges,
                                     const Environment& variables) const;
  // Empty if some sandbox works; else why none does.
  std::string find_what_host_allows();
  [[nodiscard]] std::string trial(const std::vector<Mount>& mounts) const;

  SandboxSpec m_spec;
  fs::path m_scratch;
  fs::path m_bubblewrap;
  Strings m_devices;
  std::vector<fs::path> m_hidden;
  bool m_overlays = false;
  bool m_shows_host_tmp = false;
};

// The variables of `host` that commands get. `extra` is the user's [sandbox] env.
Environment allowed_environment(const Environment& host, const Strings& extra, bool network);

}  // namespace arbor
