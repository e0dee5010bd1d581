#include "knowledge/playbook.h"

#include <re2/re2.h>

#include <algorithm>
#include <set>

#include "base/resources.h"
#include "spec/table.h"

namespace arbor {
namespace {

const Strings& toolchains() {
  static const Strings names{"gcc", "clang", "rust", "go"};
  return names;
}

Flags parse_flags(const Table& table) {
  table.allow_only(toolchains());
  Flags flags;
  for (const std::string& toolchain : table.keys()) flags[toolchain] = table.texts(toolchain);
  return flags;
}

Setting parse_setting(const Table& table) {
  Setting setting{.id = table.text("id"),
                  .title = table.text("title"),
                  .flags = parse_flags(table.table("flags")),
                  .preload = table.text("preload"),
                  .training_flags = parse_flags(table.table("training_flags")),
                  .merge = table.text("merge"),
                  .ties_to_cpu = table.flag("ties_to_cpu").value_or(false)};
  if (setting.id.empty()) table.fail("id", "is missing. Give each step a short name of its own");
  if (setting.title.empty()) setting.title = setting.id;
  const Table env = table.table("env");
  for (const std::string& name : env.keys()) {
    if (!RE2::FullMatch(name, "[A-Za-z_][A-Za-z0-9_]*"))
      env.fail(name, "cannot name a variable. Use letters, digits and _");
    setting.env[name] = *env.scalar(name);
  }
  setting.rebuild = table.flag("rebuild").value_or(!setting.flags.empty());
  if (setting.flags.empty() && setting.env.empty() && setting.preload.empty())
    table.fail("id", "changes nothing. Add flags, env or preload");
  return setting;
}

Step parse_step(const Table& table, const std::string& playbook) {
  table.allow_only({"id", "title", "group", "category", "speedup", "speedup_from_O0", "reaches", "flags",
                    "training_flags", "merge", "env", "preload", "rebuild", "ties_to_cpu", "toolchains", "library",
                    "memory", "probe", "remedy"});
  Step step{.setting = parse_setting(table),
            .group = table.text("group"),
            .category = table.text("category"),
            .speedup = table.number("speedup").value_or(1.1),
            .speedup_from_o0 = table.number("speedup_from_O0").value_or(1),
            .toolchains = table.texts("toolchains"),
            .library = table.text("library"),
            .memory = table.bytes("memory").value_or(0),
            .probe = table.text("probe"),
            .remedy = table.text("remedy")};
  if (step.group.empty()) step.group = step.setting.id;
  if (step.category.empty()) step.category = playbook;
  if (step.speedup <= 1) table.fail("speedup", "must be above 1, as in 1.1");
  if (!RE2(step.library, RE2::Quiet).ok()) table.fail("library", "is not a regular expression. Escape it with \\");
  for (const std::string& name : step.toolchains) {
    if (std::ranges::find(toolchains(), name) == toolchains().end())
      table.fail("toolchains", "may hold only " + join(toolchains(), ", "));
  }
  for (const auto& [toolchain, flags] : step.setting.flags) step.toolchains.push_back(toolchain);
  const Table reaches = table.table("reaches");
  reaches.allow_only({"program", "library", "allocator", "memory", "threads", "python", "system", "gemm", "attention",
                      "moe", "communication", "other", "idle"});
  for (const std::string& group : reaches.keys()) step.reaches[group] = *reaches.number(group);
  if (step.reaches.empty()) step.reaches["program"] = 1;
  return step;
}

}  // namespace

Playbook parse_playbook(std::string_view text, const fs::path& file) {
  const toml::table document = parse_toml(text, file);
  const Table root(&document, file);
  root.allow_only({"step"});
  Playbook playbook{.name = lower(file.stem().string())};
  std::set<std::string> ids;
  for (const Table& table : root.tables("step")) {
    playbook.steps.push_back(parse_step(table, playbook.name));
    if (!ids.insert(playbook.steps.back().setting.id).second)
      table.fail("id", "is that of an earlier step. Choose another");
  }
  return playbook;
}

std::vector<Playbook> load_playbooks(const fs::path& user_folder) {
  std::map<std::string, Playbook> named;
  const auto add = [&](const Playbook& playbook) { named[playbook.name] = playbook; };
  for (const auto& [name, text] : resources()) {
    if (name.starts_with("playbooks/")) add(parse_playbook(text, name));
  }
  std::error_code absent;
  for (const auto& entry : fs::directory_iterator(user_folder, absent)) {
    if (entry.path().extension() == ".toml") add(parse_playbook(read_user_file(entry.path(), 1'000'000), entry.path()));
  }
  std::vector<Playbook> playbooks;
  playbooks.reserve(named.size());
  for (auto& [name, playbook] : named) playbooks.push_back(std::move(playbook));
  return playbooks;
}

fs::path arbor_home() {
  if (const std::string home = environment_value("ARBOR_HOME"); !home.empty()) return home;
  const std::string data = environment_value("XDG_DATA_HOME");
  return (data.empty() ? fs::path(environment_value("HOME")) / ".local/share" : fs::path(data)) / "arbor";
}

}  // namespace arbor
