#include "exec/sandbox.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <set>

#include "base/error.h"
#include "exec/hardware.h"
#include "exec/home_view.h"
#include "exec/private_files.h"

namespace arbor {
namespace {

// A tool that lives in /run, or the resolver's file, is still needed when the rest of /run, with its sockets, is gone.
constexpr std::string_view k_needed_in_run =
    "/run/systemd/resolve /run/resolvconf /run/current-system /run/opengl-driver /run/nvidia";

bool can_be_seen(const fs::path& path) {
  std::error_code unreadable;
  return fs::exists(path, unreadable);
}

Mount in_place(Mount::Kind kind, const fs::path& path) {
  return {kind, {path}, path};
}

Mount hidden(const fs::path& path) {
  return {Mount::Kind::hidden, {}, path};
}

// A read-only mount does not keep a command from the service behind a socket.
std::set<fs::path> bound_sockets() {
  std::set<fs::path> sockets;
  const std::string table = can_be_seen("/proc/net/unix") ? read_file("/proc/net/unix") : "";
  for (const std::string_view line : lines_of(table)) {
    const size_t start = line.find(" /");
    if (start == std::string_view::npos) continue;
    std::error_code gone;
    const fs::path path = fs::canonical(line.substr(start + 1), gone);
    const auto holds_it = [&](const char* replaced) { return is_within(path, replaced); };
    if (!gone && fs::is_socket(path, gone) && std::ranges::none_of(std::array{"/run", "/tmp", "/dev"}, holds_it))
      sockets.insert(path);
  }
  return sockets;
}

// Leaves only `shown` of the folders that are the user's alone.
void cover_private_folders(std::vector<Mount>& view, const std::vector<fs::path>& shown) {
  for (const char* variable : {"ARBOR_HOME", "XDG_CONFIG_HOME", "XDG_DATA_HOME", "HOME"}) {
    std::error_code absent;
    const fs::path folder = fs::canonical(environment_value(variable), absent);
    if (!absent && folder.has_relative_path()) view.push_back(hidden(folder));
  }
  for (const fs::path& path : shown) {
    if (can_be_seen(path)) view.push_back(in_place(Mount::Kind::read_only, path));
  }
}

// The usual cache is mounted whole, and any program may keep a login there.
void cover_caches(std::vector<Mount>& view, const std::vector<fs::path>& shown) {
  const std::string chosen = environment_value("XDG_CACHE_HOME");
  std::error_code absent;
  const fs::path folder = chosen.empty() ? fs::path(environment_value("HOME")) / ".cache" : fs::path(chosen);
  for (const auto& entry : fs::directory_iterator(folder, absent)) {
    const auto needs_it = [&](const fs::path& path) { return is_within(path, entry.path()); };
    if (!entry.is_symlink() && std::ranges::none_of(shown, needs_it))
      view.push_back(hidden(fs::weakly_canonical(entry)));
  }
}

}  // namespace

Sandbox::Sandbox(SandboxSpec spec, fs::path folder) : m_spec(std::move(spec)), m_folder(std::move(folder)) {
  m_spec.memory = m_spec.memory.value_or(0.75 * physical_memory());
  m_aliases = plain_name_for(m_folder.parent_path());
  if (!m_spec.enabled) return;

  for (std::string& path : m_spec.writable) {
    if (!can_be_seen(path)) fs::create_directories(path);
    path = fs::canonical(path);
  }
  Strings secret = m_spec.hide;
  for (const fs::path& path : in_home("credentials")) secret.push_back(path);
  for (const fs::path path : secret) {
    if (path.is_absolute() && can_be_seen(path)) m_hidden.push_back(fs::canonical(path));
  }
  for (const auto& device : fs::directory_iterator("/dev")) {
    const std::string name = device.path().filename();
    if (name.starts_with("nvidia") || is_among(name, {"kfd", "dri", "dxg", "infiniband"})) m_devices.push_back(device);
  }

  const std::string no_namespaces = try_namespaces();
  if (no_namespaces.empty()) return;
  m_confinement = Confinement::landlock;
  const std::string no_landlock = trial({});
  if (no_landlock.empty()) return;
  throw Error(Fault::machine,
              "cannot make a sandbox. It needs user namespaces ({}) or Landlock ({}). Allow user namespaces, or use "
              "Linux 5.15 or later with Landlock on; a container's seccomp profile must allow its calls, as Docker's "
              "does. To run your commands without a sandbox, set enabled = false under [sandbox]",
              no_namespaces, no_landlock);
}

// /tmp cannot be overlaid where something is mounted inside it, and NFS or another overlay cannot hold a layer.
std::string Sandbox::try_namespaces() {
  m_confinement = Confinement::namespaces;
  for (const char* layer : {"lower", "upper"}) fs::create_directories(m_folder / layer);
  const Mount layered{Mount::Kind::layered, {m_folder / "lower", m_folder / "upper"}, inside("trial")};
  std::string problem;
  for (const bool overlays : {m_spec.overlay, false}) {
    for (const bool shows_host_tmp : {true, false}) {
      m_overlays = overlays;
      m_shows_host_tmp = shows_host_tmp;
      problem = trial(overlays ? std::vector{layered} : std::vector<Mount>());
      if (problem.empty()) return problem;
    }
  }
  return problem;
}

std::string Sandbox::trial(const std::vector<Mount>& mounts) const {
  try {
    // That write needs the broker, which cannot read a command's memory where all tracing is forbidden.
    const Finished finished = run(job(has_mounts() ? "true" : "true >/proc/self/task/$$/comm", mounts));
    return finished.succeeded() ? "" : "a trial failed: " + last_lines(finished.err, 2);
  } catch (const Error& error) {
    if (error.fault() == Fault::interrupted || !contains(error.what(), "cannot run a command: ")) throw;
    return replace_all(error.what(), "cannot run a command: ", "");
  }
}

fs::path Sandbox::scratch() const {
  return inside(m_folder / "tmp");
}

fs::path Sandbox::inside(const fs::path& folder) const {
  return has_mounts() ? k_inside / folder.filename() : moved(folder, m_aliases);
}

std::vector<Mount> Sandbox::view(const std::vector<Mount>& mounts, const Privileges& privileges,
                                 const Environment& variables) const {
  std::vector<Mount> view{{Mount::Kind::empty, {}, "/run"}};
  for (const fs::path& device : m_devices) view.push_back(in_place(Mount::Kind::writable, device));
  for (const auto path : split(k_needed_in_run, " ")) {
    if (can_be_seen(path)) view.push_back(in_place(Mount::Kind::read_only, path));
  }
  if (has_mounts()) {
    view.push_back({Mount::Kind::empty, {}, scratch()});
    view.push_back(m_shows_host_tmp ? in_place(Mount::Kind::throwaway, "/tmp") : Mount{Mount::Kind::empty, {}, "/tmp"});
  }
  std::vector<fs::path> shown;
  if (privileges.is_models) {
    Environment for_tools = variables;
    std::erase_if(for_tools, [](const auto& variable) { return is_engine_variable(variable.first); });
    shown = tools_in_home(for_tools, privileges.programs);
    shown.insert(shown.end(), privileges.credentials.begin(), privileges.credentials.end());
    cover_private_folders(view, shown);
  }
  for (const std::string& path : m_spec.writable) view.push_back(in_place(Mount::Kind::writable, path));
  for (const Mount& mount : mounts) {
    view.push_back(mount);
    // A writable folder inside a cache must stay on top of it.
    for (const std::string& path : m_spec.writable) {
      if (is_within(path, mount.target)) view.push_back(in_place(Mount::Kind::writable, path));
    }
  }
  std::vector<fs::path> opened(m_spec.writable.begin(), m_spec.writable.end());
  for (const Mount& mount : mounts) opened.push_back(mount.target);
  for (const fs::path& socket : has_mounts() ? bound_sockets() : std::set<fs::path>()) {
    if (std::ranges::none_of(opened, [&](const fs::path& path) { return is_within(socket, path); }))
      view.push_back(hidden(socket));
  }
  shown.insert(shown.end(), opened.begin(), opened.end());
  if (privileges.is_models) cover_caches(view, shown);
  for (const fs::path& path : m_hidden) {
    const auto is_same = [&](const fs::path& own) { return can_be_seen(own) && fs::canonical(own) == path; };
    if (std::ranges::any_of(privileges.credentials, is_same)) continue;
    if (std::ranges::any_of(mounts, [&](const Mount& mount) { return is_within(mount.target, path); })) continue;
    view.push_back(hidden(path));
  }
  return view;
}

Job Sandbox::job(const std::string& command, const std::vector<Mount>& mounts, Privileges privileges) const {
  privileges.network = privileges.network || m_spec.network || !confines();
  Job job{.arguments = {"/bin/sh", "-c", command},
          .environment = allowed_environment(host_environment(), m_spec.env, privileges.network),
          .walls = {m_confinement, privileges.network},
          .memory = *m_spec.memory,
          .output = m_spec.output};
  for (const std::string& name : m_spec.withheld) job.environment.erase(name);
  if (privileges.is_models) std::erase_if(job.environment, is_secret_variable);
  // Or a model that is named as on the Hub fails to load, though it is in the cache.
  if (!privileges.network) job.environment.try_emplace("HF_HUB_OFFLINE", "1");
  std::vector<Mount> all = confines() ? view(mounts, privileges, job.environment) : mounts;
  job.environment.merge(privileges.variables);
  if (has_mounts()) {
    job.walls.spill = fs::weakly_canonical(m_folder / "spill");
    job.walls.mounts = std::move(all);
    for (Mount& mount : job.walls.mounts) {
      if (mount.kind == Mount::Kind::alias) continue;
      for (fs::path& source : mount.sources) source = fs::weakly_canonical(source);
      if (mount.kind != Mount::Kind::layered) continue;
      // The kernel refuses one that it has used without syncing.
      const fs::path work = mount.sources.back().string() + ".work";
      remove_tree(work);
      fs::create_directories(work);
    }
    return job;
  }
  link_aliases(m_aliases);
  const fs::path own = m_folder / ("tmp" + privileges.lane);
  remove_tree(own);
  fs::create_directories(own);
  if (!confines() || access("/tmp", W_OK) != 0) job.environment.emplace("TMPDIR", inside(own));
  if (!confines()) {
    relocate(job, mounts, m_aliases);
    return job;
  }
  all.push_back(in_place(Mount::Kind::writable, own));
  confine_by_landlock(job, all, home(privileges.lane), m_aliases, privileges.is_models);
  return job;
}

}  // namespace arbor
