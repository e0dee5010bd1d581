#include "campaign/export/export_record.h"

#include <algorithm>
#include <cstdlib>
#include <nlohmann/json.hpp>

#include "base/error.h"
#include "campaign/configuration.h"
#include "exec/mirror.h"
#include "exec/new_repository.h"
#include "exec/roots.h"
#include "store/codec.h"
#include "workload/workload_type.h"

namespace arbor {
namespace {

constexpr std::string_view k_path_separator("\0", 1);
// So that no build takes them for sources.
constexpr const char* k_original_ending = ".original";

// Only those that stay inside the folder which they are relative to.
Strings paths_in(const fs::path& list) {
  const std::string text = read_user_file(list, SIZE_MAX - 1);
  Strings paths;
  for (const fs::path path : split(text, k_path_separator)) {
    if (path.is_relative() && !path.lexically_normal().string().starts_with("../")) paths.push_back(path);
  }
  return paths;
}

std::string digest_of(const fs::path& path) {
  if (fs::is_symlink(path)) return digest(fs::read_symlink(path).string());
  return fs::is_regular_file(path) ? digest(read_file(path)) : "";
}

// As the export's own scripts do.
void redirect_editable_installs(const std::string& repository, const fs::path& root, Strings& variables) {
  std::string python_path = "PYTHONPATH=" + (root / k_export_folder / "python").string();
  for (const std::string& entry : variables) {
    if (entry.starts_with("PYTHONPATH=")) python_path += ":" + entry.substr(entry.find('=') + 1);
  }
  variables.insert(variables.end(), {python_path, "ARBOR_REPOSITORY=" + repository, "ARBOR_COPY=" + root.string()});
}

std::shared_ptr<const fs::path> temporary_folder() {
  std::string name = fs::temp_directory_path() / "arbor-verify-XXXXXX";
  if (mkdtemp(name.data()) == nullptr) throw system_error("make " + name);
  return {new fs::path(fs::canonical(name)), [](const fs::path* path) {
            try {
              remove_tree(*path);
            } catch (const std::exception&) {  // it is among the temporary files
            }
            delete path;
          }};
}

}  // namespace

void write_export_record(const Summary& summary, const Repository& repository, const Inputs& inputs,
                         const Exported& exported) {
  const fs::path own = exported.folder / k_export_folder;
  const Candidate& best = summary.best.candidate;
  const std::string& original = summary.kept.at(k_root).candidate.tree;
  Strings tracked;
  for (const FileChange& file : repository.files(best.tree)) {
    if (file.mode != "160000") tracked.push_back(file.path);
  }
  Strings changed;
  Strings added;
  for (const FileChange& file : repository.changes(best.tree, original))
    (file.mode == "000000" ? added : changed).push_back(file.path);
  repository.check_out(original, changed, own / "original");
  for (const std::string& path : changed)
    fs::rename(own / "original" / path, own / "original" / (path + k_original_ending));
  write_file(own / "tracked", join(tracked, k_path_separator));
  write_file(own / "added", join(added, k_path_separator));
  std::set<std::string> untracked(inputs.left_out.begin(), inputs.left_out.end());  // the user may yet supply those
  for (const auto& [path, state] : list_files(exported.sources)) {
    if (!is_within(path, k_export_folder)) untracked.insert(path);
  }
  for (const std::string& path : tracked) untracked.erase(path);
  write_file(own / "untracked", join({untracked.begin(), untracked.end()}, k_path_separator));
  Strings digests;  // of the files that both versions share, in the order of `tracked`
  for (const std::string& path : tracked)
    digests.push_back(is_among(path, changed) || is_among(path, added) ? "" : digest_of(exported.sources / path));
  Strings roots;
  for (const SourceRoot& root : repositories_among(summary.spec.target.roots)) roots.push_back(root.folder() + "/");

  const nlohmann::json record{{"file", fs::path(summary.spec.file).is_relative() ? summary.spec.file : "arbor.toml"},
                              {"config", Project::without_stand_in_mark(summary.header.config)},
                              {"is_nested", exported.sources != exported.folder},
                              {"best", encode(best)},
                              {"advantage", summary.effect ? summary.effect->advantage : 0},
                              {"private_files", inputs.private_files},
                              {"installed_from", inputs.has_python_packages ? repository.root() : ""},
                              {"roots", roots},
                              {"digests", digests}};
  write_file(own / "export.json", record.dump(1, ' ', false, nlohmann::json::error_handler_t::replace));
}

UnpackedExport::UnpackedExport(const fs::path& folder) try {
  const fs::path own = folder / k_export_folder;
  if (!fs::exists(own / "export.json"))
    throw Error(Fault::usage, "{} is no export, or one from release 0.1.0. Make one with `arbor export DIR`",
                folder.string());
  const auto record = nlohmann::json::parse(read_user_file(own / "export.json", 100'000'000));
  const auto recorded = decode<Candidate>(record.at("best").get<std::string>());
  m_best = {.knobs = recorded.knobs, .settings = recorded.settings};
  m_advantage = record.at("advantage");

  // Deep enough for other roots to lie beside it, as the configuration may have them.
  m_temporary = temporary_folder();
  const fs::path root = *m_temporary / "a/b/c/export";
  fs::create_directories(root);
  const auto remove = [&](const std::string& path) {
    if (const fs::path inside = path_inside(root, path); !inside.empty()) remove_tree(inside);
  };
  const auto restore = [&](const fs::path& from, const std::string& path) {
    remove(path);
    if (const fs::path inside = path_inside(root, path); !inside.empty()) {
      fs::create_directories(inside.parent_path());
      copy_tree(from, inside);
    }
  };
  // What the export's scripts have made since stays behind. Build folders and virtual environments hold their own path.
  const fs::path sources = fs::canonical(record.at("is_nested") ? folder / "source" : folder);
  Strings tracked = paths_in(own / "tracked");
  for (const Strings& paths : {tracked, paths_in(own / "untracked")}) {
    for (const std::string& path : paths) {
      if (const fs::path from = path_inside(sources, path); fs::exists(fs::symlink_status(from))) restore(from, path);
    }
  }
  for (size_t i = 0; i < tracked.size(); ++i) {
    const std::string then = record.at("digests").at(i);
    if (!then.empty() && then != digest_of(root / tracked[i])) m_edited.push_back(tracked[i]);
  }
  for (const std::string_view path : {k_export_folder, std::string_view(".git"), std::string_view(".arbor")})
    remove(std::string(path));
  const std::string installed_from = record.at("installed_from");
  if (!installed_from.empty()) restore(own / "python", fs::path(k_export_folder) / "python");
  for (const auto& [path, users] : record.at("private_files").items()) {
    if (std::error_code absent; fs::is_regular_file(users.get<std::string>(), absent) && !contains(path, ".."))
      restore(users.get<std::string>(), path);
  }

  // Each repository gets two commits: the best version, and then the original.
  Strings changed;
  for (const auto& [path, state] : fs::exists(own / "original") ? list_files(own / "original") : Listing())
    changed.push_back(path.substr(0, path.rfind(k_original_ending)));
  std::erase_if(tracked, [&](const std::string& path) { return !fs::exists(fs::symlink_status(root / path)); });
  std::set<std::string> folders{""};  // of the repositories
  for (const std::string& path : tracked) {
    if (const std::string top = path.substr(0, path.find('/') + 1); is_among(top, record.at("roots").get<Strings>()))
      folders.insert(top);
  }
  const auto commit_all = [&](const Strings& paths) {
    std::map<std::string, Strings> by_folder;
    for (const std::string& path : paths) {
      const std::string top = path.substr(0, path.find('/') + 1);
      const std::string in = folders.contains(top) ? top : "";
      by_folder[in].push_back(path.substr(in.size()));
    }
    for (const auto& [in, own_paths] : by_folder) commit_paths(root / in, own_paths, "From an export");
  };
  commit_all(tracked);
  std::map<std::string, std::string> best_commits;
  for (const std::string& in : folders) best_commits[in] = Repository(root / in).head();
  for (const std::string& path : changed) restore(own / "original" / (path + k_original_ending), path);
  for (const std::string& path : paths_in(own / "added")) {
    if (is_among(path, tracked)) remove(changed.emplace_back(path));
  }
  commit_all(changed);

  m_project.emplace(Repository(root), record.at("file").get<std::string>(), "best");
  m_project->fix_config(record.at("config"));
  m_spec = Configuration(*m_project, {.model = "none"}).spec;
  m_spec.budget = {};
  m_spec.cluster.reset();  // the temporary folder is this machine's
  if (!installed_from.empty()) redirect_editable_installs(installed_from, root, m_spec.sandbox.env);
  Header header{.base = best_commits.at("")};
  for (SourceRoot& other : m_spec.target.roots) {
    if (other.is_package) continue;  // its files were committed with the main repository's
    if (!is_within(other.path, *m_temporary)) other.path = *m_temporary / other.name;
    fs::create_directories(fs::path(other.path).parent_path());
    fs::rename(root / other.folder(), other.path);
    header.roots[other.name].base = best_commits.at(other.folder() + "/");
  }
  m_best.tree = base_revision_of(header, m_project->repository(), m_spec.target.roots).tree;
  if (changed.empty() && m_best.knobs.empty() && m_best.settings.empty())
    throw Error(Fault::usage, "{} is an export of the original, so there is nothing to verify", folder.string());
} catch (const nlohmann::json::exception& error) {
  throw Error(Fault::usage, "the record in {} is damaged ({}). Export it again", (folder / k_export_folder).string(),
              excerpt(error.what()));
}

}  // namespace arbor
