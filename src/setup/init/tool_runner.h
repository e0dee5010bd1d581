#pragma once

#include <optional>

#include "exec/sandbox.h"
#include "setup/init/survey.h"

namespace arbor {

// Puts questions to build tools. They run the project's build scripts, so they get a copy of the working tree, in the
// sandbox and with no network. The copy is made for the first question, and removed with this object.
class ToolRunner {
 public:
  // `content` is the paths to copy from `root`. Of `ignored`, as much is copied as a build script is likely to need.
  ToolRunner(fs::path root, Strings content, Strings ignored, bool is_sandboxed);
  ToolRunner(const ToolRunner&) = delete;
  ToolRunner& operator=(const ToolRunner&) = delete;
  ~ToolRunner();

  // A question that was asked before gets the same reply. Whatever keeps the tool from answering is in the reply.
  const ToolReply& ask(const ToolQuery& query);

 private:
  void prepare();
  void copy(const fs::path& path, size_t& allowance) const;
  [[nodiscard]] ToolReply reply_to(const ToolQuery& query);

  fs::path m_root;
  Strings m_content, m_ignored;
  bool m_is_sandboxed;
  fs::path m_folder;
  std::optional<Sandbox> m_sandbox;  // none if the host allows none
  std::map<std::pair<std::string, std::string>, ToolReply> m_replies;
};

}  // namespace arbor
