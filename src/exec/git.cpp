#include "exec/git.h"

#include <re2/re2.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <random>

#include "base/error.h"
#include "exec/git_command.h"
#include "exec/mirror.h"
#include "exec/object_store.h"
#include "exec/private_files.h"

namespace arbor {
namespace {

constexpr size_t k_few_files = 4;

Strings fields(std::string_view output) {
  const auto parts = split(output, std::string_view("\0", 1));
  return {parts.begin(), parts.end()};
}

std::string line_of(const std::string& output) {
  return output.substr(0, output.find('\n'));
}

struct PatchedFile {
  std::string path;
  bool has_prefix = true;  // such as a/ and b/
};

// The first file that a patch changes, leaving aside those that it adds or removes.
PatchedFile first_file_of(const std::string& patch) {
  static const RE2 names(R"((?m)^--- ([^/\s]+).*\n\+\+\+ (([^/\s]+)/?([^\t\r\n]*)))", RE2::Latin1);
  std::string old_top, whole, new_top, below;
  if (!RE2::PartialMatch(patch, names, &old_top, &whole, &new_top, &below)) return {};
  return old_top == new_top || below.empty() ? PatchedFile{whole, false} : PatchedFile{below, true};
}

// Without git's remarks on a three-way merge that it could not try.
std::string apply_error(std::string text) {
  RE2::GlobalReplace(&text, R"((?m)^(error: repository lacks .*\n|Falling back .*\n|Applied .* cleanly.\n|error: ))",
                     "");
  return excerpt(text, 300);
}

}  // namespace

fs::path make_state_folder(const fs::path& root) {
  fs::path folder = root / ".arbor";
  if (!fs::exists(folder / ".gitignore")) write_file(folder / ".gitignore", "*\n");
  make_private(folder);
  return folder;
}

Repository::Repository(const fs::path& folder, const Repository* owner)
    : m_root(folder), m_environment(owner == nullptr ? host_environment() : environment_for_another_repository()) {
  const Finished found =
      attempt({"rev-parse", "--path-format=absolute", "--show-toplevel", "--git-dir", "--git-common-dir"});
  const auto lines = split(found.out, "\n");
  if (!found.succeeded() || lines.size() != 3) {
    throw Error(
        Fault::usage,
        "{} is not in a git repository ({}). Go to your project, or make it one: git init && git add -A && git commit",
        folder.string(), excerpt(line_of(found.err)));
  }
  m_root = fs::canonical(lines[0]);
  m_owner_root = owner == nullptr ? m_root : owner->m_root;
  make_private(m_root / ".arbor");
  m_git_folder = lines[1];
  m_common_folder = lines[2];
  m_objects = m_common_folder / "objects";
  struct stat facts {};
  const bool is_foreign = geteuid() == 0 && stat(m_objects.c_str(), &facts) == 0 && facts.st_uid != 0;
  // Were root to make one of these in a user's repository, the user could no longer commit.
  for (int number = 0; is_foreign && number < 256; ++number) {
    const fs::path objects = m_objects / fmt::format("{:02x}", number);
    if (mkdir(objects.c_str(), 0) == 0 && chmod(objects.c_str(), facts.st_mode) == 0)
      give_to_owner_of(m_objects, objects);
  }
  m_store = std::make_shared<ObjectStore>(m_root, m_environment);
}

Finished Repository::attempt(const Strings& arguments, const std::string& input, const Environment& extra) const {
  Environment environment = extra;
  environment.insert(m_environment.begin(), m_environment.end());
  return run_git(m_root, arguments, input, std::move(environment));
}

std::string Repository::git(const Strings& arguments, const std::string& input, const Environment& extra) const {
  Finished finished = attempt(arguments, input, extra);
  if (!finished.succeeded())
    throw Error(Fault::machine, "git {} failed: {}", arguments[0], last_lines(finished.err, 5));
  return std::move(finished.out);
}

Environment Repository::private_index(const std::string& tree) const {
  // One name for each thread: a git that a killed Arbor started may still be using its own, as may a cluster's job.
  static const std::string process = std::to_string(std::random_device()());
  const std::string path = make_state_folder(m_owner_root) / "indexes" / fmt::format("{}-{}", process, gettid());
  fs::create_directories(fs::path(path).parent_path());
  fs::remove(path);
  fs::remove(path + ".lock");
  Environment index{{"GIT_INDEX_FILE", path}, {"GIT_DIR", m_git_folder}, {"GIT_WORK_TREE", m_root}};
  if (!tree.empty()) git({"read-tree", tree}, "", index);
  return index;
}

std::optional<std::string> Repository::resolve(const std::string& revision) const {
  static const RE2 in_tree(R"(([0-9a-f]{40,64}):(.+))");
  if (std::string tree, path; RE2::FullMatch(revision, in_tree, &tree, &path)) {
    if (std::string id = m_store->entry(tree, path).id; !id.empty()) return id;
  }
  const Finished found = attempt({"rev-parse", "--verify", "--quiet", "--end-of-options", revision});
  return found.succeeded() ? std::optional(line_of(found.out)) : std::nullopt;
}

std::string Repository::head() const {
  const auto commit = resolve("HEAD^{commit}");
  if (!commit)
    throw Error(Fault::usage,
                "this repository has no commit yet, and Arbor starts from one. Run: git add -A && git commit");
  return *commit;
}

bool Repository::is_ancestor(const std::string& older, const std::string& newer) const {
  return attempt({"merge-base", "--is-ancestor", older, newer}).succeeded();
}

std::string Repository::blob(const std::string& id) const {
  return m_store->blob(id);
}

Strings Repository::uncommitted() const {
  Strings paths =
      fields(git({"status", "--porcelain", "-z", "--untracked-files=no", "--no-renames", "--ignore-submodules"}));
  for (std::string& path : paths) path.erase(0, 3);
  return paths;
}

Strings Repository::untracked(bool ignored) const {
  Strings paths;
  if (ignored) {
    for (const std::string& entry : fields(git({"status", "--porcelain", "-z", "--untracked-files=all", "--no-renames",
                                                "--ignore-submodules", "--ignored=matching"}))) {
      if (entry.starts_with("!!")) paths.push_back(entry.substr(3));
    }
  } else {
    // A file that was added and not yet committed is as new to a checkout as an untracked one. `git status` has both,
    // but would look at every tracked file too.
    paths = fields(
        git({"diff", "--cached", "--name-only", "-z", "--no-renames", "--diff-filter=A", "--ignore-submodules"}) +
        git({"ls-files", "-z", "--others", "--exclude-standard"}));
  }
  for (std::string& path : paths) {
    if (path.ends_with('/')) path.pop_back();
  }
  std::erase_if(paths, [](const std::string& path) { return is_within(path, ".arbor"); });
  return paths;
}

std::string Repository::empty_tree() const {
  return m_store->empty_tree();
}

std::vector<FileChange> Repository::files(const std::string& tree) const {
  const std::string id = tree.size() == empty_tree().size() ? tree : resolve(tree).value_or(tree);
  const std::lock_guard lock(m_listing->mutex);
  // A candidate's differ little from the last, and git would list them all again.
  auto& [mutex, listed, files] = *m_listing;
  const std::vector<FileChange> edits = listed.empty() ? std::vector<FileChange>() : changes(listed, id);
  const auto is_edit = [](const FileChange& change) { return !change.earlier_blob.empty() && change.mode != "000000"; };
  if (listed.empty() || !std::ranges::all_of(edits, is_edit)) {
    files = changes(empty_tree(), id);
  } else {
    for (const FileChange& edit : edits)
      *std::ranges::lower_bound(files, edit.path, {}, &FileChange::path) = {edit.path, edit.mode, edit.blob};
  }
  listed = id;
  return files;
}

bool Repository::is_executable(const std::string& tree, const std::string& path) const {
  return m_store->entry(tree, path).mode == "100755";
}

std::vector<FileChange> Repository::changes(const std::string& from, const std::string& to) const {
  return from == to ? std::vector<FileChange>() : m_store->changes(from, to);
}

std::string Repository::diff(const std::string& from, const std::string& to) const {
  return from == to ? "" : m_store->diff(from, to);
}

Strings Repository::mentions(const std::string& tree, const std::string& word) const {
  Strings paths = fields(attempt({"grep", "-lzIwF", "--no-color", "-e", word, tree}).out);
  for (std::string& path : paths) path.erase(0, tree.size() + 1);
  return paths;
}

tl::expected<std::vector<Match>, std::string> Repository::search(const std::string& tree, const std::string& pattern,
                                                                 const std::string& path, size_t most) const {
  Finished found;
  // Perl's syntax is what most people write, and not every git has it.
  for (const char* syntax : {"-P", "-E"}) {
    found = attempt({"grep", "-nzI", syntax, "--no-color", "--no-column", "--threads=1", "-e", pattern, tree, "--",
                     path.empty() ? "." : path});
    if (found.code <= 1) break;
  }
  if (found.code > 1) return tl::unexpected(excerpt(found.err));
  std::vector<Match> matches;
  for (std::string_view rest = found.out; !rest.empty() && matches.size() < most;) {
    const Strings parts = fields(take_line(rest));
    if (parts.size() == 3 && parts[0].starts_with(tree))
      matches.push_back({parts[0].substr(tree.size() + 1), std::atoi(parts[1].c_str()), parts[2]});
  }
  return matches;
}

std::string Repository::with_files(const std::string& tree, const FileContents& files,
                                   const Strings& executables) const {
  std::string updated = tree;
  std::string entries;  // of files that come or go, whose paths git has to check
  for (const auto& [path, content] : files) {
    const ObjectStore::Entry file =
        content ? ObjectStore::Entry{is_among(path, executables) ? "100755" : "100644", m_store->write_blob(*content)}
                : ObjectStore::Entry{"0", std::string(tree.size(), '0')};
    if (content && m_store->entry(tree, path).is_file()) {
      updated = m_store->with_replaced(updated, path, file);
    } else {
      entries += fmt::format("{} {}\t{}", file.mode, file.id, path) + '\0';
    }
  }
  if (entries.empty()) return updated;
  const Environment index = private_index(updated);
  git({"update-index", "-z", "--index-info"}, entries, index);
  return line_of(git({"write-tree"}, "", index));
}

std::string Repository::with_folder(const std::string& tree, const std::string& name, const std::string& inner) const {
  std::string entries = inner.empty() ? "" : fmt::format("040000 tree {}\t{}", inner, name) + '\0';
  for (const std::string& entry : fields(git({"ls-tree", "-z", tree}))) {
    if (entry.substr(entry.find('\t') + 1) != name) entries += entry + '\0';
  }
  return line_of(git({"mktree", "-z"}, entries));
}

void Repository::take(const Repository& from, const std::string& tree, const std::string& shared) const {
  if (attempt({"rev-list", "--objects", "--quiet", tree}).succeeded()) return;
  const std::string wanted = tree + (shared.empty() ? "" : "\n^" + shared) + "\n";
  git({"index-pack", "--stdin"}, from.git({"pack-objects", "--revs", "--quiet", "--stdout"}, wanted));
}

// An index of all files costs as much as the repository is large. Nothing if the patch does more than edit files.
std::optional<std::string> Repository::apply_to_named_files(const std::string& tree, const Strings& arguments,
                                                            const std::string& patch, const std::string& folder) const {
  static const RE2 header(R"((?m)^\+\+\+ ([^\t\r\n]+))", RE2::Latin1);
  std::map<std::string, ObjectStore::Entry> files;
  re2::StringPiece rest(patch);
  for (std::string name; RE2::FindAndConsume(&rest, header, &name);) {
    const fs::path path = fs::path(folder) / name.substr(is_among("-p0", arguments) ? 0 : name.find('/') + 1);
    if (path != path.lexically_normal() || !(files[path] = m_store->entry(tree, path)).is_file()) return std::nullopt;
  }
  std::string entries;
  for (const auto& [path, file] : files) entries += fmt::format("{} {}\t{}", file.mode, file.id, path) + '\0';
  const Environment index = private_index("");
  if (files.empty() || !attempt({"update-index", "-z", "--index-info"}, entries, index).succeeded() ||
      !attempt(arguments, patch, index).succeeded())
    return std::nullopt;
  const Strings after = fields(git({"ls-files", "-z", "--stage"}, "", index));
  if (after.size() != files.size()) return std::nullopt;
  std::string updated = tree;
  for (const std::string& entry : after) {
    const auto facts = split(entry, " ");  // MODE ID STAGE\tPATH
    const std::string path = entry.substr(entry.find('\t') + 1);
    if (!files.contains(path)) return std::nullopt;
    updated = m_store->with_replaced(updated, path, {std::string(facts.at(0)), std::string(facts.at(1))});
  }
  return updated;
}

tl::expected<std::string, std::string> Repository::apply(const std::string& tree, const std::string& patch,
                                                         const std::string& folder) const {
  if (auto known = folder.empty() ? m_store->known_result(tree, patch) : std::nullopt) return std::move(*known);
  std::string text(without_bom(patch));
  const PatchedFile first = first_file_of(text);
  // An editor that saves a patch with CRLF changes its hunks too, which fits only a file that has CRLF.
  if (std::string with_lf = replace_all(text, "\r\n", "\n"); replace_all(with_lf, "\n", "\r\n") == text) {
    const ObjectStore::Entry file = m_store->entry(tree, fs::path(folder) / first.path);
    if (!file.is_file() || !contains(blob(file.id), "\r\n")) text = std::move(with_lf);
  }
  if (!text.ends_with('\n')) text += '\n';
  Strings arguments{"apply", "--cached", "--3way", "--whitespace=nowarn"};
  if (!first.has_prefix) arguments.emplace_back("-p0");
  if (!contains(text, "\n ")) arguments.emplace_back("--unidiff-zero");  // `diff -U0` writes no context
  if (!folder.empty()) arguments.push_back("--directory=" + folder);
  if (auto edited = apply_to_named_files(tree, arguments, text, folder)) return std::move(*edited);
  const Environment index = private_index(tree);
  const Finished applied = attempt(arguments, text, index);
  if (!applied.succeeded()) return tl::unexpected(apply_error(applied.err));
  return line_of(git({"write-tree"}, "", index));
}

void Repository::fetch_missing(const std::string& tree) const {
  std::string remote;
  if (!RE2::PartialMatch(attempt({"config", "--get-regexp", R"(^remote\..*\.promisor$)"}).out,
                         R"(remote\.(.*)\.promisor true)", &remote))
    return;
  std::string missing;
  const std::string objects = git({"rev-list", "--objects", "--missing=print", tree});
  for (const std::string_view line : lines_of(objects)) {
    if (line.starts_with('?')) missing.append(line.substr(1)).append("\n");
  }
  if (missing.empty()) return;
  const Finished fetched =
      attempt({"-c", "fetch.negotiationAlgorithm=noop", "fetch", "--no-tags", "--no-write-fetch-head",
               "--recurse-submodules=no", "--filter=blob:none", "--stdin", remote},
              missing);
  if (!fetched.succeeded()) {
    throw Error(Fault::machine,
                "this partial clone lacks files of its commit, and {} did not give them: {}. Try again when it can be "
                "reached",
                remote, excerpt(last_lines(fetched.err, 3), 300));
  }
}

Strings Repository::marks() const {
  Strings marks{head(), line_of(git({"rev-list", "--first-parent", "--max-parents=0", "HEAD"}))};
  // A shallow clone lacks the first commit.
  std::string address = line_of(attempt({"config", "remote.origin.url"}).out);
  RE2::GlobalReplace(&address, R"(^\w+://([^/]*@)?|^[^/]*@|(\.git)?/*$)", "");
  if (!address.empty()) marks.push_back(replace_all(address, ":", "/"));
  for (std::string& mark : marks) mark = digest(mark);
  return marks;
}

bool Repository::is_verbatim(const std::string& tree, const std::string& path) const {
  for (fs::path folder = path; !folder.empty();) {
    folder = folder.parent_path();
    if (!m_store->entry(tree, folder / ".gitattributes").id.empty()) return false;
  }
  const std::lock_guard lock(m_verbatim->mutex);
  if (const auto known = m_verbatim->paths.find(path); known != m_verbatim->paths.end()) return known->second;
  const Finished attributes = attempt({"check-attr", "--all", "--", path});
  return m_verbatim->paths[path] = attributes.succeeded() && attributes.out.empty() &&
                                   attempt({"config", "--type=bool-or-str", "core.autocrlf"}).out != "true\n";
}

// False if it is left to git.
bool Repository::overwrite(const std::string& tree, const std::string& path, const fs::path& folder) const {
  const fs::path file = path_inside(folder, path);
  const ObjectStore::Entry entry = m_store->entry(tree, path);
  if (!entry.is_file() || file.empty() || !fs::is_directory(file.parent_path()) ||
      fs::is_directory(fs::symlink_status(file)) || !is_verbatim(tree, path))
    return false;
  write_file(file, blob(entry.id), entry.mode == "100755");
  return true;
}

void Repository::check_out(const std::string& tree, const Strings& paths, const fs::path& folder) const {
  fs::create_directories(folder);
  if (paths.size() <= k_few_files &&
      std::ranges::all_of(paths, [&](const std::string& path) { return overwrite(tree, path, folder); }))
    return;
  if (paths.size() > k_few_files) fetch_missing(tree);
  Environment index = private_index(tree);
  index["GIT_WORK_TREE"] = folder;
  constexpr int k_most_workers = 8;
  const std::string workers = fmt::format("checkout.workers={}", std::min(available_cores(), k_most_workers));
  git({"-C", folder, "-c", workers, "checkout-index", "--force", "-z", "--stdin"},
      join(paths, std::string_view("\0", 1)), index);
}

void Repository::lend_history(const fs::path& folder, const std::string& commit, const fs::path& objects_path) const {
  const fs::path own = folder / ".git";
  fs::create_directories(own / "refs");
  write_file(own / "HEAD", commit + "\n");
  write_file(own / "objects/info/alternates", objects_path.string() + "\n");
  write_file(own / "packed-refs", git({"for-each-ref", "--format=%(objectname) %(refname)", "refs/tags"}));
  write_file(own / "config",
             commit.size() == 40 ? "" : "[core]\nrepositoryformatversion=1\n[extensions]\nobjectformat=sha256\n");
  if (fs::exists(m_common_folder / "shallow")) fs::copy_file(m_common_folder / "shallow", own / "shallow");
  fs::copy_file(private_index(commit).at("GIT_INDEX_FILE"), own / "index");
}

std::string Repository::commit(const std::string& tree, const std::string& parent, const std::string& message) const {
  // With the parent's date, the same change gives the same commit each time that the branch is written.
  const std::string date = line_of(git({"rev-list", "-1", "--timestamp", parent}));
  Environment identity;
  for (const std::string role : {"GIT_AUTHOR_", "GIT_COMMITTER_"}) {
    identity.insert({{role + "NAME", "Arbor"},
                     {role + "EMAIL", "arbor@localhost"},
                     {role + "DATE", "@" + date.substr(0, date.find(' ')) + " +0000"}});
  }
  return line_of(git({"commit-tree", tree, "-p", parent}, message, identity));
}

bool Repository::is_checked_out(const std::string& branch) const {
  return contains(git({"worktree", "list", "--porcelain"}), "\nbranch refs/heads/" + branch + "\n");
}

void Repository::set_branch(const std::string& branch, const std::string& commit) const {
  std::error_code absent;
  fs::remove(m_common_folder / "refs/heads" / (branch + ".lock"), absent);
  const Strings update{"update-ref", "refs/heads/" + branch, commit};
  const Finished updated = attempt(update);
  if (std::string other; RE2::PartialMatch(updated.err, "'refs/heads/([^']+)' exists; cannot create", &other)) {
    throw Error(
        Fault::usage,
        "git cannot have the branch {0}, for the best version, beside your branch {1}. Rename yours, as with `git "
        "branch -m {1} my-{1}`, and run again",
        branch, other);
  }
  if (!updated.succeeded()) git(update);  // for its usual error
  for (const char* top : {"", "logs"}) {
    for (fs::path path = top / fs::path("refs/heads/" + branch); !path.empty(); path = path.parent_path())
      give_to_owner_of(m_common_folder, m_common_folder / path);
  }
}

void Repository::delete_branch(const std::string& branch) const {
  git({"update-ref", "-d", "refs/heads/" + branch});
}

}  // namespace arbor
