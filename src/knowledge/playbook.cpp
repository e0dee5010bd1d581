#include "knowledge/playbook.h"

#include <fmt/core.h>
#include <re2/re2.h>

#include <algorithm>
#include <cmath>

#include "base/resources.h"
#include "config/table.h"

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

Environment parse_variables(const Table& table) {
  Environment variables;
  for (const std::string& name : table.keys()) {
    if (!RE2::FullMatch(name, "[A-Za-z_][A-Za-z0-9_]*"))
      table.fail(name, "cannot name a variable. Use letters, digits and _");
    variables[name] = *table.scalar(name);
  }
  return variables;
}

// The shell splits ARBOR_ARGS at each space, and knows no quotes there.
Strings parse_words(const Table& table, const std::string& key) {
  Strings words;
  for (const std::string& text : table.texts(key)) {
    for (const auto word : split(text, " \t\r\n")) words.emplace_back(word);
  }
  return words;
}

Setting parse_setting(const Table& table) {
  Setting setting{.id = table.text("id"),
                  .title = table.text("title"),
                  .flags = parse_flags(table.table("flags")),
                  .env = parse_variables(table.table("env")),
                  .preload = table.text("preload"),
                  .training_flags = parse_flags(table.table("training_flags")),
                  .merge = table.text("merge"),
                  .args = parse_words(table, "args"),
                  .prepare = table.text("prepare"),
                  .ties_to_cpu = table.flag("ties_to_cpu").value_or(false),
                  .post_link = table.text("post_link")};
  if (setting.id.empty()) table.fail("id", "is missing. Give each step a short name of its own");
  if (setting.title.empty()) setting.title = setting.id;
  setting.rebuild = table.flag("rebuild").value_or(!setting.flags.empty()) || !setting.post_link.empty();
  if (setting.flags.empty() && setting.env.empty() && setting.preload.empty() && setting.args.empty() &&
      setting.post_link.empty())
    table.fail("id", "changes nothing. Add flags, args, env or preload");
  return setting;
}

Step parse_step(const Table& table, const Playbook& playbook) {
  table.allow_only({"id",
                    "title",
                    "group",
                    "category",
                    "speedup",
                    "speedup_from_O0",
                    "reaches",
                    "flags",
                    "training_flags",
                    "merge",
                    "env",
                    "preload",
                    "rebuild",
                    "ties_to_cpu",
                    "toolchains",
                    "library",
                    "memory",
                    "probe",
                    "remedy",
                    "args",
                    "prepare",
                    "needs",
                    "excludes",
                    "device",
                    "gpus",
                    "capability",
                    "concurrency",
                    "real_prompts",
                    "remedy_only",
                    "post_link",
                    "worth_it",
                    "distinct_prompts"});
  Step step{.setting = parse_setting(table),
            .group = table.text("group"),
            .category = table.text("category"),
            .speedup = table.number("speedup").value_or(1.1),
            .speedup_from_o0 = table.number("speedup_from_O0").value_or(1),
            .toolchains = table.texts("toolchains"),
            .library = table.text("library"),
            .memory = table.bytes("memory").value_or(0),
            .worth_it = table.text("worth_it"),
            .probe = table.text("probe"),
            .remedy = table.text("remedy"),
            .needs = table.texts("needs"),
            .excludes = table.texts("excludes"),
            .device = table.find("device") == nullptr ? "" : table.choice("device", {"cpu", "gpu", "cuda", "rocm"}),
            .gpus = table.count("gpus").value_or(0),
            .capability = table.number("capability").value_or(0),
            .needs_real_prompts = table.flag("real_prompts").value_or(false),
            .needs_distinct_prompts = table.flag("distinct_prompts").value_or(false),
            .is_only_a_remedy = table.flag("remedy_only").value_or(false)};
  if (const toml::node* node = table.find("concurrency")) {
    const toml::array* range = node->as_array();
    if (range == nullptr || range->size() != 2 ||
        !(range->front().value_or(std::nan("")) <= range->back().value_or(std::nan(""))))
      table.fail("concurrency", "must be the least and the most, as in [1, 16]");
    step.least_concurrency = range->front().value_or(0.0);
    step.most_concurrency = range->back().value_or(0.0);
  }
  if (step.group.empty()) step.group = step.setting.id;
  if (step.category.empty()) step.category = playbook.name;
  if (step.speedup <= 1 && !step.is_only_a_remedy) table.fail("speedup", "must be above 1, as in 1.1");
  if (!RE2(step.library, RE2::Quiet).ok()) table.fail("library", "is not a regular expression. Escape it with \\");
  for (const std::string& name : step.toolchains) {
    if (std::ranges::find(toolchains(), name) == toolchains().end())
      table.fail("toolchains", "may hold only " + join(toolchains(), ", "));
  }
  for (const auto& [toolchain, flags] : step.setting.flags) step.toolchains.push_back(toolchain);
  const Table reaches = table.table("reaches");
  reaches.allow_only({"program", "library", "allocator", "memory", "threads", "python", "system", "gemm", "attention",
                      "moe", "communication", "other", "idle", "all"});
  for (const std::string& group : reaches.keys()) step.reaches[group] = *reaches.number(group);
  if (step.reaches.empty()) step.reaches[playbook.engine || !step.setting.args.empty() ? "all" : "program"] = 1;
  return step;
}

