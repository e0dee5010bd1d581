#pragma once

#include "store/tree.h"

namespace arbor {

// The lines of code that a change removes and adds, under their files' names: no context, comments or empty lines.
std::string changed_code(const Change& change);

// A whole file without its empty lines, and without the comments that no tool reads.
std::string code_in(const std::string& path, std::string_view content);

// Knows a change that has had its verdict when it comes again, with other line numbers or comments.
class KnownPatches {
 public:
  void tell(const Node& node);
  [[nodiscard]] std::optional<NodeId> twin_of(const Change& change) const;

 private:
  std::map<std::string, NodeId> m_nodes;
};

}  // namespace arbor
