#include "propose/agent/prompts.h"

#include <toml++/toml.h>

#include <filesystem>
#include <kainjow/mustache.hpp>

#include "base/resources.h"
#include "config/table.h"
#include "llm/json.h"

namespace arbor {

std::string prompt_text(const std::string& name) {
  kainjow::mustache::data parts;
  for (const auto& [file, text] : resources()) {
    if (!file.starts_with("prompts/parts/")) continue;
    parts.set(std::filesystem::path(file).stem(),
              kainjow::mustache::partial([part = trim(text)] { return std::string(part); }));
  }
  return kainjow::mustache::mustache(std::string(resources().at("prompts/" + name + ".md"))).render(parts) + "\n";
}

std::vector<Tool> tools_named(const Strings& names) {
  static const Json all = Json::parse(resources().at("prompts/tools.json"));
  std::vector<Tool> tools;
  tools.reserve(names.size());
  for (const std::string& name : names)
    tools.push_back({name, all.at(name).at("description"), json_text(all.at(name).at("parameters"))});
  return tools;
}

const std::vector<Angle>& angles() {
  static const std::vector<Angle> all = [] {
    constexpr const char* k_file = "prompts/angles.toml";
    const toml::table document = parse_toml(resources().at(k_file), k_file);
    std::vector<Angle> read;
    for (const Table& angle : Table(&document, k_file).tables("angle"))
      read.push_back({angle.text("title"), angle.text("layer"), angle.text("instructions")});
    return read;
  }();
  return all;
}

}  // namespace arbor
