#pragma once

#include "exec/git.h"
#include "propose/agent/edit.h"

namespace arbor {

// What a tool says to a model: its result, or what was wrong with the call.
using ToolText = tl::expected<std::string, std::string>;

// One version's sources, with a specialist's edits on top. A path is only ever a name in a git tree: no file is opened
// and no link is followed, so none can lead out of the repository, or to a file that git does not track.
class Draft {
 public:
  // The references must outlive it.
  Draft(const Repository& repository, const Spec& spec, std::string tree);

  // A file's lines, or the files in a folder. `last` may be 0, for as many as fit in `most_bytes`.
  [[nodiscard]] ToolText read(const std::string& path, size_t first, size_t last, size_t most_bytes) const;
  [[nodiscard]] ToolText search(const std::string& pattern, const std::string& path) const;
  // With no `path`, in the one editable file that has the text.
  ToolText edit(const std::string& path, const Edit& edit);
  // Drops all edits, and makes those that lead to `tree`.
  ToolText start_from(const std::string& tree);
  // No content removes the file.
  ToolText write(const std::string& path, const std::optional<std::string>& content);
  // Gives a file that is there a new text, or just its marked regions. Where `path` is none, it means `usual_path`.
  ToolText rewrite(const std::string& path, const std::string& usual_path, const std::string& content);
  // The file of which `content` looks like a new text, and not like an excerpt: `path`, or else the only editable one.
  [[nodiscard]] std::optional<std::string> file_rewritten_by(const std::string& path, const std::string& content) const;

  [[nodiscard]] bool is_edited() const { return !m_edited.empty(); }
  [[nodiscard]] std::string tree() const;
  // Empty if the edits add up to nothing.
  [[nodiscard]] std::string patch() const;

 private:
  [[nodiscard]] ToolText name_for(const std::string& typed) const;
  [[nodiscard]] ToolText content_of(const std::string& path) const;
  [[nodiscard]] ToolText file_holding(const std::string& text) const;
  [[nodiscard]] Strings paths_under(const std::string& folder) const;

  const Repository& m_repository;
  const Spec& m_spec;
  std::string m_base;
  std::map<std::string, FileChange> m_files;
  FileContents m_edited;
};

}  // namespace arbor
