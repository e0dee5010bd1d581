#include "workload/formats/figures.h"

#include <re2/re2.h>

#include <algorithm>
#include <cmath>
#include <deque>
#include <set>

#include "base/text.h"
#include "config/limit.h"

namespace arbor {
namespace {

// Numbers, slashes, and the words between them: "-j4" has two.
Strings parts_of(const std::string& name) {
  static const RE2 part(R"((\d+(?:\.\d+)?|/|[^\d/_.]+))", RE2::Latin1);
  Strings parts;
  re2::StringPiece rest(name);
  for (std::string found; RE2::FindAndConsume(&rest, part, &found);) parts.push_back(found);
  return parts;
}

}  // namespace

void Figures::add(const Reading& reading) {
  if (is_full()) return;
  auto& namesakes = m_found[reading.name];
  const Clarity clearest = namesakes.empty() ? reading.clarity : namesakes.begin()->second.reading.clarity;
  if (reading.clarity > clearest) return;
  if (reading.clarity < clearest) namesakes.clear();
  const auto [entry, is_new] = namesakes.try_emplace(reading.identity, Figure{.reading = reading});
  Figure& found = entry->second;
  if (is_new) {
    ++m_count;
  } else if (!reading.quantity) {
    found = {.reading = reading};
  } else if (found.reading.quantity) {
    const Quantity& first = *found.reading.quantity;
    const double second = convert(*reading.quantity, first.unit).value_or(reading.quantity->value);
    if (!(std::abs(second - first.value) <= 1e-12 * std::abs(first.value))) found.rival = *reading.quantity;
  }
}

std::vector<Figure> Figures::named() const {
  std::vector<Figure> all;
  for (const auto& [name, namesakes] : m_found) {
    for (const auto& [identity, found] : namesakes) {
      std::string& given = all.emplace_back(found).name = namesakes.size() == 1 ? name : identity;
      // The name that they share stands for them all.
      if (namesakes.size() > 1 && identity == name)
        given = "'" + given.insert(std::min(name.size() - field_of(name).size() - 1, name.size()), "'");
    }
  }
  std::ranges::sort(all, {}, &Figure::name);
  return all;
}

void take_baseline_names(std::vector<Figure>& figures, const std::map<std::string, std::string>& baseline,
                         const std::vector<Knob>& knobs, std::string_view tool) {
  static const RE2 drawn(R"(tmp\.?[a-z\d]{6,}|\d{5,})");
  const auto is_new = [&](const Figure& figure) {
    return figure.reading.clarity == Clarity::tool && !baseline.contains(figure.name);
  };
  if (baseline.empty() || std::ranges::none_of(figures, is_new)) return;
  std::set<std::string> knob_parts;
  for (const Knob& knob : knobs) {
    for (const KnobValue& value : knob.values)
      std::ranges::move(parts_of(metric_name(value.text)), std::inserter(knob_parts, knob_parts.end()));
  }
  const auto outline_of = [&](const std::string& name) {
    const std::string field(field_of(name));
    std::string label = metric_name(name.substr(0, name.size() - field.size()));
    if (tool == "hyperfine") RE2::GlobalReplace(&label, drawn, "");
    Strings parts = parts_of(label);
    std::erase_if(parts, [&](const std::string& part) {
      return knob_parts.contains(part) ||
             std::ranges::any_of(knobs, [&](const Knob& knob) { return knob.range && knob.accept(part); });
    });
    return join(parts, " ") + (field == name ? "" : "\n") + field;
  };
  std::set<std::string> present;
  for (const Figure& figure : figures) present.insert(figure.name);
  std::map<std::string, std::deque<std::string>> vacant;
  for (const auto& [name, unit] : baseline) {
    if (!present.contains(name)) vacant[outline_of(name)].push_back(name);
  }
  for (Figure& figure : figures) {
    if (!is_new(figure)) continue;
    auto& names = vacant[outline_of(figure.name)];
    if (names.empty()) continue;
    figure.name = names.front();
    figure.reading.name = metric_name(figure.name);
    names.pop_front();
  }
  std::ranges::sort(figures, {}, &Figure::name);
}

}  // namespace arbor
