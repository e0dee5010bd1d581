#include "exec/relocation.h"

#include <re2/re2.h>
#include <sys/stat.h>

#include <algorithm>
#include <set>

#include "base/error.h"
#include "exec/mirror.h"
#include "exec/private_files.h"

namespace arbor {
namespace {

constexpr std::string_view k_aliases = "/tmp/arbor-links-";

bool is_plain(const fs::path& path) {
  return shell_quote(path.string()) == path.string() && !contains(path.string(), ":");
}

// From target to source.
Moves moves_among(const std::vector<Mount>& mounts) {
  Moves moves;
  for (const Mount& mount : mounts) {
    // An alias leads to its source by itself.
    if (!mount.sources.empty() && mount.sources[0] != mount.target && !mount.target.string().starts_with(k_aliases))
      moves[mount.target] = mount.sources[0];
  }
  return moves;
}

void put_link(const fs::path& link, const fs::path& target) {
  if (std::error_code no_link; fs::read_symlink(link, no_link) == target) return;
  remove_tree(link);
  fs::create_directories(link.parent_path());
  fs::create_symlink(target, link);
}

enum class Right { none, read, write };

// Landlock can only allow. So what is hidden is left out, and all that lies beside it is allowed.
class Grants {
 public:
  explicit Grants(const std::vector<Mount>& view) {
    for (const char* device : {"null", "zero", "full", "random", "urandom", "tty", "ptmx", "pts/ptmx"})
      m_rights[fs::path("/dev") / device] = Right::write;
    for (const Mount& mount : view) {
      const bool is_open = !mount.sources.empty();
      std::error_code unreadable;
      const fs::path path = fs::weakly_canonical(is_open ? mount.sources[0] : mount.target, unreadable);
      if (unreadable) continue;
      m_rights[path] = !is_open ? Right::none : mount.kind == Mount::Kind::read_only ? Right::read : Right::write;
    }
  }

  void add_to(Walls& walls) const {
    for (const auto& [path, right] : m_rights) add(path, right, walls);
  }

  // Whether anything at or below it is allowed.
  [[nodiscard]] bool opens(const fs::path& path) const {
    if (!path.is_absolute()) return false;
    fs::path ruled = path;
    while (!m_rights.contains(ruled)) ruled = ruled.parent_path();
    return m_rights.at(ruled) != Right::none || has_below(path, [](Right right) { return right != Right::none; });
  }

  [[nodiscard]] bool has_below(const fs::path& path, const std::function<bool(Right)>& fits) const {
    for (auto rule = m_rights.upper_bound(path); rule != m_rights.end() && is_within(rule->first, path); ++rule) {
      if (fits(rule->second)) return true;
    }
    return false;
  }

 private:
  void add(const fs::path& path, Right right, Walls& walls) const {
    if (right == Right::none) return;
    if (!has_below(path, [&](Right inner) { return inner < right; }))
      return (right == Right::write ? walls.writable : walls.readable).push_back(path);
    std::set<fs::path> children;
    std::error_code unreadable;
    for (const auto& entry : fs::directory_iterator(path, unreadable)) {
      if (!entry.is_symlink(unreadable)) children.insert(entry);
    }
    // A folder such as /home may be closed to listing.
    for (auto rule = m_rights.upper_bound(path); rule != m_rights.end() && is_within(rule->first, path); ++rule)
      children.insert(path / *rule->first.lexically_relative(path).begin());
    for (const fs::path& child : children) {
      if (!m_rights.contains(child)) add(child, right, walls);
    }
  }

  std::map<fs::path, Right> m_rights{{"/", Right::read}, {"/dev", Right::none}, {"/dev/shm", Right::read}};
};

// Stands in for the home folder. It can be written to, and leads to the private copies of caches.
struct Home {
  const Moves& moves;
  const Grants& grants;
  std::vector<fs::path> shared = in_home("shared");  // in which programs make folders of their own

