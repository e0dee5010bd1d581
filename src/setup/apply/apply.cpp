#include "setup/apply/apply.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/error.h"
#include "campaign/commands.h"
#include "campaign/opening.h"
#include "campaign/steering.h"
#include "campaign/usage.h"
#include "config/packages.h"
#include "exec/git_command.h"
#include "exec/mirror.h"
#include "exec/roots.h"
#include "setup/apply/settings_writer.h"

namespace arbor {
namespace {

void leave_to_owner(const fs::path& root, fs::path path) {
  for (; path != root && is_within(path, root); path = path.parent_path()) give_to_owner_of(root, path);
}

// One repository's part of the change.
struct WorkingTreePatch {
  fs::path root;
  std::string text;
  Strings files;

  [[nodiscard]] Finished git_apply(Strings options) const {
    options.insert(options.begin(), {"apply", "--whitespace=nowarn"});
    return run_git(root, options, text, environment_for_another_repository());
  }
};

// Those that the working trees do not have yet.
std::vector<WorkingTreePatch> patches_to_apply(const Summary& summary, const Repository& repository) {
  const std::string& original = summary.kept.at(k_root).candidate.tree;
  const std::string& best = summary.best.candidate.tree;
  const std::vector<SourceRoot>& roots = summary.spec.target.roots;
  std::vector<WorkingTreePatch> patches;
  const auto add = [&](const fs::path& root, const std::string& from, const std::string& to) {
    WorkingTreePatch patch{root, repository.diff(from, to)};
    if (patch.text.empty()) return;
    for (const FileChange& file : repository.changes(from, to))
      patch.files.push_back(root == repository.root() ? file.path : (root / file.path).string());
    // Backwards first, as a patch that only adds lines may fit a second time.
    if (patch.git_apply({"--check", "--reverse"}).succeeded()) return;
    if (const Finished tried = patch.git_apply({"--check"}); !tried.succeeded())
      throw Error(
          Fault::usage,
          "the result does not fit the files in {} as they are now, so nothing was changed ({}). Commit your edits, "
          "and merge the branch {}",
          root.string(), excerpt(tried.err, 300), summary.header.branch);
    patches.push_back(std::move(patch));
  };
  add(repository.root(), without_roots(original, repository, roots), without_roots(best, repository, roots));
  for (const SourceRoot& root : repositories_among(roots))
    add(root.path, part_of(original, root, repository), part_of(best, root, repository));
  return patches;
}

Summary proven_summary(const Project& project, Observer& observer) {
  Summary summary = summarise(project);
  if (summary.state == "running") require_lock(project, "apply");
  if (!summary.keeps.empty() && !summary.proof) {
    observer.on_note("The result has had no closing proof yet, so that comes first");
    deliver(project, {Order::Kind::stop}, observer);
    summary = summarise(project);
  }
  if (summary.keeps.empty())
    throw Error(Fault::usage,
                "the campaign has kept no change, so there is nothing to apply. `arbor run` searches for one");
  if (!summary.proof || !summary.proof->proven)
    throw Error(
        Fault::usage,
        "the result is not proven, so it was not applied{}. `arbor run` goes on, and `arbor status` says how to "
        "take it as it is",
        summary.proof ? ". " + summary.proof->note : "");
  return summary;
}

// Keeps the file's permissions.
void write_own_file(const fs::path& root, const std::string& path, const TextEdit& edit, Strings& changed) {
  const fs::path file = path_inside(root, path);
  if (file.empty() || fs::is_symlink(file))
    throw Error(Fault::usage, "{} is behind a symbolic link, which Arbor does not write through. Replace the link",
                path);
  const fs::file_status before = fs::status(file);
  const std::string text = fs::exists(before) ? read_file(file) : "";
  const std::string edited = edit(text);
  if (edited == text) return;
  write_file(file, edited);
  leave_to_owner(root, file);
  if (fs::exists(before)) fs::permissions(file, before.permissions());
  if (!is_among(path, changed)) changed.push_back(path);
}

// The installed files are not Arbor's to change, and the next install would undo it.
void write_package_patch(const SourceRoot& package, const Summary& summary, const Repository& repository,
                         Applied& applied) {
  const std::string best = part_of(summary.best.candidate.tree, package, repository);
  const std::string patch = repository.diff(part_of(summary.kept.at(k_root).candidate.tree, package, repository), best);
  if (patch.empty()) return;
  // An earlier campaign's patch may be what this one builds on.
  std::string path = fmt::format("arbor-patches/{}.patch", package.name);
  for (int number = 2; fs::exists(repository.root() / path) && read_file(repository.root() / path) != patch; ++number)
    path = fmt::format("arbor-patches/{}-{}.patch", package.name, number);
  write_own_file(
      repository.root(), path, [&](const std::string&) { return std::string(patch); }, applied.files);
  applied.instructions.push_back(
      fmt::format("patch -p1 -d {} < {}", shell_quote(package.path), shell_quote((repository.root() / path).string())));
  if (repository.resolve(fmt::format("{}:{}", best, SourceRoot::k_native)))
    applied.instructions.push_back(fmt::format("({})", native_build_script(package.path)));
}

}  // namespace

Applied apply_result(const Project& project, Observer& observer) {
  Summary summary = proven_summary(project, observer);
  const Repository& repository = project.repository();
  require_same_packages(summary.spec, summary.header);
  summary.spec.budget = {};
  summary.spec.target.build = build_for_trials(summary.spec.target.build);
  Header header = first_header(project, summary.spec);
  header.base = summary.header.base;
  header.roots = summary.header.roots;
  ScratchCampaign scratch(project, summary.spec, header, "apply", observer);
  const std::vector<WorkingTreePatch> patches = patches_to_apply(summary, repository);
  const SettingsPlan plan = plan_settings(summary, repository, scratch);

  Applied applied{summary.effect, {}, setting_instructions(plan.unwritten, summary.spec), plan.notes};
  for (const WorkingTreePatch& patch : patches) {
    if (const Finished done = patch.git_apply({}); !done.succeeded())
      throw Error(Fault::machine, "git could not apply the result in {}: {}", patch.root.string(),
                  excerpt(done.err, 300));
    for (const std::string& file : patch.files) leave_to_owner(patch.root, patch.root / file);
    applied.files.insert(applied.files.end(), patch.files.begin(), patch.files.end());
  }
  for (const auto& [path, edit] : plan.edits) write_own_file(repository.root(), path, edit, applied.files);
  for (const SourceRoot& package : packages_among(summary.spec.target.roots))
    write_package_patch(package, summary, repository, applied);
  Strings recorded;
  for (const auto& [path, bytes] : plan.profile)
    write_own_file(
        repository.root(), path, [&, &content = bytes](const std::string&) { return content; }, recorded);
  if (!recorded.empty()) applied.files.push_back(std::string(k_applied_profile_folder) + "/");
  if (!plan.profile.empty())
    applied.notes.push_back(
        fmt::format("{}/ holds the recorded profile. Code that you edit later builds without its part, and GCC uses it "
                    "only at this "
                    "repository's present path",
                    k_applied_profile_folder));
  for (const auto& [group, setting] : summary.best.candidate.settings) {
    if (setting.ties_to_cpu)
      applied.notes.push_back(fmt::format("\"{}\" ties the build to the CPU that it is made on", setting.title));
  }
  const auto is_built_in = [&](const auto& setting) {
    return setting.second.rebuild && !plan.unwritten.settings.contains(setting.first);
  };
  if (std::ranges::any_of(summary.best.candidate.settings, is_built_in))
    applied.notes.emplace_back("Build from clean once, as not every build tool notices new flags");
  if (summary.drift.head_moved)
    applied.notes.emplace_back(
        "Your branch has moved on since the proof. `arbor compare HEAD` measures the gain on it");
  return applied;
}

}  // namespace arbor
