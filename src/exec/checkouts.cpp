#include "exec/checkouts.h"

#include <fmt/core.h>
#include <sys/stat.h>

#include <algorithm>

#include "base/resources.h"
#include "exec/compilers.h"
#include "exec/private_files.h"

namespace arbor {
namespace {

constexpr std::string_view k_compile_caches =
    ".triton/cache .cache/torch_extensions .cache/torch/kernels .cache/vllm .cache/flashinfer .cache/numba .cache/pocl "
    ".nv/ComputeCache .cupy/kernel_cache";

constexpr std::string_view k_settings_of_parents =
    "Cargo.toml .cargo/config .cargo/config.toml go.work pyproject.toml uv.toml package.json .editorconfig";

bool writes(Access access) {
  return access == Access::setup || access == Access::build || access == Access::agent;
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
  if (const fs::path record = m_folder / "layout"; !fs::exists(record) || read_file(record) != layout()) {
    for (const char* list : {"untracked", "borrowed"}) fs::remove(m_folder / list);
    for (const auto& entry : fs::exists(m_folder) ? fs::directory_iterator(m_folder) : fs::directory_iterator()) {
      if (!entry.is_directory() || !fs::exists(entry.path() / "sources")) continue;
      fs::remove(entry.path() / "build.cbor");
      remove_tree(entry);
    }
    write_file(record, layout());
  }
  install_compiler_wrappers(m_folder / "bin", allowed_environment(host_environment(), spec.env, false).at("PATH"));
  for (const SourceRoot& other : repositories_among(roots))
    m_root_objects[other.name] = open_root(other, repository).objects();
  m_untracked = untracked_in_checkouts(m_folder).value_or(Untracked());
  if (!m_sandbox.has_mounts())
    write_file(m_folder / "python/sitecustomize.py", resources().at("src/exec/sitecustomize.py"));
  find_caches();
}

std::string Checkouts::layout() const {
  return fmt::format("layers {} {} {}", static_cast<int>(m_sandbox.confinement()), m_sandbox.has_overlays(),
                     root().string());
}

Checkout Checkouts::named(const std::string& name) const {
  return {m_folder / name, name == k_seed || name == k_revision ? "" : m_folder / k_seed};
}

void Checkouts::find_caches() {
  m_caches.clear();
  if (!m_sandbox.confines()) return;
  const fs::path& repository = m_repository.root();
  const bool layers = m_sandbox.has_overlays();
  const std::string mounts = layers ? read_file("/proc/self/mounts") : "";
  const auto add = [&](const fs::path& path, bool warms, bool starts_cold = false) {
    std::error_code failed;
    if (!path.is_absolute() || is_within(repository, path)) return;
    if (!warms && contains(mounts, " " + path.lexically_normal().string() + "/"))
      return;  // a mount inside forbids an overlay
    if (tree_path(path, repository, m_roots).empty())
      fs::create_directories(path, failed);  // a mount needs a folder to land on
    if (failed) return;
    const fs::path real = fs::weakly_canonical(path);
    std::erase_if(m_caches, [&](const Cache& known) { return known.path == real; });
    m_caches.push_back({real, warms, starts_cold});
  };
  // Without overlays each cache is copied, so only the parts that builds write to are taken.
  if (layers) add(home_of("XDG_CACHE_HOME", ".cache"), false);
  if (std::error_code read_only; !m_sandbox.has_mounts() && home_of("XDG_CACHE_HOME", ".cache").is_absolute())
    fs::create_directory(home_of("XDG_CACHE_HOME", ".cache"), read_only);
  if (fs::exists(repository / "Cargo.toml")) {
    const fs::path cargo = home_of("CARGO_HOME", ".cargo");
    for (const fs::path& path : layers ? std::vector{cargo} : std::vector{cargo / "registry", cargo / "git"})
      add(path, false);
  }
  if (fs::exists(repository / "go.mod")) {
    add(home_of("GOPATH", "go") / "pkg", false);
    add(home_of("XDG_CACHE_HOME", ".cache") / "go-build", true, !layers);  // `go test -bench` compiles as it runs
  }
  // Or the version that the user has run by hand would be the only one to find its code compiled.
  for (const auto name : split(k_compile_caches, " ")) {
    if (const fs::path path = fs::path(environment_value("HOME")) / name; fs::is_directory(path))
      add(path, true, !layers);
  }
  for (const std::string& path : borrowed()) {
    if (layers && !is_in_package(path) && fs::is_directory(origin(path))) add(origin(path), false);
  }
  const std::string made = fs::exists(m_folder / "made-by-setup") ? read_file(m_folder / "made-by-setup") : "";
  m_home_files.clear();
  for (const fs::path path : split(made, "\n"))
    path.has_filename() ? m_home_files.push_back(path) : m_caches.push_back({path.parent_path(), false, true});
  for (const std::string& path : m_spec.caches) add(path, true);
}

void Checkouts::keep_home(const Checkout& checkout) {
  const fs::path real = fs::weakly_canonical(environment_value("HOME"));
  const fs::path record = m_folder / "made-by-setup";
  std::string made = fs::exists(record) ? read_file(record) : "";
  // Only setup has the network, so no other command needs a login that it has made.
  std::vector<fs::path> secrets = in_home("credentials");
  secrets.insert(secrets.end(), m_spec.hide.begin(), m_spec.hide.end());
  for (const fs::path& secret : secrets) {
    const fs::path own =
        path_inside(fs::weakly_canonical(m_sandbox.home()), secret.lexically_relative(environment_value("HOME")));
    if (!own.empty()) remove_tree(own);
  }
  for (const auto& [file, state] : list_files(m_sandbox.home())) {
    fs::path path;
    for (const fs::path& name : fs::path(file)) {
      if (!fs::exists(fs::symlink_status(real / (path /= name)))) break;
    }
    const fs::path own = m_sandbox.home() / path;
    if (S_ISLNK(state.mode) || !fs::exists(own) || contains(path.string(), "\n")) continue;
    const std::string line = (real / path).string() + (fs::is_directory(own) ? "/\n" : "\n");
    if (!contains(made, line)) made += line;
    fs::rename(own, layer(checkout, {real / path}));
  }
  write_file(record, made);
  find_caches();
}

fs::path Checkouts::layer(const Checkout& checkout, const Cache& cache) {
  return checkout.folder / ("cache-" + digest(cache.path.string()));
}

fs::path Checkouts::warm_layer(Side side, const Cache& cache) const {
  return layer(named("warm-" + name_of(side)), cache);
}

void Checkouts::copy(const Checkout& from, const Checkout& to) const {
  if (from.folder == to.seed) {
    remove_tree(to.sources().top());
    fs::create_directories(to.sources().top());
  } else {
    mirror(from.sources().top(), to.sources().top());
  }
  mirror(from.training(), to.training());
  for (const Cache& cache : m_caches) mirror(layer(from, cache), layer(to, cache));
}

void Checkouts::copy_content(const Checkout& from, const Checkout& to, const std::string& tree,
                             const std::set<std::string>& products) const {
  copy(from, to);
  const Layers sources = to.sources();
  std::set<std::string> untracked(m_untracked.files.begin(), m_untracked.files.end());
  for (const FileChange& file : m_repository.files(tree)) untracked.erase(file.path);  // a keep may have added it
  for (const std::string& path : untracked) {
    const auto marks_it = [&](const fs::path& layer) { return is_in_build_folder(layer, path); };
    const bool is_built = products.contains(path) || std::ranges::any_of(from.sources().folders, marks_it);
    const bool leads_to_packages = S_ISLNK(sources.at(path).state.mode) && is_installed_packages(origin(path));
    if (!(is_built || leads_to_packages) || has_private_name(path)) sources.remove(path);
  }
  // A nested repository's own folder has its files again, and the password of its remote.
  for (const fs::path& layer : sources.folders) {
    for (const auto& [path, state] : list_files(layer)) {
      if (path.ends_with("/.git/HEAD") && !path.starts_with('@')) sources.remove(fs::path(path).parent_path());
    }
  }
}

Checkout Checkouts::copy_for_agent(const Checkout& from, int seat, const std::string& tree,
                                   const std::set<std::string>& products) const {
  const Checkout content = named("tool");
  copy_content(from, content, tree, products);
  Checkout whole{m_folder / fmt::format("agent-{}", seat)};
  LiveCopy(whole.sources().top()).show(content.sources());
  mirror(content.training(), whole.training());
  for (const Cache& cache : m_caches) mirror(layer(content, cache), layer(whole, cache));
  if (!m_sandbox.has_mounts()) move_cmake_folders(whole.sources().top(), root(), whole.sources().top());
  return whole;
}

fs::path Checkouts::spell_out(const Checkout& checkout) {
  fs::path folder = m_folder / "container/sources";
  Layers without_data = checkout.sources();
  without_data.folders.erase(without_data.folders.begin());
  without_data.fixed -= std::min<size_t>(without_data.fixed, 1);
  m_live.try_emplace(folder, folder).first->second.show(without_data);
  return folder;
}

// Without mounts there is one live copy for all, as builds remember their own path.
fs::path Checkouts::root() const {
  return m_sandbox.has_mounts() ? m_repository.root() : m_folder / "live-a/sources";
}

fs::path Checkouts::seen_from(const fs::path& top, const std::string& path) const {
  return m_sandbox.has_mounts() ? fs::path(origin(path)) : top / path;
}

fs::path Checkouts::lent_objects(const SourceRoot& other) const {
  return m_sandbox.has_mounts() ? inside(other.folder()) : m_root_objects.at(other.name);
}

bool Checkouts::is_in_package(const std::string& path) const {
  return std::ranges::any_of(m_roots,
                             [&](const SourceRoot& root) { return root.is_package && is_within(path, root.folder()); });
}

fs::path Checkouts::outside(const Checkout& checkout, const fs::path& path) const {
  const std::string own = tree_path(path, root(), m_roots);
  if (is_among(own, borrowed())) return origin(own);
  for (const Cache& cache : m_caches) {
    if (is_in_package(own) || !is_within(path, cache.path)) continue;
    const fs::path written = layer(checkout, cache) / path.lexically_relative(cache.path);
    return fs::exists(written) ? written : path;
  }
  const fs::path found = own.empty() ? "" : checkout.sources().find(own);
  return found.empty() ? path : found;
}

Layers Checkouts::cache_layers(const Checkout& checkout, const Cache& cache, Access access, Side side) const {
  const fs::path empty = m_folder / "empty";
  fs::create_directories(empty);
  Layers layers{{cache.starts_cold || !fs::exists(cache.path) ? empty : cache.path, layer(checkout, cache)}, 1};
  if (!cache.warms || writes(access) || !m_warmed.contains(side) || m_warmed.at(side) != checkout.folder) return layers;
  const fs::path warm = layers.folders.emplace_back(warm_layer(side, cache));
  if (access == Access::warm_up && m_donor != side) {
    remove_tree(warm);
    if (m_donor) copy_tree(warm_layer(*m_donor, cache), warm);
  }
  return layers;
}

// `live` is where the copy goes, if there are no overlays.
Mount Checkouts::mount(Layers layers, bool is_kept, const fs::path& target, const fs::path& live,
                       const fs::path& shared) {
  fs::create_directories(layers.top());
  if (!m_sandbox.has_overlays()) {
    LiveCopy& copy = m_live.try_emplace(live, live).first->second;
    copy.show(layers, shared);
    if (is_kept) m_unsaved.push_back(&copy);
    return {Mount::Kind::writable, {live}, target};
  }
  std::erase_if(layers.folders, [](const fs::path& folder) { return !fs::exists(folder); });
  if (!is_kept) return {Mount::Kind::throwaway, layers.folders, target};
  return {layers.folders.size() == 1 ? Mount::Kind::writable : Mount::Kind::layered, layers.folders, target};
}

// What the job sees of the user's own trees, and of the other roots in the checkout at `top`.
std::vector<Mount> Checkouts::mounts_of_origin(const fs::path& top, Privileges& privileges) const {
  std::vector<Mount> mounts;
  const auto show = [&](const fs::path& source, const fs::path& target) {
    if (std::error_code unreadable; fs::exists(source, unreadable))
      mounts.push_back({Mount::Kind::read_only, {source}, target});
  };
  for (const SourceRoot& other : m_roots) {
    mounts.push_back({Mount::Kind::alias, {top / other.folder()}, other.path});
    if (!other.is_package) show(m_root_objects.at(other.name), lent_objects(other));
  }
  for (const std::string& path : borrowed()) {
    const fs::path source = origin(path);
    if (privileges.is_models && (is_in_package(path) ? has_private_name(path) : !is_installed_packages(source)))
      continue;
    if (privileges.is_models) privileges.programs.push_back(source);
    if (std::ranges::find(m_caches, source, &Cache::path) == m_caches.end()) show(source, source);
  }
  if (m_sandbox.has_mounts()) return mounts;

  // What still leads to the user's own sources then fails, and is not measured in the candidate's place.
  mounts.push_back({Mount::Kind::hidden, {}, m_repository.root()});
  for (const SourceRoot& other : m_roots) {
    // Python must list the folder that has a package.
    if (!other.is_package || !privileges.is_models) mounts.push_back({Mount::Kind::hidden, {}, other.path});
  }
  // The checkout lies in the repository. Tools look for these in the folders above, and stop if they cannot read them.
  for (const std::string_view name : split(k_settings_of_parents, " ")) {
    const fs::path path = m_repository.root() / name;
    if (std::error_code unreadable; !fs::is_symlink(path, unreadable) && fs::exists(top / name, unreadable))
      show(path, path);
  }
  show(m_folder / "python", m_folder / "python");
  return mounts;
}

void Checkouts::point_python_at(const fs::path& top, Environment& variables) const {
  const auto prepend = [&](const char* name, const std::string& folder) {
    variables[name] = folder + (variables[name].empty() ? "" : ":") + variables[name];
  };
  prepend("PYTHONPATH", inside(m_folder / "python"));
  variables.try_emplace("ARBOR_REPOSITORY", m_repository.root());  // an export names the one that it came from
  variables["ARBOR_COPY"] = top;
  for (const SourceRoot& other : m_roots) {
    variables["ARBOR_COPIED_ROOTS"] += fmt::format("{}\n{}\n", other.path, (top / other.folder()).string());
    // A wheel's libraries lie beside its package, and are found by a relative path.
    if (other.is_package && fs::exists(other.path + ".libs")) prepend("LD_LIBRARY_PATH", other.path + ".libs");
  }
}

Job Checkouts::job(const Checkout& checkout, const std::string& command, Access access, Side side,
                   std::vector<Mount> mounts, Privileges privileges) {
  if (m_last_access == Access::warm_up) keep_written();
  m_unsaved.clear();
  m_last_access = access;
  if (access == Access::warm_up) m_warmed[side] = checkout.folder;
  if (writes(access)) std::erase_if(m_warmed, [&](const auto& entry) { return entry.second == checkout.folder; });

  const bool is_agents = access == Access::agent;
  const std::string lane =
      is_agents ? checkout.folder.filename().string() : name_of(m_sandbox.has_mounts() ? side : Side::incumbent);
  const Checkout live{m_folder / ("live-" + lane)};
  const fs::path& repository = m_repository.root();
  const fs::path data = checkout.sources().folders[0];
  mounts.push_back(is_agents ? Mount{Mount::Kind::writable, {checkout.sources().top()}, repository}
                             : mount(checkout.sources(), writes(access), repository, live.sources().top(), data));
  const fs::path top = m_sandbox.has_mounts() ? repository : mounts.back().sources[0];
  for (const Cache& cache : m_caches) {
    const bool is_kept = writes(access) || (cache.warms && access == Access::warm_up);
    mounts.push_back(mount(cache_layers(checkout, cache, access, side), is_kept, cache.path, layer(live, cache)));
  }
  m_donor.reset();
  for (const fs::path& path : m_home_files) {
    const fs::path kept = layer(checkout.folder.filename() == k_revision ? checkout : named(k_seed), {path});
    if (fs::exists(kept) && !privileges.is_models) mounts.push_back({Mount::Kind::read_only, {kept}, path});
  }
  for (const fs::path& folder : {m_folder / "bin", m_repository.objects()})
    mounts.push_back({Mount::Kind::read_only, {folder}, inside(folder)});
  fs::create_directories(checkout.training());
  if (const bool records = access == Access::training || writes(access);
      records || !fs::is_empty(checkout.training())) {
    mounts.push_back(
        {records ? Mount::Kind::writable : Mount::Kind::read_only, {checkout.training()}, inside(checkout.training())});
  }
  std::ranges::copy(mounts_of_origin(top, privileges), std::back_inserter(mounts));
  // A package may lie in an environment that is itself mounted. An alias must come after what it shows.
  std::ranges::stable_sort(mounts, {}, [&](const Mount& mount) {
    const auto depth = [](const fs::path& path) { return std::ranges::count(path.native(), '/'); };
    const auto holds_it = [&](const SourceRoot& other) { return is_within(mount.target, other.path); };
    return depth(mount.target) + (std::ranges::any_of(m_roots, holds_it) ? depth(repository) : 0);
  });

  privileges.network = privileges.network || access == Access::setup;
  if (is_agents) privileges.lane = lane;
  Job job = m_sandbox.job(command, mounts, std::move(privileges));
  if (!m_sandbox.has_overlays() && fs::exists(data)) {
    job.walls.shared = {fs::weakly_canonical(top)};
    for (const SourceRoot& other : m_roots) job.walls.shared.push_back(fs::weakly_canonical(other.path));
  }
  if (!m_sandbox.has_mounts()) point_python_at(top, job.environment);
  job.folder = top;
  job.environment["PWD"] = top;
  job.environment["PATH"] = fmt::format("{}:{}", inside(m_folder / "bin").string(), job.environment["PATH"]);
  for (const SourceRoot& other : m_roots)
    job.environment[other.variable()] = m_sandbox.has_mounts() ? fs::path(other.path) : top / other.folder();
  // A ccache of the build's own would sit in front of the wrappers, and be blind to their flags.
  job.environment["CCACHE_DISABLE"] = "1";
  return job;
}

void Checkouts::keep_written() {
  for (LiveCopy* copy : std::exchange(m_unsaved, {})) copy->save();
}

bool Checkouts::has_filled_caches(Side side) {
  if (m_last_access == Access::warm_up) keep_written();
  return std::ranges::any_of(m_caches, [&](const Cache& cache) {
    const fs::path warm = warm_layer(side, cache);
    return cache.warms && fs::exists(warm) && !fs::is_empty(warm);
  });
}

void Checkouts::seal_caches(Side side) {
  for (const Cache& cache : m_caches) {
    if (!cache.warms) continue;
    const fs::path warm = warm_layer(side, cache);
    for (auto& [folder, copy] : m_live) {
      if (!copy.shows(warm)) continue;
      copy.save();
      std::erase(m_unsaved, &copy);
    }
    if (!m_sandbox.has_overlays()) continue;
    // A mount follows its folder to a new name, so the job keeps the original and the others get a copy.
    const fs::path in_use = warm.string() + ".in-use";
    remove_tree(in_use);
    fs::rename(warm, in_use);
    copy_tree(in_use, warm);
  }
}

}  // namespace arbor
