#include "profile/call_stacks.h"

#include <re2/re2.h>

#include <algorithm>

#include "profile/ranking.h"

namespace arbor {
namespace {

constexpr size_t k_most_details = 5;  // callers or lines of one function
constexpr double k_least_drawn = 0.003;
constexpr int k_deepest_drawn = 40;
constexpr const char* k_harness_node = "[the benchmark's own work]";

// Counts each stack once, however often a recursion repeats a frame in it.
struct StackSum {
  double weight = 0;
  const void* last = nullptr;

  void add(const void* stack, double more) { weight += std::exchange(last, stack) == stack ? 0 : more; }
};

struct FunctionSums {
  double self = 0;
  StackSum inclusive, in_program;
  std::map<size_t, StackSum> callers;
  std::map<FrameId, double> lines;
};

template <typename Item>
void keep_largest(std::vector<Item>& items) {
  std::ranges::stable_sort(items, std::greater(), &Item::share);
  items.resize(std::min(items.size(), k_most_details));
}

struct Branch {
  double weight = 0;
  std::map<std::string_view, Branch> calls;

  void list(int depth, double total, std::vector<CallNode>& nodes) const {
    std::vector<std::pair<std::string_view, const Branch*>> drawn;
    for (const auto& [name, call] : calls) {
      if (call.weight >= k_least_drawn * total) drawn.emplace_back(name, &call);
    }
    std::ranges::stable_sort(drawn, std::greater(), [](const auto& call) { return call.second->weight; });
    for (const auto& [name, call] : drawn) {
      nodes.push_back({excerpt(name, 200), depth, call->weight / total});
      call->list(depth + 1, total, nodes);
    }
  }
};

}  // namespace

std::string ProjectFiles::shortened(const std::string& path) const {
  static const RE2 imported(R"(.*(?:-packages|/lib/python[\d.]+)/(.+\.py))");
  if (std::string own = roots.empty() ? "" : tree_path(path, root, roots); own.starts_with('@')) return own;
  if (std::string module; RE2::FullMatch(path, imported, &module)) return module;
  return root.empty() || !is_within(path, root) ? path : fs::path(path).lexically_relative(root).string();
}

FrameId CallStacks::frame(const Frame& frame) {
  std::string name = function_name(frame.function);
  if (name.empty() || name == "[unknown]") {
    const std::string module = excerpt(frame.module.substr(frame.module.rfind('/') + 1));
    name = module.empty() ? "[unknown]" : module.starts_with('[') ? module : "[" + module + "]";
  }
  const auto [known, is_new] = m_by_name.try_emplace(name, m_functions.size());
  if (is_new) {
    static const RE2 wait(
        R"(^_*(GI___|libc_)?(e?p?poll|epoll_p?wait2?|p?select|(clock_)?nanosleep|sem_\w*wait|syscall)\b)");
    const std::string group = function_group(name, frame.module);
    m_functions.push_back(
        {name, group, contains(name, "(<frozen importlib."), group == "threads" || RE2::PartialMatch(name, wait)});
  }
  const std::string file = excerpt(m_project.shortened(frame.file), 500);
  const bool is_own =
      !file.empty() && fs::path(file).is_relative() &&
      (file == frame.file || file.starts_with('@') || m_project.root / file == fs::path(frame.file).lexically_normal());
  m_functions[known->second].is_editable |= is_own && m_project.is_editable(file);
  const auto [id, is_new_place] = m_ids.try_emplace({known->second, file, frame.line}, m_places.size());
  if (is_new_place) m_places.push_back({known->second, file, frame.line});
  return id->second;
}

void CallStacks::add(std::vector<FrameId> stack, double weight) {
  if (stack.empty() || !(weight > 0 && weight < 1e100)) return;  // so that the sum stays finite
  if (const Function& leaf = m_functions[m_places[stack.back()].function];
      m_project.leaves_out_waits && leaf.is_wait && !leaf.is_editable) {
    m_spinning += leaf.group == "threads" ? weight : 0;
    return;
  }
  stack.erase(stack.begin(), stack.end() - static_cast<ptrdiff_t>(std::min(stack.size(), k_deepest_stack)));
  fold_imports(stack);
  m_stacks[std::move(stack)] += weight;
}

// Python's import machinery, and the modules that no patch can change, would crowd out the rest of a short run.
void CallStacks::fold_imports(std::vector<FrameId>& stack) {
  const auto imports = [&](FrameId frame) { return m_functions[m_places[frame].function].is_import; };
  if (std::ranges::none_of(stack, imports)) return;
  const auto is_editable = [&](FrameId frame) { return m_functions[m_places[frame].function].is_editable; };
  const auto foreign =
      std::find_if(std::find_if(stack.rbegin(), stack.rend(), is_editable).base(), stack.end(), imports);
  const bool is_in_import = foreign != stack.end();
  stack.erase(foreign, stack.end());
  std::erase_if(stack, imports);
  if (is_in_import) stack.push_back(frame({.function = "[importing modules]", .module = "python"}));
}

size_t CallStacks::entry_of(const std::vector<FrameId>& stack) const {
  // Code from a JIT has no unwind tables, so its callers are unknown and may well be editable.
  if (m_functions[m_places[stack.front()].function].name == "[generated code]") return 0;
  const auto is_editable = [&](FrameId frame) { return m_functions[m_places[frame].function].is_editable; };
  return static_cast<size_t>(std::ranges::find_if(stack, is_editable) - stack.begin());
}

// A test runner's many frames would hide the program's, so a stack starts at the one that calls editable code.
std::vector<CallNode> CallStacks::call_tree(bool has_editable, double total) const {
  Branch root;
  for (const auto& [stack, weight] : m_stacks) {
    const size_t entry = has_editable ? entry_of(stack) : 0;
    std::vector<std::string_view> names;
    if (entry == stack.size()) names.emplace_back(k_harness_node);
    for (size_t i = std::max<size_t>(entry, 1) - 1; i < stack.size() && names.size() < k_deepest_drawn; ++i) {
      const std::string& name = m_functions[m_places[stack[i]].function].name;
      // A recursion is folded into its first call.
      const auto earlier = std::ranges::find(names, name);
      earlier == names.end() ? void(names.emplace_back(name)) : void(names.erase(earlier + 1, names.end()));
    }
    Branch* branch = &root;
    for (const std::string_view name : names) (branch = &branch->calls[name])->weight += weight;
  }
  std::vector<CallNode> nodes;
  root.list(0, total, nodes);
  return nodes;
}

Profile CallStacks::profile(std::string source) const {
  Profile profile{.source = std::move(source)};
  const bool has_editable = std::ranges::any_of(m_functions, &Function::is_editable);
  std::vector<FunctionSums> sums(m_functions.size());
  for (const auto& [stack, weight] : m_stacks) {
    const size_t entry = has_editable ? entry_of(stack) : 0;
    profile.samples += weight;
    profile.harness += entry == stack.size() ? weight : 0;
    for (size_t i = 0; i < stack.size(); ++i) {
      FunctionSums& own = sums[m_places[stack[i]].function];
      own.inclusive.add(&stack, weight);
      if (i >= entry) own.in_program.add(&stack, weight);
      if (i > 0 && m_places[stack[i - 1]].function != m_places[stack[i]].function)
        own.callers[m_places[stack[i - 1]].function].add(&stack, weight);
    }
    const Place& leaf = m_places[stack.back()];
    sums[leaf.function].self += weight;
    if (leaf.line > 0) sums[leaf.function].lines[stack.back()] += weight;
  }
  const double total = profile.samples;
  for (size_t i = 0; i < sums.size(); ++i) {
    const FunctionSums& own = sums[i];
    if (own.inclusive.weight == 0) continue;
    Bottleneck function{.name = m_functions[i].name,
                        .group = m_functions[i].group,
                        .share = own.self / total,
                        .inclusive = own.inclusive.weight / total,
                        .is_harness = 2 * own.in_program.weight < own.inclusive.weight};
    for (const auto& [caller, sum] : own.callers)
      function.callers.push_back({m_functions[caller].name, sum.weight / total});
    for (const auto& [place, weight] : own.lines)
      function.lines.push_back({m_places[place].file, m_places[place].line, weight / total});
    keep_largest(function.callers);
    keep_largest(function.lines);
    profile.bottlenecks.push_back(std::move(function));
  }
  profile.harness = total > 0 ? profile.harness / total : 0;
  profile.calls = call_tree(has_editable, total);
  if (m_spinning > 0) profile.groups["threads"] = m_spinning / (total + m_spinning);
  return ranked(std::move(profile));
}

}  // namespace arbor
