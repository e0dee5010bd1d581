#include "setup/import/task_content.h"

#include <algorithm>
#include <random>

#include "exec/git_command.h"
#include "exec/mentions.h"
#include "exec/private_files.h"

namespace arbor {
namespace {

std::set<std::string> listed(const fs::path& folder, const Strings& arguments) {
  const std::string out = run_git(folder, arguments, "", environment_for_another_repository()).out;
  const auto paths = split(out, std::string_view("\0", 1));
  return {paths.begin(), paths.end()};
}

// What git tracks there. Of a task that it does not track, what it would add.
std::set<std::string> content_of(const fs::path& root, const std::string& evaluator) {
  if (auto tracked = listed(root, {"ls-files", "-z", "--recurse-submodules"}); tracked.contains(evaluator))
    return tracked;
  const Strings new_files{"ls-files", "-z", "--cached", "--others", "--exclude-standard"};
  if (auto files = listed(root, new_files); files.contains(evaluator)) return files;
  const fs::path scratch = fs::temp_directory_path() / ("arbor-import-" + std::to_string(std::random_device()()));
  listed(root, {"init", "--quiet", "--bare", scratch});
  Strings arguments{"--git-dir", scratch, "--work-tree", root};
  arguments.insert(arguments.end(), new_files.begin(), new_files.end());
  auto files = listed(root, arguments);
  remove_tree(scratch);
  return files;
}

}  // namespace

void sort_out_content(TaskFolder& folder, const ImportedTask& task) {
  std::set<std::string> content = content_of(folder.root, task.evaluator);
  content.insert({task.evaluator, task.seed, task.config});
  Mentions mentions;
  Strings others;
  for (const std::string& name : folder.files) {
    const fs::path file = fs::canonical(folder.root / name);
    const bool is_content = content.contains(name);
    const bool is_secret = has_private_name(name) || has_private_name(file) || (!is_content && holds_credentials(file));
    if (is_secret && !is_among(name, folder.secrets)) folder.secrets.push_back(name);
    if (is_content) mentions.read(name, small_text(file));
    if (!is_content && !is_among(name, folder.secrets)) others.push_back(name);
  }
  std::ranges::sort(folder.secrets);
  folder.uncommitted =
      mentions.follow(folder.root, others, [&](const std::string& name) { return mentions.reaches(name); });
  std::ranges::copy_if(others, std::back_inserter(folder.strays),
                       [&](const std::string& name) { return !is_among(name, folder.uncommitted); });
}

}  // namespace arbor