EngineFacts parse_engine(const Table& table, const std::vector<Table>& crashes) {
  table.allow_only({"help", "caches", "cache_variables", "reset", "profiler"});
  EngineFacts facts{.caches = table.texts("caches"),
                    .cache_variables = parse_variables(table.table("cache_variables")),
                    .reset = table.text("reset")};
  if (!facts.reset.empty() && !facts.reset.starts_with('/'))
    table.fail("reset", R"(must be a route, such as "/flush_cache")");
  if (table.find("help") != nullptr) facts.help = parse_words(table, "help");
  for (const Table& profiler : table.tables("profiler")) {
    profiler.allow_only({"args", "env", "start", "stop"});
    facts.profilers.push_back({parse_words(profiler, "args"), parse_variables(profiler.table("env")),
                               profiler.text("start"), profiler.text("stop")});
    for (const char* key : {"start", "stop"}) {
      if (!profiler.text(key).starts_with('/')) profiler.fail(key, R"(must be a route, such as "/start_profile")");
    }
  }
  for (const Table& crash : crashes) {
    crash.allow_only({"pattern", "cause", "remedy", "try"});
    for (const char* key : {"pattern", "cause"}) {
      if (crash.text(key).empty()) crash.fail(key, "is missing. Each crash needs a pattern and a cause");
    }
    if (!RE2(crash.text("pattern"), RE2::Quiet).ok())
      crash.fail("pattern", "is not a regular expression. Escape it with \\");
    facts.crashes.push_back({crash.text("pattern"), crash.text("cause"), crash.text("remedy"), crash.texts("try")});
  }
  return facts;
}

void check_references(const std::vector<Table>& tables, const std::string& key, const Strings& ids) {
  for (const Table& table : tables) {
    for (const std::string& id : table.texts(key)) {
      if (!is_among(id, ids))
        table.fail(key, fmt::format(R"(names "{}", which is no step of this playbook. Did you mean "{}"?)", excerpt(id),
                                    nearest(id, ids)));
    }
  }
}

}  // namespace

Playbook parse_playbook(std::string_view text, const fs::path& file) {
  const toml::table document = parse_toml(text, file);
  const Table root(&document, file);
  root.allow_only({"step", "engine", "crash"});
  Playbook playbook{.name = lower(file.stem().string())};
  if (root.find("engine") != nullptr || root.find("crash") != nullptr)
    playbook.engine = parse_engine(root.table("engine"), root.tables("crash"));
  Strings ids;
  for (const Table& table : root.tables("step")) {
    playbook.steps.push_back(parse_step(table, playbook));
    if (is_among(playbook.steps.back().setting.id, ids)) table.fail("id", "is that of an earlier step. Choose another");
    ids.push_back(playbook.steps.back().setting.id);
  }
  for (const char* key : {"needs", "excludes"}) check_references(root.tables("step"), key, ids);
  check_references(root.tables("crash"), "try", ids);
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
