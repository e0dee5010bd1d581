#include "campaign/identity.h"

#include <fcntl.h>
#include <re2/re2.h>
#include <sys/file.h>

#include <algorithm>

#include "base/error.h"
#include "exec/roots.h"
#include "exec/worktree.h"
#include "store/store.h"

namespace arbor {
namespace {

constexpr const char* k_campaigns = ".arbor/campaigns";

std::string tag_of(const std::string& text) {
  return digest(text).substr(8);
}

// The file that has the first right to a usual name.
fs::path namesake_at_root(const std::string& name) {
  return name == "best" ? "arbor.toml" : name + ".toml";
}

// Release 0.1.0 gave all namesakes one folder, and stored the file's text but not its path.
fs::path likely_owner(const Repository& repository, const fs::path& config, const std::string& stored) {
  const std::string name = usual_name(config);
  const auto has_that_text = [&](const fs::path& path) { return Project(repository, path, name).is_source_of(stored); };
  fs::path first = namesake_at_root(name);
  if (has_that_text(first)) return first;
  if (has_that_text(config)) return config;
  for (const std::string& path : visible_files(repository)) {
    if (path.ends_with(".toml") && usual_name(path) == name && has_that_text(path)) return path;
  }
  return fs::exists(repository.root() / first) ? first : config;
}

std::vector<Header> other_campaigns(const Project& project) {
  std::vector<fs::path> roots = worktrees_of(project.repository());
  roots.push_back(project.repository().root());  // git does not list one that was copied
  std::vector<Header> headers;
  for (const fs::path& root : roots) {
    std::error_code unreadable;
    for (const auto& entry : fs::directory_iterator(root / k_campaigns, unreadable)) {
      const bool is_scratch = entry.path().string().ends_with(k_scratch_ending);
      if (is_scratch || fs::equivalent(entry.path(), project.folder(), unreadable)) continue;
      if (auto header = header_in(entry.path())) headers.push_back(std::move(*header));
    }
  }
  return headers;
}

}  // namespace

std::optional<Header> header_in(const fs::path& folder) {
  try {
    return fs::exists(folder / "tree.db") ? std::optional(Store(folder / "tree.db").header()) : std::nullopt;
  } catch (const std::exception&) {
    return std::nullopt;  // --fresh must be able to set a damaged campaign aside
  }
}

std::string usual_name(const fs::path& config) {
  std::string name = config.stem();
  RE2::GlobalReplace(&name, R"([^\pL\pN_.+-]|\.\.+|^\.|\.(lock)?$)", "-");
  return name == "arbor" ? "best" : name;
}

std::string campaign_name(const Repository& repository, const fs::path& config) {
  const fs::path campaigns = repository.root() / k_campaigns;
  const std::string usual = usual_name(config);
  std::string tagged = usual + "@" + tag_of(config);
  std::error_code unreadable;
  if (fs::exists(campaigns / tagged, unreadable)) return tagged;
  const auto header = header_in(campaigns / usual);
  const fs::path owner = !header                       ? namesake_at_root(usual)
                         : header->config_path.empty() ? likely_owner(repository, config, header->config)
                                                       : fs::path(header->config_path);
  return owner == config ? usual : tagged;
}

Descriptor hold_branches(const Repository& repository) {
  Descriptor folder(open(repository.objects().c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  // Where a file system cannot lock a folder, two campaigns that chose alike part at the next resume.
  flock(folder.get(), LOCK_EX);
  return folder;
}

bool is_anothers(const std::string& branch, const Project& project) {
  const std::vector<Header> others = other_campaigns(project);
  return std::ranges::find(others, branch, &Header::branch) != others.end();
}

std::string branch_for(const Header& header, const Project& project, const Spec& spec) {
  const Repository& repository = project.repository();
  const std::vector<Header> others = other_campaigns(project);
  if (!header.branch.empty()) {
    const auto tip = repository.resolve("refs/heads/" + header.branch);
    const auto is_rival = [&](const Header& other) {
      return other.branch == header.branch && (tip != header.published || tip == other.published);
    };
    if (std::ranges::none_of(others, is_rival)) return header.branch;
  }

  const auto is_taken = [&](const std::string& branch) {
    const auto has_it = [&](const Repository& one) { return one.resolve("refs/heads/" + branch).has_value(); };
    // Another repository's campaign may have the same source root.
    const auto root_has_it = [&](const SourceRoot& root) { return has_it(open_root(root, repository)); };
    return std::ranges::find(others, branch, &Header::branch) != others.end() ||
           (!has_it(repository) && std::ranges::any_of(repositories_among(spec.target.roots), root_has_it));
  };
  const std::string name = usual_name(project.config_name());
  const fs::path first = namesake_at_root(name);
  const bool is_reserved = first != project.config_name() && (name == "best" || fs::exists(repository.root() / first));
  std::string branch = "arbor/" + name;
  if (!is_reserved && !is_taken(branch)) return branch;
  branch = project.folder();
  do {
    branch = fmt::format("arbor/{}-{}", name, tag_of(branch));
  } while (is_taken(branch));
  return branch;
}

fs::path last_place(const Project& project) {
  const fs::path file = project.folder() / "place";
  return fs::exists(file) ? fs::path(read_file(file)) : project.repository().root();
}

void record_place(const Project& project) {
  write_file(project.folder() / "place", project.repository().root().string());
}

bool is_copy(const Project& project) {
  const fs::path original = last_place(project) / k_campaigns / project.name();
  std::error_code unreadable;
  return fs::exists(original, unreadable) && !fs::equivalent(original, project.folder(), unreadable);
}

}  // namespace arbor