  // It leaves alone what is right, as a server may be using it.
  void link_entries(const fs::path& real, const fs::path& copy) const {
    if (!fs::is_directory(fs::symlink_status(copy))) remove_tree(copy);
    fs::create_directories(copy);
    fs::permissions(copy, fs::perms::owner_all);
    std::set<fs::path> on_the_way;
    for (const auto& [target, source] : moves) {
      if (target != real && is_within(target, real)) on_the_way.insert(*target.lexically_relative(real).begin());
    }
    std::set<fs::path> names = on_the_way;
    std::error_code unreadable;
    for (const auto& entry : fs::directory_iterator(real, unreadable)) {
      if (grants.opens(fs::weakly_canonical(entry, unreadable))) names.insert(entry.path().filename());
    }
    for (const auto& entry : fs::directory_iterator(copy)) {
      if (!names.contains(entry.path().filename())) remove_tree(entry);
    }
    for (const fs::path& name : names) {
      const fs::path path = real / name;
      if (moves.contains(path)) {
        put_link(copy / name, moves.at(path));
      } else if (on_the_way.contains(name) || std::ranges::count(shared, path) > 0) {
        link_entries(path, copy / name);
      } else {
        put_link(copy / name, path);
      }
    }
  }
};

// For HOME, and for a variable such as CARGO_HOME whose folder has a cache in it. Returns the folders that it made.
std::vector<Mount> stand_in_for_homes(Environment& variables, const Home& links, const fs::path& home) {
  std::vector<Mount> made;
  Moves stand_ins;
  const auto redirect = [&](const std::string& name, std::string& value) {
    std::error_code unreadable;
    const fs::path real = fs::weakly_canonical(value, unreadable);
    const auto is_inside = [&](const auto& move) { return is_within(move.first, real); };
    const auto is_copy = [&](const auto& move) { return is_within(real, move.second); };
    const bool is_for_writing =
        name == "HOME" || name.starts_with("XDG_") || std::ranges::any_of(links.moves, is_inside);
    if (!value.starts_with('/') || !is_for_writing || std::ranges::any_of(links.moves, is_copy)) return;
    if (moved(real, stand_ins) == real) {
      const fs::path copy = stand_ins[real] = name == "HOME" ? home : fs::path(home.string() + "-" + name);
      links.link_entries(real, copy);
      made.push_back({Mount::Kind::writable, {copy}, copy});
    }
    value = moved(real, stand_ins);
  };
  if (variables.contains("HOME")) redirect("HOME", variables["HOME"]);
  for (auto& [name, value] : variables) {
    if (name.ends_with("_HOME") || name == "GOPATH") redirect(name, value);
  }
  // Java takes the home folder from the list of users.
  if (std::ranges::any_of(links.moves, [](const auto& move) {
        return RE2::PartialMatch(move.first.string(), R"(/\.(m2|gradle|ivy2|sbt)\b)");
      }))
    variables["JAVA_TOOL_OPTIONS"] += " -Duser.home=\"" + home.string() + "\"";
  return made;
}

}  // namespace

fs::path moved(const fs::path& path, const Moves& moves) {
  for (auto move = moves.rbegin(); move != moves.rend() && path.is_absolute(); ++move) {
    if (!is_within(path, move->first) || is_within(path, move->first / ".arbor")) continue;
    const fs::path rest = path.lexically_normal().lexically_relative(move->first);
    return rest == "." ? move->second : move->second / rest;
  }
  return path;
}

Moves plain_name_for(const fs::path& folder) {
  if (is_plain(folder)) return {};
  return {{folder, fmt::format("{}{}/{}", k_aliases, geteuid(), digest(folder.string()))}};
}

void link_aliases(const Moves& aliases) {
  for (const auto& [folder, alias] : aliases) {
    mkdir(alias.parent_path().c_str(), S_IRWXU);
    struct stat facts {};
    if (lstat(alias.parent_path().c_str(), &facts) != 0 || facts.st_uid != geteuid() ||
        (facts.st_mode & (S_IFMT | ACCESSPERMS)) != (S_IFDIR | S_IRWXU)) {
      throw Error(Fault::machine,
                  "Arbor needs {} as a folder of your own, because the path {} has special characters. Make "
                  "that possible, or move the repository",
                  alias.parent_path().string(), folder.string());
    }
    put_link(alias, folder);
  }
}

void relocate(Job& job, const std::vector<Mount>& mounts, const Moves& aliases) {
  const Moves moves = moves_among(mounts);
  // What needed no quotes must need none afterwards.
  const auto spelt_like = [&](const fs::path& old, const fs::path& path) {
    return is_plain(old) ? moved(path, aliases) : path;
  };
  for (auto& [name, value] : job.environment) {
    Strings paths;
    bool has_moved = false;
    for (const fs::path path : split(value, ":")) {
      const fs::path copy = moved(path, moves);
      const bool is_there = copy != path && fs::exists(copy);
      paths.push_back(is_there ? spelt_like(path, copy) : path);
      has_moved = has_moved || is_there;
    }
    if (has_moved) value = join(paths, ":");
  }
  for (auto move = moves.rbegin(); move != moves.rend(); ++move) {
    const auto& [target, source] = *move;
    // Arbor's own paths are set aside, as they start with the repository's.
    const std::string own = (target / ".arbor").string();
    std::string command = replace_all(job.arguments.back(), own, std::string_view("\0", 1));
    RE2::GlobalReplace(&command,
                       RE2(R"((^|[^\w./-]|-[IL]))" + RE2::QuoteMeta(target.string()) + R"(($|[^\w.-]))", RE2::Latin1),
                       "\\1" + replace_all(spelt_like(target, source), "\\", "\\\\") + "\\2");
    job.arguments.back() = replace_all(command, std::string_view("\0", 1), own);

    const auto outer = std::find_if(std::next(move), moves.rend(),
                                    [&](const auto& other) { return is_within(move->first, other.first); });
    if (outer == moves.rend()) continue;
    const fs::path link = path_inside(outer->second, target.lexically_relative(outer->first));
    if (!link.empty() && link != source) put_link(link, source);
  }
}

void confine_by_landlock(Job& job, const std::vector<Mount>& view, const fs::path& home, const Moves& aliases,
                         bool hides_names) {
  relocate(job, view, aliases);
  const Moves moves = moves_among(view);
  // A private copy of a cache has all that was in it.
  for (const Mount& mount : view) {
    const auto holder = std::ranges::find_if(moves.rbegin(), moves.rend(),
                                             [&](const auto& move) { return is_within(mount.target, move.first); });
    if (mount.kind != Mount::Kind::hidden || holder == moves.rend() || holder->first == mount.target) continue;
    if (const fs::path copy = path_inside(holder->second, mount.target.lexically_relative(holder->first));
        !copy.empty())
      remove_tree(copy);
  }
  std::vector<Mount> all = view;
  std::ranges::copy(stand_in_for_homes(job.environment, {moves, Grants(view)}, moved(home, aliases)),
                    std::back_inserter(all));
  Grants(all).add_to(job.walls);
  if (!hides_names) job.walls.listable = {"/"};
  // The host's other interfaces are in sight, and these libraries would choose one.
  for (const char* name : {"NCCL_SOCKET_IFNAME", "GLOO_SOCKET_IFNAME"}) {
    if (!job.walls.has_network) job.environment[name] = "lo";
  }
}

}  // namespace arbor
