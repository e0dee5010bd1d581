#include "exec/object_store.h"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <random>

#include "base/error.h"
#include "exec/spawn.h"

namespace arbor {
namespace {

constexpr size_t k_answers_remembered = 100;
constexpr size_t k_longest_answer_remembered = 20'000;
constexpr size_t k_diffs_remembered = 32;
constexpr size_t k_longest_remembered = 200'000;

// For the commands that answer with an id.
std::string ask_for_id(GitBatch& batch, const std::string& request) {
  return std::string(trim(batch.ask(request, [](std::string_view answer) { return answer.ends_with('\n'); })));
}

// "ID TYPE SIZE\nCONTENT\n", or one line that ends in a word such as "missing".
bool is_whole_object(std::string_view answer) {
  const size_t end = answer.find('\n');
  if (end == std::string_view::npos) return false;
  const std::string size(answer.substr(0, end).substr(answer.rfind(' ', end) + 1));
  return std::isdigit(static_cast<unsigned char>(size[0])) == 0 || answer.size() >= end + std::stoull(size) + 2;
}

Error missing_object(const std::string& name) {
  return {Fault::machine, "git does not have {}. Check the repository with `git fsck`", excerpt(name)};
}

}  // namespace

ObjectStore::ObjectStore(const fs::path& root, const Environment& environment)
    : m_new_blob(memory_file("")),
      m_cat_file(root, {"cat-file", "--batch"}, environment),
      m_hash_object(root, {"hash-object", "-w", "--no-filters", "--stdin-paths"}, environment, m_new_blob.get()),
      m_mktree(root, {"mktree", "--batch", "-z", "--missing"}, environment),
      m_diff_names(root, {"diff-tree", "--stdin", "-r", "-z", "--no-renames", "--ignore-submodules=none"}, environment),
      m_diff_patches(root, {"diff-tree", "--stdin", "-r", "-p", "--binary", "--full-index", "--no-renames"},
                     environment) {}

// What git says of an id never changes, and a candidate asks the same several times.
std::string ObjectStore::ask_cached(GitBatch& batch, const std::string& request, bool (*is_whole)(std::string_view)) {
  if (const auto known = m_answers.find({&batch, request}); known != m_answers.end()) return known->second;
  std::string answer = batch.ask(request, is_whole);
  const bool is_by_id = request.find_first_not_of("0123456789abcdef") >= 40;
  if (m_answers.size() >= k_answers_remembered) m_answers.clear();
  if (is_by_id && !answer.ends_with(" missing\n") && answer.size() <= k_longest_answer_remembered)
    m_answers[{&batch, request}] = answer;
  return answer;
}

// Empty if there is none.
ObjectStore::Object ObjectStore::read(const std::string& name) {
  if (name.empty() || contains(name, "\n")) return {};
  const std::string answer = ask_cached(m_cat_file, name + "\n", is_whole_object);
  std::string_view content = answer;
  const auto head = split(take_line(content), " ");
  if (content.empty()) return {};
  return {std::string(head.at(0)), std::string(head.at(1)), std::string(content.substr(0, content.size() - 1))};
}

std::map<std::string, ObjectStore::Entry> ObjectStore::list(const std::string& tree) {
  const Object object = read(tree + "^{tree}");
  std::map<std::string, Entry> entries;
  // Each is "MODE NAME\0" and the bytes of an id.
  for (std::string_view rest = object.content; !rest.empty();) {
    const size_t gap = rest.find(' ');
    const size_t end = rest.find('\0');
    const std::string_view id = rest.substr(end + 1, object.id.size() / 2);
    entries[std::string(rest.substr(gap + 1, end - gap - 1))] = {
        std::string(rest.substr(0, gap)),
        fmt::format("{:02x}", fmt::join(std::vector<unsigned char>(id.begin(), id.end()), ""))};
    rest.remove_prefix(end + 1 + id.size());
  }
  return entries;
}

ObjectStore::Entry ObjectStore::entry(const std::string& tree, const std::string& path) {
  const std::lock_guard lock(m_mutex);
  Entry found{"40000", tree};
  for (const fs::path& name : fs::path(path)) found = found.mode == "40000" ? list(found.id)[name] : Entry{};
  return found;
}

std::string ObjectStore::blob(const std::string& name) {
  const std::lock_guard lock(m_mutex);
  const size_t colon = name.find(':');
  // A request is one line, and a path need not be.
  Object object = read(
      name.find_first_of("\r\n") != std::string::npos ? entry(name.substr(0, colon), name.substr(colon + 1)).id : name);
  if (object.type != "blob") throw missing_object(name);
  return std::move(object.content);
}

std::string ObjectStore::empty_tree() {
  const std::lock_guard lock(m_mutex);
  if (m_empty_tree.empty()) m_empty_tree = ask_for_id(m_mktree, {'\0'});
  return m_empty_tree;
}

std::string ObjectStore::compare(GitBatch& diff_tree, const std::string& from, const std::string& to) {
  // git repeats a line that is no id, which shows where its answer ends.
  static const std::string end = fmt::format("the end {}{}\n", std::random_device()(), std::random_device()());
  const auto id_of = [&](const std::string& tree) {
    std::string id = read(tree + "^{tree}").id;
    if (id.empty()) throw missing_object(tree);
    return id;
  };
  const std::string pair = fmt::format("{} {}\n", id_of(from), id_of(to));
  const std::string answer =
      ask_cached(diff_tree, pair + end, [](std::string_view text) { return text.ends_with(end); });
  if (!answer.starts_with(pair)) throw missing_object(to);
  return answer.substr(pair.size(), answer.size() - pair.size() - end.size());
}

std::vector<FileChange> ObjectStore::changes(const std::string& from, const std::string& to) {
  const std::lock_guard lock(m_mutex);
  const std::string listed = compare(m_diff_names, from, to);
  const auto parts = split(listed, std::string_view("\0", 1));
  std::vector<FileChange> changed;
  for (size_t i = 0; i + 1 < parts.size(); i += 2) {
    const auto facts = split(parts[i], " ");  // :OLD_MODE NEW_MODE OLD_ID NEW_ID STATUS
    changed.push_back({std::string(parts[i + 1]), std::string(facts.at(1)), std::string(facts.at(3)),
                       std::string(facts.at(0).starts_with(":100") ? facts.at(2) : "")});
  }
  return changed;
}

std::string ObjectStore::diff(const std::string& from, const std::string& to) {
  const std::lock_guard lock(m_mutex);
  std::string patch = compare(m_diff_patches, from, to);
  if (!patch.empty() && patch.size() <= k_longest_remembered) m_latest_diffs.push_back({from, patch, to});
  if (m_latest_diffs.size() > k_diffs_remembered) m_latest_diffs.pop_front();
  return patch;
}

std::optional<std::string> ObjectStore::known_result(const std::string& tree, const std::string& patch) {
  const std::lock_guard lock(m_mutex);
  const auto known =
      std::ranges::find_if(m_latest_diffs, [&](const Diff& one) { return one.from == tree && one.patch == patch; });
  if (known == m_latest_diffs.end()) return std::nullopt;
  m_answers.erase({&m_cat_file, known->to + "^{tree}\n"});  // `git gc` may have removed it since
  const std::string id = read(known->to + "^{tree}").id;
  return id.empty() ? std::nullopt : std::optional(id);
}

std::string ObjectStore::write_blob(std::string_view content) {
  const std::lock_guard lock(m_mutex);
  if (ftruncate(m_new_blob.get(), lseek(m_new_blob.get(), 0, SEEK_SET)) != 0) throw system_error("write to memory");
  write_all(m_new_blob, content, "to memory");
  return ask_for_id(m_hash_object, fmt::format("{}\n", GitBatch::k_shared_file));
}

std::string ObjectStore::with_replaced(const std::string& tree, const std::string& path, const Entry& file) {
  const std::lock_guard lock(m_mutex);
  std::map<std::string, Entry> entries = list(tree);
  const size_t slash = path.find('/');
  Entry& first = entries.at(path.substr(0, slash));
  const size_t rest = path.find_first_not_of('/', slash);
  first = rest == std::string::npos ? file : Entry{first.mode, with_replaced(first.id, path.substr(rest), file)};
  std::string request;
  for (const auto& [name, own] : entries) {
    const char* type = own.mode == "40000" ? "tree" : own.mode == "160000" ? "commit" : "blob";
    request += fmt::format("{} {} {}\t{}", own.mode, type, own.id, name) + '\0';
  }
  return ask_for_id(m_mktree, request + '\0');
}

}  // namespace arbor
