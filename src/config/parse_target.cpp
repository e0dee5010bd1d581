#include "config/parse_target.h"

#include <fmt/core.h>
#include <re2/re2.h>

#include "base/files.h"

namespace arbor {
namespace {

constexpr size_t k_most_roots = 16;

Timeouts parse_timeouts(const Table& target) {
  Timeouts timeouts;
  const toml::node* node = target.find("timeout");
  if (node == nullptr) return timeouts;
  const std::map<std::string, double*> fields{{"setup", &timeouts.setup}, {"build", &timeouts.build},
                                              {"check", &timeouts.check}, {"bench", &timeouts.bench},
                                              {"start", &timeouts.start}, {"agent", &timeouts.agent}};
  if (node->is_table()) target.table("timeout").allow_only({"setup", "build", "check", "bench", "start", "agent"});
  for (const auto& [name, seconds] : fields) {
    *seconds =
        (node->is_table() ? target.table("timeout").duration(name) : target.duration("timeout")).value_or(*seconds);
  }
  timeouts.chosen = !node->is_table() || target.table("timeout").find("bench") != nullptr ||
                    target.table("timeout").find("check") != nullptr;
  timeouts.start_chosen = !node->is_table() || target.table("timeout").find("start") != nullptr;
  return timeouts;
}

// A list of paths, each named after its folder, or a table of NAME = path.
std::vector<SourceRoot> parse_roots(const Table& target, const SpecContext& context) {
  std::vector<SourceRoot> roots;
  if (const toml::node* node = target.find("roots"); node != nullptr && node->is_table()) {
    const Table named = target.table("roots");
    for (const std::string& name : named.keys()) roots.push_back({name, context.absolute(named.text(name))});
  } else {
    for (const std::string& typed : target.texts("roots")) {
      SourceRoot& root = roots.emplace_back(SourceRoot{.path = context.absolute(std::string(trim(typed)))});
      root.name = fs::path(root.path).filename();
      RE2::GlobalReplace(&root.name, R"([^\w-])", "-");
    }
  }
  if (roots.size() > k_most_roots)
    target.fail("roots", fmt::format("has over {} repositories. Remove some", k_most_roots));
  for (auto root = roots.begin(); root != roots.end(); ++root) {
    const auto overlaps = [&](const std::string& path) {
      return is_within(path, root->path) || is_within(root->path, path);
    };
    const auto clashes = [&](const SourceRoot& other) {
      return overlaps(other.path) || other.variable() == root->variable();
    };
    if (!RE2::FullMatch(root->name, R"([\w-]+)"))
      target.fail("roots",
                  fmt::format(R"(cannot have the name "{}". Use letters, digits, - and _)", excerpt(root->name)));
    if (overlaps(context.root) || std::any_of(roots.begin(), root, clashes)) {
      target.fail("roots",
                  fmt::format(R"(holds {}, which overlaps another repository or shares its name. Name separate )"
                              R"(ones, as in roots = {{ kernels = "../kernels" }})",
                              excerpt(root->path)));
    }
  }
  return roots;
}

// A pattern that leads into another root is spelt as that root's files are in the tree.
std::string parse_edit(std::string_view typed, const Table& table, const std::vector<SourceRoot>& roots,
                       const SpecContext& context) {
  const std::string mark = trim(typed).starts_with('!') ? "!" : "";
  fs::path path = fs::path(replace_all(std::string(trim(typed).substr(mark.size())), "\\", "/")).lexically_normal();
  for (const SourceRoot& root : roots) {
    if (const fs::path full = context.absolute(path); is_within(full, root.path))
      path = full == root.path ? fs::path(root.folder()) : root.folder() / full.lexically_relative(root.path);
  }
  if (path.empty() || path.is_absolute() || *path.begin() == "..") {
    table.fail("edit", fmt::format(R"(cannot hold "{}". Write paths from the repository's root, as in "src/**", or )"
                                   "add the other repository to roots",
                                   excerpt(typed)));
  }
  return mark + (path == "." ? "**" : path.string());
}

}  // namespace

Target parse_target(const Table& table, const SpecContext& context) {
  Target target{.setup = table.text("setup"),
                .build = table.text("build"),
                .check = table.text("check"),
                .bench = table.text("bench"),
                .profile = table.text("profile"),
                .results = table.text("results"),
                .timeout = parse_timeouts(table),
                .same_output = table.flag("same_output"),
                .ignore_output = table.texts("ignore_output"),
                .markers = table.flag("markers").value_or(true),
                .roots = parse_roots(table, context)};
  for (const std::string& typed : table.texts("edit"))
    target.edit.push_back(parse_edit(typed, table, target.roots, context));
  for (const std::string& pattern : target.ignore_output) {
    if (const RE2 expression(pattern, RE2::Quiet); !expression.ok()) {
      table.fail("ignore_output", fmt::format("holds \"{}\", which is not a regular expression: {}. Escape it with \\",
                                              excerpt(pattern), excerpt(expression.error())));
    }
  }
  return target;
}

}  // namespace arbor
