#include "exec/sandbox.h"

#include <fnmatch.h>

#include <algorithm>
#include <array>
#include <set>

#include "base/error.h"
#include "exec/hardware.h"
#include "exec/home_view.h"
#include "exec/private_files.h"

namespace arbor {
namespace {

constexpr std::string_view k_variables =
    "PATH HOME USER LOGNAME SHELL LANG LANGUAGE LC_* TZ XDG_CACHE_HOME XDG_DATA_DIRS SOURCE_DATE_EPOCH "
    "CC CXX FC AR CFLAGS CXXFLAGS CPPFLAGS FFLAGS LDFLAGS MAKEFLAGS CPATH C_INCLUDE_PATH CPLUS_INCLUDE_PATH "
    "LIBRARY_PATH LD_LIBRARY_PATH PKG_CONFIG_PATH CMAKE_PREFIX_PATH CMAKE_GENERATOR CMAKE_BUILD_PARALLEL_LEVEL "
    "VIRTUAL_ENV CONDA_PREFIX PYENV_ROOT PYENV_VERSION PYTHONPATH PYTHONHOME PYTHONHASHSEED "
    "CARGO_HOME RUSTUP_HOME RUSTUP_TOOLCHAIN RUSTFLAGS GOROOT GOPATH GOFLAGS GOCACHE GOMODCACHE CGO_ENABLED "
    "JAVA_HOME NODE_PATH CUDA_HOME CUDA_PATH CUDA_VISIBLE_DEVICES ROCM_PATH HIP_VISIBLE_DEVICES ROCR_VISIBLE_DEVICES "
    "OMP_* OPENBLAS_* MKL_* HF_HOME";

// Without the user's own tuning, the baseline would be slower than what they run, and each gain too large.
constexpr std::string_view k_engine_variables =
    "VLLM_* SGLANG_* SGL_* LLAMA_ARG_* GGML_* NCCL_* RCCL_* GLOO_* TORCH_* PYTORCH_* TORCHINDUCTOR_* TRITON_* "
    "FLASHINFER_* AITER_* CUDA_* HIP_* HSA_* KMP_* DNNL_* ONEDNN_* HF_HUB_CACHE HF_HUB_OFFLINE";

constexpr std::string_view k_network_variables =
    "http_proxy https_proxy no_proxy HTTP_PROXY HTTPS_PROXY NO_PROXY SSL_CERT_FILE SSL_CERT_DIR CURL_CA_BUNDLE "
    "REQUESTS_CA_BUNDLE GIT_SSL_CAINFO NODE_EXTRA_CA_CERTS PIP_CERT PIP_INDEX_URL PIP_FIND_LINKS GOPROXY HF_HUB_*";

// A tool that lives in /run, or the resolver's file, is still needed when the rest of /run, with its sockets, is gone.
constexpr std::string_view k_needed_in_run =
    "/run/systemd/resolve /run/resolvconf /run/current-system /run/opengl-driver";

// Not one that moves a compile cache, as only the usual folders can be written to.
bool is_engine_variable(const std::string& name) {
  const auto is_in = [&](std::string_view patterns) {
    return std::ranges::any_of(split(patterns, " "), [&](std::string_view pattern) {
      return fnmatch(std::string(pattern).c_str(), name.c_str(), 0) == 0;
    });
  };
  return is_in(k_engine_variables) && !is_in(k_variables) &&
         !is_in("*CACHE_DIR *CACHE_ROOT *CACHE_PATH *_JIT_DIR *_EXTENSIONS_DIR *_WORKSPACE_* TRITON_HOME *_KEY_FILE");
}

bool can_be_seen(const fs::path& path) {
  std::error_code unreadable;
  return fs::exists(path, unreadable);
}

void append(Strings& words, const Strings& more) {
  words.insert(words.end(), more.begin(), more.end());
}

void append(Strings& words, const Mount& mount) {
  if (mount.kind == Mount::Kind::read_only || mount.kind == Mount::Kind::writable) {
    append(words, {mount.kind == Mount::Kind::writable ? "--bind" : "--ro-bind", mount.sources[0], mount.target});
    return;
  }
  const bool throwaway = mount.kind == Mount::Kind::throwaway;
  for (size_t i = 0; i + (throwaway ? 0 : 1) < mount.sources.size(); ++i)
    append(words, {"--overlay-src", mount.sources[i]});
  if (throwaway) {
    append(words, {"--tmp-overlay", mount.target});
    return;
  }
  const fs::path work = mount.sources.back().string() + ".work";
  fs::create_directories(work);
  append(words, {"--overlay", mount.sources.back(), work, mount.target});
}

void cover(Strings& words, const fs::path& path) {
  append(words, fs::is_directory(path) ? Strings{"--tmpfs", path} : Strings{"--ro-bind", "/dev/null", path});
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
void cover_private_folders(Strings& words, const std::vector<fs::path>& shown) {
  for (const char* variable : {"ARBOR_HOME", "XDG_CONFIG_HOME", "XDG_DATA_HOME", "HOME"}) {
    std::error_code absent;
    const fs::path folder = fs::canonical(environment_value(variable), absent);
    if (!absent && folder.has_relative_path()) cover(words, folder);
  }
  for (const fs::path& path : shown) {
    if (can_be_seen(path)) append(words, Mount{Mount::Kind::read_only, {path}, path});
  }
}

// The usual cache is mounted whole, and any program may keep a login there.
void cover_caches(Strings& words, const std::vector<fs::path>& shown) {
  const std::string chosen = environment_value("XDG_CACHE_HOME");
  std::error_code absent;
  const fs::path folder = chosen.empty() ? fs::path(environment_value("HOME")) / ".cache" : fs::path(chosen);
  for (const auto& entry : fs::directory_iterator(folder, absent)) {
    const auto needs_it = [&](const fs::path& path) { return is_within(path, entry.path()); };
    if (!entry.is_symlink() && std::ranges::none_of(shown, needs_it)) cover(words, fs::weakly_canonical(entry.path()));
  }
}

}  // namespace

Environment allowed_environment(const Environment& host, const Strings& extra, bool network) {
  Strings patterns = extra;
  for (const auto name : split(k_variables, " ")) patterns.emplace_back(name);
  for (const auto name : split(network ? k_network_variables : "", " ")) patterns.emplace_back(name);
  Environment allowed{{"PATH", "/usr/local/bin:/usr/bin:/bin"}};
  for (const auto& [name, value] : host) {
    if (is_engine_variable(name) && !is_secret_variable({name, value})) allowed[name] = value;
    for (const std::string& pattern : patterns) {
      if (fnmatch(pattern.c_str(), name.c_str(), 0) == 0) allowed[name] = value;
    }
  }
  for (const std::string& entry : extra) {
    if (const size_t equals = entry.find('='); equals != std::string::npos) {
      allowed[entry.substr(0, equals)] = entry.substr(equals + 1);
    }
  }
  return allowed;
}

Sandbox::Sandbox(SandboxSpec spec, fs::path scratch) : m_spec(std::move(spec)), m_scratch(std::move(scratch)) {
  m_spec.memory = m_spec.memory.value_or(0.75 * physical_memory());
  if (!m_spec.enabled) return;

  for (std::string& path : m_spec.writable) {
    if (!can_be_seen(path)) fs::create_directories(path);
    path = fs::canonical(path);
  }
  Strings hidden = m_spec.hide;
  for (const fs::path& path : in_home("credentials")) hidden.push_back(path);
  for (const fs::path path : hidden) {
    if (path.is_absolute() && can_be_seen(path)) m_hidden.push_back(fs::canonical(path));
  }
  for (const auto& device : fs::directory_iterator("/dev")) {
    const std::string name = device.path().filename();
    if (name.starts_with("nvidia") || is_among(name, {"kfd", "dri", "infiniband"})) m_devices.push_back(device.path());
  }

  m_bubblewrap = find_program("bwrap", environment_value("PATH") + ":/usr/bin");
  const std::string problem = m_bubblewrap.empty() ? "bubblewrap (bwrap) is not installed" : find_what_host_allows();
  if (problem.empty()) return;
  throw Error(Fault::machine,
              "cannot make a sandbox: {}. It needs bubblewrap and user namespaces. To run your commands without a "
              "sandbox, set enabled = false under [sandbox]",
              problem);
}

// /tmp cannot be overlaid where something is mounted inside it, and NFS or another overlay cannot hold a layer.
std::string Sandbox::find_what_host_allows() {
  for (const char* layer : {"lower", "upper"}) fs::create_directories(m_scratch / layer);
  const Mount layered{Mount::Kind::layered, {m_scratch / "lower", m_scratch / "upper"}, fs::path(k_inside) / "trial"};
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
    const Finished finished = run(job("true", mounts));
    return finished.succeeded() ? "" : "a trial failed: " + last_lines(finished.err, 2);
  } catch (const Error& error) {
    if (error.fault() == Fault::interrupted) throw;
    return replace_all(error.what(), "cannot run a command: ", "");
  }
}

fs::path Sandbox::scratch() const {
  return isolates() ? fs::path(k_inside) / "tmp" : m_scratch;
}

Strings Sandbox::command_line(const std::vector<Mount>& mounts, const Privileges& privileges,
                              const Environment& variables) const {
  // There is no --die-with-parent: it can strand a half-started sandbox, and arbor-init notices Arbor's end itself.
  Strings words{m_bubblewrap, "--unshare-user", "--unshare-pid", "--unshare-ipc", "--as-pid-1", "--new-session"};
  if (!privileges.network) words.emplace_back("--unshare-net");
  append(words, {"--cap-drop", "ALL", "--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc"});
  for (const std::string& device : m_devices) append(words, {"--dev-bind", device, device});
  append(words, {"--tmpfs", "/run", "--dir", scratch()});
  for (const auto path : split(k_needed_in_run, " ")) {
    if (can_be_seen(path)) append(words, Mount{Mount::Kind::read_only, {path}, path});
  }
  append(words,
         m_shows_host_tmp ? Strings{"--overlay-src", "/tmp", "--tmp-overlay", "/tmp"} : Strings{"--tmpfs", "/tmp"});
  std::vector<fs::path> shown;
  if (privileges.is_models) {
    Environment for_tools = variables;
    std::erase_if(for_tools, [](const auto& variable) { return is_engine_variable(variable.first); });
    shown = tools_in_home(for_tools, privileges.programs);
    shown.insert(shown.end(), privileges.credentials.begin(), privileges.credentials.end());
    cover_private_folders(words, shown);
  }
  for (const std::string& path : m_spec.writable) append(words, Mount{Mount::Kind::writable, {path}, path});
  for (const Mount& mount : mounts) {
    append(words, mount);
    // A writable folder inside a cache must stay on top of it.
    for (const std::string& path : m_spec.writable) {
      if (is_within(path, mount.target)) append(words, Mount{Mount::Kind::writable, {path}, path});
    }
  }
  std::vector<fs::path> opened(m_spec.writable.begin(), m_spec.writable.end());
  for (const Mount& mount : mounts) opened.push_back(mount.target);
  for (const fs::path& socket : bound_sockets()) {
    if (std::ranges::none_of(opened, [&](const fs::path& path) { return is_within(socket, path); }))
      cover(words, socket);
  }
  shown.insert(shown.end(), opened.begin(), opened.end());
  if (privileges.is_models) cover_caches(words, shown);
  for (const fs::path& path : m_hidden) {
    const auto is_same = [&](const fs::path& own) { return can_be_seen(own) && fs::canonical(own) == path; };
    if (std::ranges::any_of(privileges.credentials, is_same)) continue;
    if (std::ranges::any_of(mounts, [&](const Mount& mount) { return is_within(mount.target, path); })) continue;
    cover(words, path);
  }
  return words;
}

Job Sandbox::job(const std::string& command, const std::vector<Mount>& mounts, Privileges privileges) const {
  privileges.network = privileges.network || m_spec.network;
  Job job{.arguments = {"/bin/sh", "-c", command},
          .environment = allowed_environment(host_environment(), m_spec.env, privileges.network || !isolates()),
          .memory = *m_spec.memory,
          .output = m_spec.output};
  for (const std::string& name : m_spec.withheld) job.environment.erase(name);
  if (privileges.is_models) std::erase_if(job.environment, is_secret_variable);
  if (isolates()) {
    // Or a model that is named as on the Hub fails to load, though it is in the cache.
    if (!privileges.network) job.environment.try_emplace("HF_HUB_OFFLINE", "1");
    job.sandbox = command_line(mounts, privileges, job.environment);
    job.memory_disks = {"/tmp", "/run", "/dev"};
    std::erase_if(job.memory_disks, [&](const std::string& disk) {
      return std::ranges::any_of(m_spec.writable, [&](const std::string& path) { return is_within(disk, path); });
    });
  } else {
    remove_tree(m_scratch);
    fs::create_directories(m_scratch);
    job.environment.emplace("TMPDIR", m_scratch);
  }
  return job;
}

}  // namespace arbor
