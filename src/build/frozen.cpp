#include "build/frozen.h"

#include <fmt/core.h>
#include <re2/re2.h>

#include <algorithm>

namespace arbor {
namespace {

// A file as its parts in turn: what is fixed, with the marks, then a region, and so on. Regions may be nested.
Strings parts_of(std::string_view text) {
  static const RE2 mark(R"(\W*EVOLVE-BLOCK-(START|END)\W*)");
  Strings parts(1);
  int depth = 0;
  for (const std::string_view line : lines_of(text)) {
    std::string kind;
    if (contains(line, "EVOLVE-BLOCK-")) RE2::FullMatch(std::string(line), mark, &kind);
    if (kind == "END" && depth > 0 && --depth == 0) parts.emplace_back();
    parts.back().append(line).append("\n");
    if (kind == "START" && depth++ == 0) parts.emplace_back();
  }
  return parts;
}

Failure refusal(const std::string& what, const Spec& spec) {
  return {Reason::frozen_file, what + (spec.target.edit.empty() ? "; nothing is listed in edit, under [target]" : "")};
}

}  // namespace

bool keeps_to_marked_regions(std::string_view before, std::string_view after) {
  const Strings old_parts = parts_of(before);
  const Strings new_parts = parts_of(after);
  if (old_parts.size() == 1) return true;
  if (old_parts.size() != new_parts.size()) return false;
  for (size_t i = 0; i < old_parts.size(); i += 2) {
    if (old_parts[i] != new_parts[i]) return false;
  }
  return true;
}

std::string with_regions_of(std::string_view before, std::string_view rewrite) {
  Strings parts = parts_of(before);
  Strings new_parts = parts_of(rewrite);
  if (!contains(rewrite, "EVOLVE-BLOCK-END") && new_parts.size() == 1 && parts.size() == 3)
    new_parts = {"", new_parts[0], ""};
  if (parts.size() == 1 || parts.size() != new_parts.size()) return std::string(rewrite);
  for (size_t i = 1; i < parts.size(); i += 2) parts[i] = new_parts[i];
  return join(parts, "");
}

std::optional<Failure> check_patch(const std::vector<FileChange>& changes, const Spec& spec,
                                   const Repository& repository) {
  for (const FileChange& change : changes) {
    const std::string path = excerpt(change.path);
    if (!spec.is_editable(change.path))
      return refusal(fmt::format("the patch changes {}, which is not editable", path), spec);
    if (change.mode == "160000") return refusal(fmt::format("the patch changes the submodule {}", path), spec);
    const std::string before =
        !spec.target.markers || change.earlier_blob.empty() ? "" : repository.blob(change.earlier_blob);
    if (contains(before, "EVOLVE-BLOCK-") &&
        !keeps_to_marked_regions(before, change.mode == "000000" ? "" : repository.blob(change.blob)))
      return refusal(fmt::format("the patch changes {} outside its EVOLVE-BLOCK marks", path), spec);
    if (change.mode != "120000") continue;
    const fs::path target = repository.blob(change.blob);
    // ".." after another link would lead somewhere that the names do not show.
    const bool is_direct = target.is_relative() && target == target.lexically_normal();
    const fs::path reached = (fs::path(change.path).parent_path() / target).lexically_normal();
    if (!is_direct || reached.empty() || *reached.begin() == ".." || reached == "." ||
        !spec.is_editable(reached.string())) {
      return refusal(fmt::format("the patch links {} to {}, which is not editable", path, excerpt(target.string())),
                     spec);
    }
  }
  return std::nullopt;
}

std::set<std::string> written_between(const Listing& before, const Listing& after) {
  std::set<std::string> written;
  for (const auto& [path, state] : after) {
    if (const auto old = before.find(path); old == before.end() || old->second != state) written.insert(path);
  }
  for (const auto& [path, state] : before) {
    if (!after.contains(path)) written.insert(path);
  }
  std::erase_if(written, [](const std::string& path) { return ("/" + path).ends_with("/.git/index"); });
  return written;
}

std::optional<Failure> FrozenFiles::check_build(const std::set<std::string>& written, const Layers& sources,
                                                const Spec& spec) const {
  std::set<fs::path> product_folders;
  std::set<fs::path> product_kinds;
  for (const fs::path path : usual_products) {
    if (path.has_parent_path()) product_folders.insert(*path.begin());
    product_kinds.insert(path.extension());
  }
  // A folder that holds no tracked file is the build's own.
  std::erase_if(product_folders, [&](const fs::path& folder) {
    const auto next = tracked.lower_bound(folder.string() + "/");
    return tracked.contains(folder) || (next != tracked.end() && is_within(*next, folder));
  });
  for (const std::string& name : written) {
    const fs::path path = name;
    if (usual_products.contains(name) || spec.is_editable(name)) continue;
    if (path.has_parent_path() && product_folders.contains(*path.begin())) continue;
    if (const Shown old = pristine.at(path)) {
      if (same_content(old.paths[0], sources.find(path)) && old.state.mode == sources.at(path).state.mode) continue;
      return refusal(fmt::format("the build changed {}, which is not editable", excerpt(name)), spec);
    }
    // A new script beside the benchmark can take the place of a module or a command that the benchmark loads.
    static const std::set<fs::path> scripts{".py", ".pth", ".sh", ".js", ".rb", ".pl", ".ini", ".toml", ".cfg"};
    if (scripts.contains(path.extension()) && !product_kinds.contains(path.extension())) {
      return refusal(fmt::format("the build made {}, which is not editable", excerpt(name)), spec);
    }
  }
  return std::nullopt;
}

}  // namespace arbor
