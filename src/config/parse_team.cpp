#include "config/parse_team.h"

#include <fmt/format.h>
#include <re2/re2.h>
#include <toml++/toml.h>

#include "base/files.h"
#include "base/resources.h"

namespace arbor {
namespace {

std::string parse_url(const Table& table) {
  std::string url(trim(table.text("url")));
  if (RE2::PartialMatch(url, "^[^/]*//[^/]*@|(?i)[?&](api[-_]?)?key="))
    table.fail("url",
               "holds a password or a key, which would be stored. Put it in a variable, and name that in key_env");
  if (!url.empty() && !contains(url, "://"))
    url.insert(0, RE2::PartialMatch(url, R"(^(localhost|127\.|\[::1)|:\d+)") ? "http://" : "https://");
  if (!url.empty() && !RE2::FullMatch(url, R"((?i)https?://[^/\s]+\S*)"))
    table.fail("url", R"(must be an http or https address, as in "http://127.0.0.1:8080/v1")");
  return url;
}

// The address of the vendor that serves a model of this name; empty if none is known to.
std::string usual_url(const std::string& name) {
  constexpr const char* k_file = "models/vendors.toml";
  static const toml::table document = parse_toml(resources().at(k_file), k_file);
  for (const Table& vendor : Table(&document, k_file).tables("vendor")) {
    if (RE2::PartialMatch(name, vendor.text("names"))) return vendor.text("url");
  }
  return "";
}

void forget_credentials(ModelSpec& model) {
  model.key_env = model.key_command = "";
  model.headers.clear();
}

// One model's price is not another's, and one vendor's key must not go to another.
void rename(ModelSpec& model, const std::string& name) {
  if (!model.name.empty() && name != model.name) {
    model.price.reset();
    if (model.url.empty() && usual_url(name) != usual_url(model.name)) forget_credentials(model);
  }
  model.name = name;
}

// What `table` does not say stays as it is in `model`.
ModelSpec parse_model(const Table& table, ModelSpec model) {
  if (const std::string name(trim(table.text("name"))); !name.empty()) rename(model, name);
  const std::string url = parse_url(table);
  if (const std::string typed = table.choice("api", {"anthropic", "openai", "openai-responses"}); !typed.empty()) {
    const Api api = typed == "anthropic" ? Api::anthropic : typed == "openai" ? Api::chat : Api::responses;
    if (model.api && (*model.api == Api::anthropic) != (api == Api::anthropic)) {
      model.url.clear();
      forget_credentials(model);
    }
    if (!model.api && model.url.empty() && contains(usual_url(model.name), "anthropic") != (api == Api::anthropic))
      forget_credentials(model);
    model.api = api;
  }
  // One server's key must not go to another.
  if (!url.empty() && std::exchange(model.url, url) != url) forget_credentials(model);
  if (const std::string typed(trim(table.text("key_env"))); !typed.empty()) {
    model.key_command.clear();
    model.key_env = typed.substr(typed.starts_with('$') ? 1 : 0);
    if (!RE2::FullMatch(model.key_env, "[A-Za-z_][A-Za-z0-9_]*"))
      table.fail("key_env", R"(must be the name of a variable, as in "OPENAI_API_KEY", and not the key itself)");
  }
  if (const std::string command(trim(table.text("key_command"))); !command.empty()) {
    if (table.find("key_env") != nullptr) table.fail("key_command", "has no use beside key_env. Remove one of the two");
    model.key_command = command;
    model.key_env.clear();
  }
  for (const Table headers = table.table("headers"); const std::string& name : headers.keys()) {
    model.headers[name] = headers.text(name);
    if (!RE2::FullMatch(name, R"([\w-]+)") || !RE2::FullMatch(model.headers[name], "[[:print:]]+"))
      headers.fail(name, R"(is no HTTP header. Write it on one line, as in X-Team = "speed")");
  }
  if (const auto price = parse_price(table, "price")) model.price = price;
  if (table.find("effort") != nullptr)
    model.effort = table.choice("effort", {"none", "minimal", "low", "medium", "high", "xhigh", "max"});
  const auto at_least = [&](const char* key, int64_t least, int64_t& value) {
    value = table.count(key).value_or(value);
    if (value < least) table.fail(key, fmt::format("must be at least {}", least));
  };
  if (table.find("max_tokens") != nullptr) at_least("max_tokens", 64, model.max_tokens.emplace());
  at_least("context", 2000, model.context);
  at_least("retries", 0, model.retries);
  at_least("turns", 1, model.turns);
  model.tools = table.flag("tools").value_or(model.tools);
  model.timeout = table.duration("timeout").value_or(model.timeout);
  return model;
}

void parse_roles(const Table& table, const SpecContext& context, Team& team) {
  ModelSpec usual = parse_model(table, {});
  if (!context.model.empty() && usual.name != context.model) {
    // A server of the user's own stays. Another vendor's model brings its own API and key.
    if (usual.url.empty() && !usual.name.empty()) usual = {};
    rename(usual, context.model);
  }
  if (usual.name.empty() && !team.replay.empty()) usual.name = "recorded";
  const auto named = [&](const Table& own) {
    own.allow_only(model_keys());
    ModelSpec model = parse_model(own, usual);
    if (model.name.empty() && context.uses_models)
      (own.keys().empty() ? table : own).fail("name", R"(is missing. Say which model: name = "...")");
    return model;
  };
  const auto role = [&](const char* name) -> std::optional<ModelSpec> {
    const toml::node* node = table.find(name);
    if (node == nullptr || node->is_table()) return named(table.table(name));
    if (node->is_boolean()) return *table.flag(name) ? std::optional(named(Table(nullptr, ""))) : std::nullopt;
    ModelSpec model = usual;
    rename(model, std::string(trim(table.text(name))));
    return model;
  };
  team.orchestrator = role("orchestrator");
  team.critic = role("critic");
  if (team.agent) return;
  if (const auto specialist = role("specialist")) team.specialists.push_back(*specialist);
  for (const Table& rival : table.tables("race")) team.specialists.push_back(named(rival));
}

}  // namespace

const Strings& model_keys() {
  static const Strings keys{"api",     "name",  "url",     "key_env", "price", "effort",      "max_tokens",
                            "context", "tools", "timeout", "retries", "turns", "key_command", "headers"};
  return keys;
}

std::optional<Price> parse_price(const Table& owner, const std::string& key) {
  const toml::node* node = owner.find(key);
  if (node == nullptr) return std::nullopt;
  if (!node->is_table() && owner.number(key) == 0) return Price{};
  const char* form = "Write the dollars for a million tokens: price = { input = 3, output = 15 }";
  if (!node->is_table()) owner.fail(key, fmt::format("must be a table, or 0. {}", form));
  const Table table = owner.table(key);
  table.allow_only({"input", "output", "cached", "cache_write"});
  const auto input = table.number("input");
  const auto output = table.number("output");
  if (!input || !output) owner.fail(key, fmt::format("lacks {}. {}", input ? "output" : "input", form));
  // What is not said is taken at its dearest, so that a budget still holds.
  return Price{*input, *output, table.number("cached").value_or(*input),
               table.number("cache_write").value_or(1.25 * *input)};
}

Team parse_team(const Table& root, const SpecContext& context) {
  Team team{.replay = context.replay};
  if (root.find("agent") != nullptr) {
    const Table table = root.table("agent");
    team.agent = {.command = std::string(trim(table.text("command"))), .price = parse_price(table, "price")};
    if (team.agent->command.empty())
      table.fail("command", R"(is missing. Name a coding agent: command = "my-agent --yes")");
    if (table.find("env") != nullptr) team.agent->env = table.texts("env");
  }
  const bool has_model = root.find("model") != nullptr || !context.model.empty() || !team.replay.empty();
  if (has_model && context.model != "none") parse_roles(root.table("model"), context, team);
  return team;
}

}  // namespace arbor
