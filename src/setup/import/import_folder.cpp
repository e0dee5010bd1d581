#include "setup/import/import_folder.h"

#include <re2/re2.h>

#include <algorithm>

#include "base/error.h"
#include "base/units.h"

namespace arbor {
namespace {

constexpr uintmax_t k_most_bytes = 256'000'000;
constexpr size_t k_most_files = 10'000;

bool is_cache(const fs::path& path) {
  static const RE2 name(R"(\.git|\.arbor|__pycache__|\..*_cache|\.ipynb_checkpoints|node_modules|\.DS_Store|.*\.pyc)");
  return RE2::FullMatch(path.filename().string(), name) ||
         (fs::is_directory(path) && (fs::exists(path / "pyvenv.cfg") || fs::exists(path / "CACHEDIR.TAG")));
}

bool holds_results(const fs::path& path, bool is_at_top) {
  static const RE2 name("results(_.*)?|openevolve_output.*");
  if (!fs::is_directory(path)) return false;
  return (is_at_top && RE2::FullMatch(path.filename().string(), name)) || fs::exists(path / "gen_0") ||
         fs::exists(path / "best" / "best_program_info.json");
}

// Placeholders such as "YOUR_API_KEY" and "ollama" are short or have no digit, and "${VARIABLE}" does not match.
bool holds_key(const fs::path& path) {
  static const RE2 setting(R"(api_key["']?[ \t]*:[ \t]*["']?([\w.-]{16,}))");
  if ((path.extension() != ".yaml" && path.extension() != ".yml") || fs::file_size(path) > k_most_bytes) return false;
  const std::string text = decode_text(read_user_file(path, k_most_bytes));
  re2::StringPiece rest(text);
  for (std::string value; RE2::FindAndConsume(&rest, setting, &value);) {
    if (value.find_first_of("0123456789") != std::string::npos) return true;
  }
  return false;
}

}  // namespace

Strings TaskFolder::matching(const std::string& pattern) const {
  const RE2 wanted(pattern);
  Strings found;
  std::ranges::copy_if(files, std::back_inserter(found),
                       [&](const std::string& file) { return RE2::FullMatch(file, wanted); });
  return found;
}

std::string TaskFolder::locate(const fs::path& named) const {
  for (std::string path = named.lexically_normal();; path.erase(0, path.find('/') + 1)) {
    if (has(path)) return path;
    if (!contains(path, "/")) return "";
  }
}

TaskFolder list_task_folder(const fs::path& folder, const std::vector<fs::path>& skipped) {
  if (!fs::is_directory(folder))
    throw Error(Fault::usage, "{} is not a folder. Name the one that holds the task's evaluator and seed program",
                folder.string());
  TaskFolder task{.root = fs::canonical(folder)};
  uintmax_t bytes = 0;
  for (auto entry = fs::recursive_directory_iterator(task.root); entry != fs::end(entry); ++entry) {
    const fs::path& path = entry->path();
    const std::string name = path.lexically_relative(task.root);
    if (is_cache(path) || std::ranges::count(skipped, path) > 0) {
      entry.disable_recursion_pending();
    } else if (holds_results(path, entry.depth() == 0)) {
      entry.disable_recursion_pending();
      task.results.push_back(name + "/");
    } else if (entry->is_regular_file()) {
      task.files.push_back(name);
      if (holds_key(path)) task.secrets.push_back(name);
      bytes += entry->file_size();
    } else if (entry->is_symlink()) {
      task.links.push_back(name);
    }
    if (bytes > k_most_bytes || task.files.size() > k_most_files) {
      throw Error(Fault::usage,
                  "{} passes the limit of {} or {} files, at {}. Check that it is one task's folder; move large data "
                  "out of it, and leave a link to that folder",
                  folder.string(), format_bytes(k_most_bytes), k_most_files, excerpt(name));
    }
  }
  for (Strings* names : {&task.files, &task.links, &task.secrets, &task.results}) std::ranges::sort(*names);
  return task;
}

}  // namespace arbor
