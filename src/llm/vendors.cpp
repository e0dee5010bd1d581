#include "llm/vendors.h"

#include <re2/re2.h>
#include <toml++/toml.h>

#include "base/error.h"
#include "base/resources.h"
#include "base/secrets.h"
#include "config/parse_team.h"

namespace arbor {
namespace {

Table catalogue() {
  constexpr const char* k_file = "models/vendors.toml";
  static const toml::table document = parse_toml(resources().at(k_file), k_file);
  return {&document, k_file};
}

Api api_of(const Table& vendor) {
  return vendor.text("api") == "anthropic" ? Api::anthropic
         : vendor.text("api") == "openai"  ? Api::chat
                                           : Api::responses;
}

bool is_at(const std::string& url, const Table& vendor) {
  return (url + "/").starts_with(vendor.text("url") + "/");
}

Table vendor_of(const ModelSpec& model) {
  const std::vector<Table> vendors = catalogue().tables("vendor");
  for (const Table& vendor : vendors) {
    const bool speaks_it = !model.api || (*model.api == Api::anthropic) == (api_of(vendor) == Api::anthropic);
    if (model.url.empty() ? speaks_it && RE2::PartialMatch(model.name, vendor.text("names")) : is_at(model.url, vendor))
      return vendor;
  }
  if (!model.api && model.url.empty()) {
    throw Error(Fault::usage,
                R"(no vendor is known for the model "{}". Give its api and url under [model] in arbor.toml)",
                excerpt(model.name));
  }
  return catalogue().tables("vendor").at(model.api == Api::anthropic ? 0 : 1);
}

// By its name, with or without a date. It has no keys if the model is not listed.
Table listing_of(std::string name) {
  constexpr const char* k_file = "models/prices.toml";
  static const toml::table document = parse_toml(resources().at(k_file), k_file);
  RE2::Replace(&name, R"(-(\d{8}|\d{4}-\d\d-\d\d|latest)$)", "");
  return Table(&document, k_file).table(name);
}

// The nearest that the model takes.
std::string effort_for(const ModelSpec& model, Strings lacks) {
  if (model.api == Api::anthropic) lacks.emplace_back("minimal");
  std::string effort = model.effort;
  for (const auto& [wanted, next] :
       {std::pair{"none", "minimal"}, {"minimal", "low"}, {"max", "xhigh"}, {"xhigh", "high"}}) {
    if (effort == wanted && is_among(wanted, lacks)) effort = next;
  }
  return effort;
}

void add_listed_facts(ModelSpec& model) {
  constexpr int64_t k_longest_usual_reply = 64'000;  // a budget in dollars sets that much aside for each request
  const Table listing = listing_of(model.name);
  model.effort = effort_for(model, listing.texts("lacks"));
  if (listing.keys().empty()) return;
  if (!model.max_tokens) model.max_tokens = std::min(*listing.count("max_tokens"), k_longest_usual_reply);
  if (model.price) return;
  model.price = parse_price(listing, "price");
  model.price->long_prompt = listing.count("long_prompt").value_or(INT64_MAX);
  model.price->long_input = listing.number("long_input").value_or(1);
  model.price->long_output = listing.number("long_output").value_or(1);
}

Api api_at_own_server(const ModelSpec& model, const Table& vendor) {
  if (contains(model.url, "/chat/completions") || contains(model.url, "/deployments/")) return Api::chat;
  const bool is_azure = RE2::PartialMatch(model.url, R"(^https://[^/]+\.azure\.com(/openai|/?$))");
  return is_azure || contains(model.url, "/responses") || RE2::PartialMatch(model.name, vendor.text("only_responses"))
             ? Api::responses
             : Api::chat;
}

// What a variable brings into a header may be a key.
std::string expanded_header(std::string value, const Environment& environment) {
  std::string expanded;
  for (std::string before, name;
       RE2::FullMatch(std::string(value), R"((.*?)\$\{(\w+)\}(.*))", &before, &name, &value);) {
    const std::string own(environment.contains(name) ? trim(environment.at(name)) : "");
    if (!RE2::FullMatch(own, "[[:print:]]+"))
      throw Error(Fault::usage, "headers under [model] needs {0}, which is not set to one line. Run `export {0}=...`",
                  name);
    keep_secret(own);
    expanded += before + own;
  }
  return expanded + value;
}

// An address as people write it, with or without the version and the endpoint, as the part before the endpoint.
std::string base_address(std::string url, Api api) {
  RE2::Replace(&url, R"(/*(/chat/completions|/messages|/responses)?/*(\?|$))", R"(\2)");
  RE2::Replace(&url, R"((\.azure\.com)(/openai)?(\?|$))", R"(\1/openai/v1\3)");
  const bool has_version =
      api == Api::anthropic ? RE2::PartialMatch(url, R"(/v\d+(\?|$))") : RE2::PartialMatch(url, "//[^/]+/");
  return has_version ? url : url.insert(std::min(url.find('?'), url.size()), "/v1");
}

}  // namespace

Strings usual_key_variables() {
  Strings names;
  for (const Table& vendor : catalogue().tables("vendor")) {
    names.push_back(vendor.text("key_env"));
    if (vendor.find("token_env") != nullptr) names.push_back(vendor.text("token_env"));
  }
  return names;
}

ModelSpec resolve_model(ModelSpec model, const Environment& environment) {
  const auto value = [&](const std::string& name) {
    return environment.contains(name) ? std::string(trim(environment.at(name))) : "";
  };
  const Table vendor = vendor_of(model);
  const bool is_own_server = !model.url.empty() && !is_at(model.url, vendor);
  if (!model.api) model.api = is_own_server ? api_at_own_server(model, vendor) : api_of(vendor);
  if (model.url.empty()) model.url = value(vendor.text("url_env"));
  model.url = base_address(model.url.empty() ? vendor.text("url") : model.url, *model.api);
  // A server of the user's own gets only the key that is named for it.
  if (model.key_env.empty() && model.key_command.empty() && !is_own_server)
    model.key_env = vendor.text(value(vendor.text("token_env")).empty() ? "key_env" : "token_env");
  model.key_is_token = !model.key_env.empty() && model.key_env == vendor.text("token_env");
  for (auto& [name, text] : model.headers) text = expanded_header(text, environment);
  for (const std::string given = is_own_server ? "" : value(vendor.text("headers_env"));
       const auto line : lines_of(given)) {
    if (std::string name, text; RE2::FullMatch(std::string(line), R"(\s*([\w-]+):\s*([[:print:]]+))", &name, &text))
      keep_secret(model.headers.try_emplace(name, text).first->second);
  }
  if (!model.key_env.empty() && value(model.key_env).empty()) {
    throw Error(Fault::usage,
                "{} is not set, and {} needs its key there. Run `export {}=...`, or name another variable in key_env "
                "under [model]",
                model.key_env, model.name, model.key_env);
  }
  if (!RE2::FullMatch(value(model.key_env), "[[:graph:]]*")) {
    throw Error(Fault::usage, "the key in {} holds a space or a line break. Copy it there again", model.key_env);
  }
  add_listed_facts(model);
  return model;
}

}  // namespace arbor
