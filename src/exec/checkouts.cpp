#include "exec/checkouts.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>

#include "exec/compilers.h"
#include "exec/mirror.h"

namespace arbor {
namespace {

constexpr uintmax_t k_too_large_to_copy = 256'000'000;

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

// A nested repository's own. A submodule has only a file there, which points into its parent's.
void copy_git_folder(const fs::path& from, const fs::path& to) {
  if (fs::is_directory(from)) return copy_tree(from, to);
  const std::string pointer = read_file(from);
  const fs::path folder = from.parent_path() / trim(std::string_view(pointer).substr(pointer.find(':') + 1));
  if (!fs::exists(folder / "config")) return;
  copy_tree(fs::canonical(folder), to);
  write_file(to / "config", replace_all(read_file(to / "config"), "\tworktree =", "\t# worktree ="));
}

}  // namespace

bool is_better_mounted(const fs::path& path) {
  if (fs::is_symlink(path)) return false;
  if (fs::is_directory(path)) return fs::exists(path / "pyvenv.cfg") || path.filename() == "node_modules";
  if (!fs::is_regular_file(path) || fs::file_size(path) < k_too_large_to_copy) return false;
  return access(path.c_str(), X_OK) != 0 && path.extension() != ".a" && path.extension() != ".rlib";
}

Checkouts::Checkouts(const Repository& repository, const SandboxSpec& spec, const std::vector<SourceRoot>& roots,
                     fs::path folder)
    : m_repository(repository),
      m_spec(spec),
      m_roots(roots),
      m_folder(std::move(folder)),
      m_sandbox(spec, m_folder / "scratch") {
  install_compiler_wrappers(m_folder / "bin", allowed_environment(host_environment(), spec.env, false).at("PATH"));
  for (const SourceRoot& other : roots) m_root_objects[other.name] = open_root(other, repository).objects();
  if (fs::exists(m_folder / "borrowed")) {
    const std::string list = read_file(m_folder / "borrowed");
    for (const auto path : split(list, "\n")) m_borrowed.emplace_back(path);
  }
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
  for (const std::string& path : m_borrowed) {
    if (layers && fs::is_directory(origin(path))) add(origin(path), false);
  }
  for (const std::string& path : m_spec.caches) add(path, true);
}

void Checkouts::bring(const std::string& path, const Checkout& seed) {
  const fs::path from = origin(path);
  const fs::path to = seed.sources() / path;
  const auto holds_it = [&](const std::string& borrowed) { return is_within(path, borrowed); };
  if (from.filename() == "__pycache__" || access(from.parent_path().c_str(), X_OK) != 0 ||
      std::ranges::any_of(m_borrowed, holds_it))
    return;
  if (from.filename() == ".git") return copy_git_folder(from, to);
  // A virtual environment that ignores itself is listed only by its parts.
  for (const fs::path& part : {fs::path(path).parent_path(), fs::path(path)}) {
    const bool is_whole = part == path || (!part.empty() && fs::exists(origin(part) / "pyvenv.cfg"));
    if (!m_sandbox.isolates() || !is_whole || !is_better_mounted(origin(part))) continue;
    m_borrowed.push_back(part);
    fs::create_directories((seed.sources() / part).parent_path());
    return;
  }
  if (!fs::is_directory(fs::symlink_status(from))) {
    copy_tree(from, to);
    if (is_c_family(to)) touch(to);  // so that the first build compiles it, and flags are known to reach it
    return;
  }
  // CMake's folders hold full paths. With no sandbox, a build in the copy would write to the user's own.
  const bool of_cmake = access((from / "CMakeCache.txt").c_str(), R_OK) == 0;
  if (of_cmake && !m_sandbox.isolates()) return;
  fs::create_directories(to);
  std::error_code unreadable;
  for (const auto& entry : fs::directory_iterator(from, unreadable))
    bring(fs::path(path) / entry.path().filename(), seed);
  if (of_cmake) redirect_cmake(to, m_folder / "bin", inside(m_folder / "bin"));
}

Strings Checkouts::fill(const Checkout& seed, const Footing& footing) {
  remove_tree(seed.folder);
  m_borrowed.clear();
  Strings warnings;
  Strings tracked;
  for (const std::string& path : untracked_in_all(m_repository, m_roots)) bring(path, seed);
  for (const FileChange& file : m_repository.files(footing.tree)) {
    if (file.mode != "160000") {
      tracked.push_back(file.path);
    } else if (!fs::exists(origin(file.path) / ".git")) {
      warnings.push_back(
          fmt::format("the submodule {} is not checked out; if the build needs it, run `git submodule "
                      "update --init --recursive` and then `arbor run --fresh`",
                      file.path));
    } else {
      bring(file.path, seed);
    }
  }
  // Last, so that sources are newer than anything that the user built from other versions of them.
  m_repository.check_out(footing.tree, tracked, seed.sources());
  m_repository.lend_history(seed.sources(), footing.commit, inside(m_repository.objects()));
  for (const SourceRoot& other : m_roots) {
    open_root(other, m_repository)
        .lend_history(seed.sources() / other.folder(), footing.roots.at(other.name).base, inside(other.folder()));
  }
  write_file(m_folder / "borrowed", join(m_borrowed, "\n"));
  find_caches();
  for (const Cache& cache : m_caches) {
    if (!m_sandbox.has_overlays() && fs::exists(cache.path)) copy_tree(cache.path, layer(seed, cache));
  }
  return warnings;
}

fs::path Checkouts::layer(const Checkout& checkout, const Cache& cache) {
  return checkout.folder / ("cache-" + digest(cache.path.string()));
}

void Checkouts::copy(const Checkout& from, const Checkout& to) const {
  mirror(from.sources(), to.sources());
  mirror(from.training(), to.training());
  for (const Cache& cache : m_caches) mirror(layer(from, cache), layer(to, cache));
}

fs::path Checkouts::root() const {
  return m_sandbox.isolates() ? m_repository.root() : named("live-a").sources();
}

fs::path Checkouts::inside(const fs::path& folder) const {
  return m_sandbox.isolates() ? Sandbox::k_inside / folder.filename() : folder;
}

fs::path Checkouts::outside(const Checkout& checkout, const fs::path& path) const {
  for (const Cache& cache : m_caches) {
    if (!is_within(path, cache.path)) continue;
    const fs::path written = layer(checkout, cache) / path.lexically_relative(cache.path);
    return fs::exists(written) ? written : path;
  }
  const std::string own = tree_path(path, root(), m_roots);
  return !own.empty() && fs::exists(checkout.sources() / own) ? checkout.sources() / own : path;
}

std::vector<Mount> Checkouts::mount_sources(const Checkout& checkout, Access access, Side side) const {
  const bool is_direct = m_sandbox.isolates() && (writes(access) || m_sandbox.has_overlays());
  // With no sandbox there is one live copy for all, as builds remember their own path.
  const fs::path sources = is_direct
                               ? checkout.sources()
                               : named("live-" + name_of(m_sandbox.isolates() ? side : Side::incumbent)).sources();
  if (!is_direct) mirror(checkout.sources(), sources);
  const Mount::Kind kind = is_direct && !writes(access) ? Mount::Kind::throwaway : Mount::Kind::writable;
  std::vector<Mount> mounts{{kind, {sources}, root()}};
  for (const SourceRoot& other : m_roots) {
    fs::create_directories(sources / other.folder());
    mounts.push_back({kind, {sources / other.folder()}, other.path});
    mounts.push_back({Mount::Kind::read_only, {m_root_objects.at(other.name)}, inside(other.folder())});
  }
  return mounts;
}

Mount Checkouts::mount_cache(const Checkout& checkout, const Cache& cache, Access access, Side side) const {
  const fs::path own = layer(checkout, cache);
  const fs::path warm = layer(named("warm-" + name_of(side)), cache);
  const bool fills = cache.warms && access == Access::warm_up;
  const bool warmed = cache.warms && !writes(access) && m_warmed.contains(side) && m_warmed.at(side) == checkout.folder;
  fs::create_directories(own);
  if (!m_sandbox.has_overlays()) {
    const fs::path live = writes(access) ? own : fills ? warm : layer(named("live-" + name_of(side)), cache);
    if (!writes(access)) mirror(warmed && !fills ? warm : own, live);
    return {Mount::Kind::writable, {live}, cache.path};
  }
  if (fills) {
    remove_tree(warm);
    fs::create_directories(warm);
  }
  const fs::path empty = m_folder / "empty";
  if (!fs::exists(cache.path)) fs::create_directories(empty);
  Mount mount{writes(access) || fills ? Mount::Kind::layered : Mount::Kind::throwaway,
              {fs::exists(cache.path) ? cache.path : empty, own},
              cache.path};
  if (warmed) mount.sources.push_back(warm);
  return mount;
}

Job Checkouts::job(const Checkout& checkout, const std::string& command, Access access, Side side,
                   std::vector<Mount> mounts, Privileges privileges) {
  if (access == Access::warm_up) m_warmed[side] = checkout.folder;
  if (writes(access)) std::erase_if(m_warmed, [&](const auto& entry) { return entry.second == checkout.folder; });
  std::ranges::copy(mount_sources(checkout, access, side), std::back_inserter(mounts));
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
    if (!is_cache && fs::exists(source)) mounts.push_back({Mount::Kind::read_only, {source}, source});
  }
  for (const Cache& cache : m_caches) mounts.push_back(mount_cache(checkout, cache, access, side));

  privileges.network = privileges.network || access == Access::setup;
  Job job = m_sandbox.job(command, mounts, std::move(privileges));
  job.folder = root();
  job.environment["PWD"] = root();
  job.environment["PATH"] = fmt::format("{}:{}", inside(m_folder / "bin").string(), job.environment["PATH"]);
  // A ccache of the build's own would sit in front of the wrappers, and be blind to their flags.
  job.environment["CCACHE_DISABLE"] = "1";
  return job;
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
