#include "propose/agent/draft.h"

#include <re2/re2.h>

#include <set>

#include "base/error.h"
#include "base/secrets.h"
#include "build/frozen.h"

namespace arbor {
namespace {

constexpr size_t k_most_listed = 200;
constexpr size_t k_most_matches = 60;

}  // namespace

Draft::Draft(const Repository& repository, const Spec& spec, std::string tree)
    : m_repository(repository), m_spec(spec), m_base(std::move(tree)) {
  for (const FileChange& file : repository.files(m_base)) m_files[file.path] = file;
}

ToolText Draft::name_for(const std::string& typed) const {
  static const RE2 leads_out(R"((?i)(^|/)(\.\.|\.git|git~1)[. ]*(/|$)|[\x00-\x1f\\])");
  fs::path path = fs::path(trim(typed)).lexically_normal();
  if (path.is_absolute() && is_within(path, m_repository.root())) path = path.lexically_relative(m_repository.root());
  std::string name = path.has_filename() ? path.string() : path.parent_path().string();
  if (path.is_absolute() || name.size() > 1000 || RE2::PartialMatch(name, leads_out))
    return tl::unexpected(fmt::format("{} is outside the repository. Give a path from its root.", excerpt(typed)));
  return name == "." ? "" : name;
}

Strings Draft::paths_under(const std::string& folder) const {
  std::set<std::string> paths;
  for (const auto& [path, file] : m_files) paths.insert(path);
  for (const auto& [path, content] : m_edited) paths.insert(path);
  std::erase_if(paths, [&](const std::string& path) {
    return (m_edited.contains(path) && !m_edited.at(path)) || !(folder.empty() || path.starts_with(folder + "/"));
  });
  return {paths.begin(), paths.end()};
}

ToolText Draft::content_of(const std::string& path) const {
  const auto edited = m_edited.find(path);
  if (edited != m_edited.end() && edited->second) return *edited->second;
  const auto file = m_files.find(path);
  if (file == m_files.end() || edited != m_edited.end())
    return tl::unexpected(
        fmt::format("There is no file {}. The nearest name is {}.", excerpt(path), nearest(path, paths_under(""))));
  if (!file->second.mode.starts_with("100"))
    return tl::unexpected(fmt::format("{} is a link or a submodule, which tools do not follow.", path));
  std::string content = m_repository.blob(file->second.blob);
  if (content.find('\0') != std::string::npos) return tl::unexpected(fmt::format("{} is not text.", path));
  return content;
}

ToolText Draft::read(const std::string& path, size_t first, size_t last, size_t most_bytes) const {
  ToolText name = name_for(path);
  if (!name) return name;
  if (Strings inside = paths_under(*name); !inside.empty()) {
    const size_t count = inside.size();
    inside.resize(std::min(count, k_most_listed));
    return clipped(fmt::format("{}:\n{}", count_of(static_cast<int64_t>(count), "file"), join(inside, "\n")),
                   most_bytes);
  }
  return content_of(*name).map([&](const std::string& content) {
    const size_t count = lines_of(content).size();
    std::string text = numbered_lines(content, first, last == 0 ? count : last);
    if (text.size() > most_bytes) text.resize(text.rfind('\n', most_bytes) + 1);
    return fmt::format("{}[{} has {}]", text, *name, count_of(static_cast<int64_t>(count), "line"));
  });
}

ToolText Draft::search(const std::string& pattern, const std::string& path) const {
  ToolText name = name_for(path);
  if (!name) return name;
  if (pattern.empty() || pattern.size() > 1000 || pattern.find('\0') != std::string::npos)
    return tl::unexpected<std::string>("Give a pattern of up to 1,000 characters.");
  return m_repository.search(tree(), pattern, *name, k_most_matches + 1).map([](const std::vector<Match>& found) {
    std::string text = found.empty()                   ? "No line matches."
                       : found.size() > k_most_matches ? "There are more matches than these:\n"
                                                       : "";
    for (const Match& match : found)
      text += fmt::format("{}:{}: {}\n", match.path, match.line, excerpt(match.text, 200));
    return printable(text);
  });
}

ToolText Draft::file_holding(const std::string& text) const {
  Strings paths = paths_under("");
  std::erase_if(paths, [&](const std::string& path) { return !m_spec.is_editable(path); });
  if (paths.size() > 1 && paths.size() < 50) {
    std::erase_if(paths, [&](const std::string& path) { return !apply_edit(content_of(path).value_or(""), {text}); });
  }
  if (paths.size() != 1) return tl::unexpected<std::string>("Say which file to edit.");
  return paths[0];
}

ToolText Draft::edit(const std::string& path, const Edit& edit) {
  const ToolText name = trim(path).empty() ? file_holding(edit.old_text) : name_for(path);
  return name.and_then([&](const std::string& file) { return content_of(file); })
      .and_then([&](const std::string& content) { return apply_edit(content, edit); })
      .and_then([&](const std::string& content) { return write(*name, content); });
}

ToolText Draft::rewrite(const std::string& path, const std::string& usual_path, const std::string& content) {
  ToolText name = name_for(path);
  if (!name || !m_files.contains(*name) || (!m_spec.is_editable(*name) && !usual_path.empty())) name = usual_path;
  if (name->empty())
    return tl::unexpected<std::string>("Say which file that is, on a line of its own before the fence.");
  return content_of(*name).and_then([&](const std::string& before) {
    return write(*name, m_spec.target.markers ? with_regions_of(before, content) : content);
  });
}

std::optional<std::string> Draft::file_rewritten_by(const std::string& path, const std::string& content) const {
  Strings editable = paths_under("");
  std::erase_if(editable, [&](const std::string& file) { return !m_spec.is_editable(file); });
  std::string name = name_for(path).value_or("");
  if (!m_files.contains(name) && editable.size() == 1) name = editable[0];
  const ToolText before = content_of(name);
  if (!before || !m_spec.is_editable(name)) return std::nullopt;
  const auto first_line = [](std::string_view text) {
    text = trim(text);
    return trim(take_line(text));
  };
  const bool is_whole = 2 * content.size() >= before->size() ||
                        (m_spec.target.markers && contains(content, "EVOLVE-BLOCK-START")) ||
                        (first_line(content) == first_line(*before) && 10 * content.size() >= before->size());
  return is_whole ? std::optional(name) : std::nullopt;
}

ToolText Draft::write(const std::string& path, const std::optional<std::string>& content) {
  ToolText name = name_for(path);
  if (!name) return name;
  if (name->empty() || !m_spec.is_editable(*name))
    return tl::unexpected(
        fmt::format("{} is frozen. You may edit only: {}", excerpt(path), join(m_spec.target.edit, ", ")));
  for (fs::path parent = fs::path(*name).parent_path(); !parent.empty(); parent = parent.parent_path()) {
    if (m_files.contains(parent) || m_edited.contains(parent))
      return tl::unexpected(fmt::format("{} is not a folder.", parent.string()));
  }
  if (!paths_under(*name).empty()) return tl::unexpected(fmt::format("{} is a folder.", *name));
  ToolText before = content_of(*name);
  if (!before && (!content || (m_files.contains(*name) && !m_edited.contains(*name)))) return before;
  if (before && m_spec.target.markers && !keeps_to_marked_regions(*before, content.value_or("")))
    return tl::unexpected(
        fmt::format("In {}, only the lines between EVOLVE-BLOCK-START and EVOLVE-BLOCK-END may change.", *name));
  m_edited[*name] = content;
  return fmt::format("{} is {}.", *name, content ? "changed" : "removed");
}

ToolText Draft::start_from(const std::string& tree) {
  m_edited.clear();
  Strings answers;
  for (const FileChange& change : m_repository.changes(m_base, tree)) {
    ToolText answer =
        write(change.path, change.mode == "000000" ? std::nullopt : std::optional(m_repository.blob(change.blob)));
    if (!answer) return answer;
    answers.push_back(*answer);
  }
  return join(answers, " ");
}

std::string Draft::tree() const {
  Strings executables;
  for (const auto& [path, content] : m_edited) {
    if (m_files.contains(path) && m_files.at(path).mode == "100755") executables.push_back(path);
  }
  return m_repository.with_files(m_base, m_edited, executables);
}

std::string Draft::patch() const {
  return m_repository.diff(m_base, tree());
}

}  // namespace arbor
