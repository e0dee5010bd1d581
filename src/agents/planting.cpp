#include "agents/planting.h"

#include <fmt/format.h>
#include <re2/re2.h>
#include <toml++/toml.h>

#include "base/files.h"
#include "base/resources.h"
#include "base/text.h"

namespace arbor {
namespace {

// An entry of plants.toml, with its fault chosen.
struct Language {
  std::string statement, body, on_load, preamble, import;
};

std::optional<Language> language_of(const std::string& path, const std::string& text, Plant plant) {
  static const toml::table all = toml::parse(resources().at("src/agents/plants.toml"));
  const std::string name = path + "\n" + text.substr(0, text.find('\n'));
  for (const auto& [key, node] : all) {
    const auto field = [&entry = *node.as_table()](const char* what) { return entry[what].value_or(std::string()); };
    if (!RE2::PartialMatch(name, field("files"))) continue;
    std::string statement =
        replace_all(field(plant.seconds > 0 ? "slow" : "crash"), "@SECONDS@", fmt::format("{:.3f}", plant.seconds));
    return Language{
        statement, field("body"),
        replace_all(replace_all(field("on_load"), "@STATEMENT@", statement), "@NAME@", "arbor_" + digest(path)),
        field("preamble"), plant.seconds > 0 ? field("import") : ""};
  }
  return std::nullopt;
}

// Where the match of `pattern` at `from` ends.
std::optional<size_t> end_of(const std::string& pattern, const std::string& text, size_t from) {
  re2::StringPiece rest(text.data() + from, text.size() - from);
  return RE2::Consume(&rest, RE2(pattern, RE2::Latin1)) ? std::optional(text.size() - rest.size()) : std::nullopt;
}

// On a line of its own, as deep as the code that follows.
std::string inserted(std::string text, size_t place, const std::string& statement) {
  std::string indent;
  RE2::PartialMatch(text.substr(place), RE2(R"(^(?:[ \t]*(?:#.*)?\r?\n)*([ \t]*))", RE2::Latin1), &indent);
  return text.insert(place, "\n" + indent + statement + "\n");
}

}  // namespace

std::optional<std::string> planted_in_function(const std::string& path, const std::string& text, size_t line,
                                               Plant plant) {
  const auto language = language_of(path, text, plant);
  const auto lines = lines_of(text);
  if (!language || line < 1 || line > lines.size()) return std::nullopt;
  const auto place = end_of(language->body, text, static_cast<size_t>(lines[line - 1].data() - text.data()));
  if (!place) return std::nullopt;
  return inserted(text, *place, language->statement)
      .insert(end_of(language->preamble, text, 0).value_or(0), language->import);
}

std::optional<std::string> planted_in_file(const std::string& path, const std::string& text, Plant plant) {
  const auto language = language_of(path, text, plant);
  if (!language) return std::nullopt;
  const auto block = end_of("(?s).*?EVOLVE-BLOCK-START[^\n]*\n", text, 0);
  const size_t head = end_of(language->preamble, text, 0).value_or(0);
  if (language->on_load.empty()) return inserted(text, block.value_or(head), language->statement);
  return inserted(text, block.value_or(text.size()), language->on_load).insert(head, language->import);
}

}  // namespace arbor
