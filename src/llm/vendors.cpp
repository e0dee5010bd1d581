#include "llm/vendors.h"

#include <re2/re2.h>
#include <toml++/toml.h>

#include "base/error.h"
#include "base/resources.h"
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

// By its name with or without a date.
std::optional<Price> listed_price(const std::string& name) {
  std::string plain = name;
  RE2::Replace(&plain, R"(-(\d{8}|\d{4}-\d\d-\d\d|latest)$)", "");
  return parse_price(catalogue().table("prices"), plain);
}

// An address as people write it, with or without the version and the endpoint, as the part before the endpoint.
std::string base_address(std::string url, Api api) {
  RE2::Replace(&url, R"(/*(/chat/completions|/messages|/responses)?/*(\?|$))", R"(\2)");
  const bool has_version =
      api == Api::anthropic ? RE2::PartialMatch(url, R"(/v\d+(\?|$))") : RE2::PartialMatch(url, "//[^/]+/");
  return has_version ? url : url.insert(std::min(url.find('?'), url.size()), "/v1");
}

}  // namespace

Strings usual_key_variables() {
  Strings names;
  for (const Table& vendor : catalogue().tables("vendor")) names.push_back(vendor.text("key_env"));
  return names;
}

ModelSpec resolve_model(ModelSpec model, const Environment& environment) {
  const auto value = [&](const std::string& name) {
    return environment.contains(name) ? std::string(trim(environment.at(name))) : "";
  };
  const Table vendor = vendor_of(model);
  const bool is_own_server = !model.url.empty() && !is_at(model.url, vendor);
  if (!model.api) model.api = is_own_server ? Api::chat : api_of(vendor);
  if (model.url.empty()) model.url = value(vendor.text("url_env"));
  model.url = base_address(model.url.empty() ? vendor.text("url") : model.url, *model.api);
  // A server of the user's own gets only the key that is named for it.
  if (model.key_env.empty() && !is_own_server) model.key_env = vendor.text("key_env");
  if (!model.key_env.empty() && value(model.key_env).empty()) {
    throw Error(Fault::usage,
                "{} is not set, and {} needs its key there. Run `export {}=...`, or name another variable in key_env "
                "under [model]",
                model.key_env, model.name, model.key_env);
  }
  if (!RE2::FullMatch(value(model.key_env), "[[:graph:]]*")) {
    throw Error(Fault::usage, "the key in {} holds a space or a line break. Copy it there again", model.key_env);
  }
  if (!model.price) model.price = listed_price(model.name);
  return model;
}

}  // namespace arbor
