#include "source/planting.h"

#include <fmt/core.h>
#include <re2/re2.h>

#include <algorithm>
#include <map>

namespace arbor {
namespace {

constexpr std::string_view k_return = "return";

const WrongResult* wrong_result_for(const SourceFile& file, const SourceFunction& function) {
  const std::string_view body = std::string_view(file.bare).substr(function.body, function.end - function.body);
  for (const WrongResult& rule : file.language->wrong) {
    if ((rule.head.empty() || finds_in_source(rule.head, function.head)) &&
        (rule.body.empty() || finds_in_source(rule.body, body)) && !finds_in_source(rule.unless, function.head))
      return &rule;
  }
  return nullptr;
}

// Empty if there is none.
std::string statement_for(const SourceFile& file, const Plant& plant) {
  const Language& language = *file.language;
  if (plant.harm == Harm::crash) return language.crash;
  if (plant.harm == Harm::slowdown)
    return replace_all(language.slow, "@SECONDS@", fmt::format("{:.3f}", plant.seconds));
  if (plant.harm == Harm::skip) return plant.function ? language.skip : language.skip_file;
  if (!plant.function) return "";
  const WrongResult* rule = wrong_result_for(file, *plant.function);
  std::string statement;
  if (rule != nullptr) RE2::Extract(plant.function->head, RE2(rule->head, RE2::Latin1), rule->statement, &statement);
  return statement;
}

bool is_at_return(const SourceFile& file, const Plant& plant) {
  return plant.offset > 0 && file.bare.compare(plant.offset, k_return.size(), k_return) == 0;
}

std::string_view form_for(const SourceFile& file, const Plant& plant) {
  const Language& language = *file.language;
  if (is_at_return(file, plant)) return language.at_return;
  return !plant.function || (plant.offset > 0 && language.is_indented) ? language.on_load : language.when;
}

// Of the first line with code after `offset`.
std::string next_indent(const std::string& bare, size_t offset) {
  const size_t code = std::min(bare.find_first_not_of(" \t\r\n", offset), bare.size());
  const size_t line = bare.rfind('\n', code) + 1;
  return bare.substr(line, code - line);
}

size_t end_of_preamble(const SourceFile& file) {
  re2::StringPiece rest(file.text);
  RE2::Consume(&rest, RE2(file.language->preamble, RE2::Latin1));
  return file.text.size() - rest.size();
}

}  // namespace

bool can_plant(const SourceFile& file, const Plant& plant) {
  if (file.language == nullptr || statement_for(file, plant).empty()) return false;
  if (const Language& language = *file.language; is_at_return(file, plant)) {
    const std::string_view before =
        std::string_view(file.bare).substr(plant.function->start, plant.offset - plant.function->start);
    if (language.at_return.empty() ||
        !(language.return_after.empty() || finds_in_source(language.return_after, before)))
      return false;
  }
  return plant.function ? !plant.function->is_test && !finds_in_source(file.language->unplantable, plant.function->head)
                        : !file.language->on_load.empty();
}

bool has_no_result(const SourceFile& file, const SourceFunction& function) {
  const WrongResult* rule = wrong_result_for(file, function);
  return rule != nullptr && rule->skips;
}

std::vector<Plant> on_any_use(const SourceFile& file, const Plant& plant) {
  if (can_plant(file, plant)) return {plant};
  std::vector<Plant> plants;
  for (const SourceFunction& function : file.functions) {
    const Plant inside{function, plant.harm, plant.number, plant.seconds};
    if (can_plant(file, inside)) plants.push_back(inside);
  }
  return plants;
}

std::string planted(const SourceFile& file, const std::vector<Plant>& plants) {
  if (file.language == nullptr) return file.text;
  const Language& language = *file.language;
  const size_t top = end_of_preamble(file);
  std::map<size_t, std::string> additions{{top, language.opening}};
  if (!language.closing.empty()) additions[file.text.size()] += "\n" + language.closing;
  for (const Plant& plant : plants) {
    if (!can_plant(file, plant)) continue;
    const std::string form = replace_all(std::string(form_for(file, plant)), "@WHEN@", language.when);
    const std::string code =
        replace_all(replace_all(form, "@DO@", statement_for(file, plant)), "@N@", std::to_string(plant.number));
    if (is_at_return(file, plant)) {
      const size_t word = code.rfind(k_return);
      additions[plant.offset] += code.substr(0, word);
      additions[plant.offset + k_return.size()] += code.substr(word + k_return.size());
    } else if (plant.offset > 0) {
      additions[plant.offset] += (language.is_indented ? "\n" + next_indent(file.bare, plant.offset) : " ") + code;
    } else if (!plant.function) {
      std::string& addition = additions[language.loads_last ? file.text.size() : top];
      addition.insert(language.loads_last ? addition.size() : language.opening.size(), "\n" + code + "\n");
    } else if (const std::string& head = plant.function->head; language.is_indented) {
      additions[plant.function->start] += head.substr(0, head.find_first_not_of(" \t")) + code + "\n";
    } else {
      additions[plant.function->body] += " " + code;
    }
  }
  std::string text;
  size_t copied = 0;
  for (const auto& [place, addition] : additions) {
    text.append(file.text, copied, place - copied)
        .append(replace_all(addition, "@NAME@", "arbor_" + digest(file.path)));
    copied = place;
  }
  return text.append(file.text, copied);
}

}  // namespace arbor
