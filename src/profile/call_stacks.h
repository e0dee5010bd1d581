#pragma once

#include <functional>
#include <unordered_map>

#include "base/files.h"
#include "config/spec.h"
#include "store/records.h"

namespace arbor {

// Of a deeper stack, the frames next to the leaf count.
constexpr size_t k_deepest_stack = 1000;

// The repository that a profile is of, if that is known.
struct ProjectFiles {
  fs::path root;  // as the command saw it
  std::function<bool(const std::string& path)> is_editable = [](const std::string& /*path*/) { return false; };
  std::vector<SourceRoot> roots;
  bool leaves_out_waits = false;  // a server's threads poll and spin for work, which would hide the work itself

  // From the root; or for Python's own and installed modules, as they are imported.
  [[nodiscard]] std::string shortened(const std::string& path) const;
};

// One level of a stack. Only `function` is needed.
struct Frame {
  std::string function;
  std::string module;  // the program or library; it may be "[kernel]"
  std::string file;
  int64_t line = 0;
};

using FrameId = uint32_t;

// Collects sampled stacks, and makes a profile of them: self and inclusive time, callers, lines and the call tree.
class CallStacks {
 public:
  explicit CallStacks(ProjectFiles project) : m_project(std::move(project)) {}

  // It is slow, so a reader remembers the answer.
  FrameId frame(const Frame& frame);
  // The outermost frame comes first.
  void add(std::vector<FrameId> stack, double weight);

  [[nodiscard]] const ProjectFiles& project() const { return m_project; }
  [[nodiscard]] Profile profile(std::string source) const;

 private:
  struct Function {
    std::string name, group;
    bool is_import = false;
    bool is_wait = false;
    bool is_editable = false;
  };
  struct Place {
    size_t function = 0;
    std::string file;
    int64_t line = 0;
  };

  void fold_imports(std::vector<FrameId>& stack);
  // Where editable code begins in a stack; its size if it never does.
  [[nodiscard]] size_t entry_of(const std::vector<FrameId>& stack) const;
  [[nodiscard]] std::vector<CallNode> call_tree(bool has_editable, double total) const;

  ProjectFiles m_project;
  std::vector<Function> m_functions;
  std::unordered_map<std::string, size_t> m_by_name;
  std::vector<Place> m_places;
  std::map<std::tuple<size_t, std::string, int64_t>, FrameId> m_ids;
  std::map<std::vector<FrameId>, double> m_stacks;
  double m_spinning = 0;  // the weight of the waits that were left out, and that keep a core busy
};

}  // namespace arbor
