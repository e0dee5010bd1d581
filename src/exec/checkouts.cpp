#include "exec/checkouts.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/resources.h"
#include "exec/compilers.h"
#include "exec/mirror.h"
#include "exec/private_files.h"

namespace arbor {
namespace {

constexpr std::string_view k_compile_caches =
    ".triton/cache .cache/torch_extensions .cache/torch/kernels .cache/vllm .cache/flashinfer .cache/numba .cache/pocl "
    ".nv/ComputeCache .cupy/kernel_cache";

bool writes(Access access) {
  return access == Access::setup || access == Access::build;
}

std::string name_of(Side side) {
  return side == Side::incumbent ? "a" : "b";
}

fs::path home_of(const char* variable, const char* usual) {
  const std::string chosen = environment_value(variable);
  return chosen.empty() ? fs::path(environment_value("HOME")) / usual : fs::path(chosen);
}

}  // namespace

Checkouts::Checkouts(const Repository& repository, const SandboxSpec& spec, const std::vector<SourceRoot>& roots,
                     fs::path folder)
    : m_repository(repository),
      m_spec(spec),
      m_roots(roots),
      m_folder(std::move(folder)),
      m_sandbox(spec, m_folder / "scratch") {
  install_compiler_wrappers(m_folder / "bin", allowed_environment(host_environment(), spec.env, false).at("PATH"));
  for (const SourceRoot& other : repositories_among(roots))
    m_root_objects[other.name] = open_root(other, repository).objects();
  if (const auto known = untracked_in_checkouts(m_folder)) {
    m_untracked = known->files;
    m_borrowed = known->borrowed;
  } else if (fs::remove(m_folder / "borrowed")) {
    // Nothing says which of their files are private, so they are made again.
    for (const auto& entry : fs::directory_iterator(m_folder)) {
      if (fs::exists(entry.path() / "sources")) remove_tree(entry.path());
    }
  }
  if (!m_sandbox.isolates())
    write_file(m_folder / "python/sitecustomize.py", resources().at("src/exec/sitecustomize.py"));
  find_caches();
}

void Checkouts::find_caches() {
  m_caches.clear();
  if (!m_sandbox.isolates()) return;
  const fs::path& repository = m_repository.root();
  const bool layers = m_sandbox.has_overlays();
  const std::string mounts = layers ? read_file("/proc/self/mounts") : "";
  const auto add = [&](const fs::path& path, bool warms) {
    std::error_code failed;
    if (!path.is_absolute() || is_within(repository, path)) return;
    if (!warms && contains(mounts, " " + path.lexically_normal().string() + "/"))
      return;  // a mount inside forbids an overlay
    if (tree_path(path, root(), m_roots).empty())
      fs::create_directories(path, failed);  // a mount needs a folder to land on
    if (!failed) m_caches.push_back({fs::weakly_canonical(path), warms});
  };
  // Without overlays each cache is copied, so only the parts that builds write to are taken.
  if (layers) add(home_of("XDG_CACHE_HOME", ".cache"), false);
  if (fs::exists(repository / "Cargo.toml")) {
    const fs::path cargo = home_of("CARGO_HOME", ".cargo");
    add(layers ? cargo : cargo / "registry", false);
  }
  if (fs::exists(repository / "go.mod")) {
    add(home_of("GOPATH", "go") / "pkg", false);
    add(home_of("XDG_CACHE_HOME", ".cache") / "go-build", true);  // `go test -bench` compiles as it runs
  }
  // Or the version that the user has run by hand would be the only one to find its code compiled.
  for (const auto name : split(layers ? k_compile_caches : "", " ")) {
    if (const fs::path path = fs::path(environment_value("HOME")) / name; fs::is_directory(path)) add(path, true);
  }
  for (const std::string& path : m_borrowed) {
    if (layers && !is_in_package(path) && fs::is_directory(origin(path))) add(origin(path), false);
  }
  for (const std::string& path : m_spec.caches) add(path, true);
}

fs::path Checkouts::layer(const Checkout& checkout, const Cache& cache) {
  return checkout.folder / ("cache-" + digest(cache.path.string()));
}

void Checkouts::copy(const Checkout& from, const Checkout& to) const {
  mirror(from.sources(), to.sources());
  mirror(from.training(), to.training());
  for (const Cache& cache : m_caches) mirror(layer(from, cache), layer(to, cache));
}

void Checkouts::copy_content(const Checkout& from, const Checkout& to, const std::string& tree,
                             const std::set<std::string>& products) const {
  copy(from, to);
  std::set<std::string> untracked(m_untracked.begin(), m_untracked.end());
  for (const FileChange& file : m_repository.files(tree)) untracked.erase(file.path);  // a keep may have added it
  for (const std::string& path : untracked) {
    const bool is_built = products.contains(path) || is_in_build_folder(from.sources(), path);
    const fs::path file = path_inside(to.sources(), path);
    const bool leads_to_packages = !file.empty() && fs::is_symlink(file) && is_installed_packages(origin(path));
    if (!file.empty() && (!(is_built || leads_to_packages) || has_private_name(path))) remove_tree(file);
  }
  // A nested repository's own folder has its files again, and the password of its remote.
  for (const auto& [path, state] : list_files(to.sources())) {
    if (path.ends_with("/.git/HEAD") && !path.starts_with('@')) remove_tree((to.sources() / path).parent_path());
  }
}

fs::path Checkouts::root() const {
  return m_sandbox.isolates() ? m_repository.root() : named("live-a").sources();
}

fs::path Checkouts::inside(const fs::path& folder) const {
  return m_sandbox.isolates() ? Sandbox::k_inside / folder.filename() : folder;
}

bool Checkouts::is_in_package(const std::string& path) const {
  return std::ranges::any_of(m_roots,
                             [&](const SourceRoot& root) { return root.is_package && is_within(path, root.folder()); });
}

fs::path Checkouts::outside(const Checkout& checkout, const fs::path& path) const {
  const std::string own = tree_path(path, root(), m_roots);
  if (is_in_package(own)) return is_among(own, m_borrowed) ? path : checkout.sources() / own;
  for (const Cache& cache : m_caches) {
    if (!is_within(path, cache.path)) continue;
    const fs::path written = layer(checkout, cache) / path.lexically_relative(cache.path);
    return fs::exists(written) ? written : path;
  }
  return !own.empty() && fs::exists(checkout.sources() / own) ? checkout.sources() / own : path;
}

std::vector<Mount> Checkouts::mount_sources(const Checkout& checkout, Access access, Side side, bool with_data) const {
  const bool is_direct = m_sandbox.isolates() && (writes(access) || m_sandbox.has_overlays());
  // With no sandbox there is one live copy for all, as builds remember their own path.
  const fs::path sources = is_direct
                               ? checkout.sources()
                               : named("live-" + name_of(m_sandbox.isolates() ? side : Side::incumbent)).sources();
  if (!is_direct) mirror(checkout.sources(), sources);
  const Mount::Kind kind = is_direct && !writes(access) ? Mount::Kind::throwaway : Mount::Kind::writable;
  std::vector<Mount> mounts{{kind, {sources}, root()}};
  if (const fs::path data = named(k_seed).data(); with_data && m_sandbox.has_overlays() && fs::exists(data))
    mounts[0] = {writes(access) ? Mount::Kind::layered : kind, {data, sources}, root()};
  for (const SourceRoot& other : m_roots) {
    fs::create_directories(sources / other.folder());
    mounts.push_back({kind, {sources / other.folder()}, other.path});
    if (!other.is_package)
      mounts.push_back({Mount::Kind::read_only, {m_root_objects.at(other.name)}, inside(other.folder())});
  }
  return mounts;
}

Mount Checkouts::mount_cache(const Checkout& checkout, const Cache& cache, Access access, Side side) const {
  const fs::path own = layer(checkout, cache);
  const fs::path warm = layer(named("warm-" + name_of(side)), cache);
  const bool fills = cache.warms && access == Access::warm_up;
  const bool warmed = cache.warms && !writes(access) && m_warmed.contains(side) && m_warmed.at(side) == checkout.folder;
  const fs::path given = fills && m_donor ? layer(named("warm-" + name_of(*m_donor)), cache) : fs::path();
  fs::create_directories(own);
  if (!m_sandbox.has_overlays()) {
    const fs::path live = writes(access) ? own : fills ? warm : layer(named("live-" + name_of(side)), cache);
    if (!writes(access) && given != live) mirror(!given.empty() ? given : warmed && !fills ? warm : own, live);
    return {Mount::Kind::writable, {live}, cache.path};
  }
  if (fills && given != warm) {
    remove_tree(warm);
    given.empty() ? void(fs::create_directories(warm)) : copy_tree(given, warm);
  }
  const fs::path empty = m_folder / "empty";
  if (!fs::exists(cache.path)) fs::create_directories(empty);
  Mount mount{writes(access) || fills ? Mount::Kind::layered : Mount::Kind::throwaway,
              {fs::exists(cache.path) ? cache.path : empty, own},
              cache.path};
  if (warmed) mount.sources.push_back(warm);
  return mount;
}

// With no sandbox the checkout is not at the repository's path, which must not lead back to the user's own files.
void Checkouts::point_at_copy(Environment& variables) const {
  for (auto& [name, value] : variables) {
    if (name == "HOME" || !contains(value, m_repository.root().string())) continue;
    Strings paths;
    for (const fs::path path : split(value, ":")) {
      const fs::path copy = (root() / path.lexically_relative(m_repository.root())).lexically_normal();
      paths.push_back(is_within(path, m_repository.root()) && fs::exists(copy) ? copy : path);
    }
    value = join(paths, ":");
  }
  std::string& python_path = variables["PYTHONPATH"];
  python_path = (m_folder / "python").string() + (python_path.empty() ? "" : ":") + python_path;
  variables.try_emplace("ARBOR_REPOSITORY", m_repository.root());  // an export names the one that it came from
  variables["ARBOR_COPY"] = root();
}

Job Checkouts::job(const Checkout& checkout, const std::string& command, Access access, Side side,
                   std::vector<Mount> mounts, Privileges privileges) {
  if (access == Access::warm_up) m_warmed[side] = checkout.folder;
  if (writes(access)) std::erase_if(m_warmed, [&](const auto& entry) { return entry.second == checkout.folder; });
  std::ranges::copy(mount_sources(checkout, access, side, !privileges.is_models), std::back_inserter(mounts));
  for (const fs::path& folder : {m_folder / "bin", m_repository.objects()}) {
    mounts.push_back({Mount::Kind::read_only, {folder}, inside(folder)});
  }
  fs::create_directories(checkout.training());
  if (const bool records = access == Access::training || writes(access);
      records || !fs::is_empty(checkout.training())) {
    mounts.push_back(
        {records ? Mount::Kind::writable : Mount::Kind::read_only, {checkout.training()}, inside(checkout.training())});
  }
  for (const std::string& path : m_borrowed) {
    const fs::path source = origin(path);
    const bool is_cache = std::ranges::find(m_caches, source, &Cache::path) != m_caches.end();
    if (privileges.is_models && (is_in_package(path) ? has_private_name(path) : !is_installed_packages(source)))
      continue;
    if (privileges.is_models) privileges.programs.push_back(source);
    if (!is_cache && fs::exists(source)) mounts.push_back({Mount::Kind::read_only, {source}, source});
  }
  for (const Cache& cache : m_caches) mounts.push_back(mount_cache(checkout, cache, access, side));
  m_donor.reset();
  // A package may lie in an environment that is itself mounted.
  std::ranges::stable_sort(mounts, {},
                           [](const Mount& mount) { return std::ranges::count(mount.target.native(), '/'); });

  privileges.network = privileges.network || access == Access::setup;
  Job job = m_sandbox.job(command, mounts, std::move(privileges));
  if (!m_sandbox.isolates()) point_at_copy(job.environment);
  job.folder = root();
  job.environment["PWD"] = root();
  job.environment["PATH"] = fmt::format("{}:{}", inside(m_folder / "bin").string(), job.environment["PATH"]);
  // A ccache of the build's own would sit in front of the wrappers, and be blind to their flags.
  job.environment["CCACHE_DISABLE"] = "1";
  return job;
}

bool Checkouts::has_filled_caches(Side side) const {
  return std::ranges::any_of(m_caches, [&](const Cache& cache) {
    const fs::path warm = layer(named("warm-" + name_of(side)), cache);
    return cache.warms && fs::exists(warm) && !fs::is_empty(warm);
  });
}

// A mount follows its folder to a new name, so the job keeps the original and the others get a copy.
void Checkouts::seal_caches(Side side) const {
  for (const Cache& cache : m_caches) {
    if (!cache.warms) continue;
    const fs::path warm = layer(named("warm-" + name_of(side)), cache);
    const fs::path in_use = warm.string() + ".in-use";
    remove_tree(in_use);
    fs::rename(warm, in_use);
    copy_tree(in_use, warm);
  }
}

void Checkouts::keep_written(const Checkout& checkout) const {
  if (!m_sandbox.isolates()) mirror(root(), checkout.sources());
}

}  // namespace arbor
