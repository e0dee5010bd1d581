#include "exec/new_repository.h"

#include <algorithm>

#include "base/error.h"
#include "exec/git_command.h"

namespace arbor {
namespace {

Finished attempt(const fs::path& folder, const Strings& arguments, const std::string& input = "") {
  // The files must arrive unchanged, whatever the user's line ends, and with or without an identity.
  Strings words{"-c", "core.autocrlf=false", "-c", "user.name=Arbor", "-c", "user.email=arbor@localhost"};
  words.insert(words.end(), arguments.begin(), arguments.end());
  return run_git(folder, words, input, environment_for_another_repository());
}

std::string git(const fs::path& folder, const Strings& arguments, const std::string& input = "") {
  const Finished finished = attempt(folder, arguments, input);
  if (!finished.succeeded()) {
    throw Error(Fault::usage, "git {} failed in {}: {}\nPut that right, or use an empty folder", arguments[0],
                folder.string(), trim(last_lines(finished.err, 5)));
  }
  return std::string(trim(finished.out));
}

std::optional<std::string> commit_only(const fs::path& folder, const Strings& paths, const std::string& message) {
  const std::string list = join(paths, std::string_view("\0", 1));
  git(folder, {"add", "--force", "--pathspec-from-file=-", "--pathspec-file-nul"}, list);
  const std::string staged = git(folder, {"diff", "--cached", "--name-only", "--no-renames", "-z"});
  const auto is_ours = [&](std::string_view path) { return is_among(path, paths); };
  if (std::ranges::none_of(split(staged, std::string_view("\0", 1)), is_ours)) return std::nullopt;
  git(folder, {"commit", "--quiet", "--only", "--message", message, "--pathspec-from-file=-", "--pathspec-file-nul"},
      list);
  return git(folder, {"rev-parse", "HEAD"});
}

}  // namespace

bool has_history(const fs::path& folder) {
  return fs::exists(folder / ".git") && attempt(folder, {"rev-parse", "--verify", "--quiet", "HEAD"}).succeeded();
}

std::optional<std::string> commit_paths(const fs::path& folder, const Strings& paths, const std::string& message) {
  const bool is_new = !fs::exists(fs::symlink_status(folder / ".git"));
  const fs::path index = is_new ? "" : git(folder, {"rev-parse", "--path-format=absolute", "--git-path", "index"});
  const std::string earlier_index = fs::exists(index) ? read_file(index) : "";
  try {
    if (is_new) git(folder, {"init", "--quiet", "--initial-branch=main"});
    return commit_only(folder, paths, message);
  } catch (const Error&) {
    if (earlier_index.empty()) {
      remove_tree(is_new ? folder / ".git" : index);
    } else if (read_file(index) != earlier_index) {
      write_file(index, earlier_index);
    }
    throw;
  }
}

}  // namespace arbor
