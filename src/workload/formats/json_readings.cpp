#include "workload/formats/json_readings.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/nesting.h"
#include "base/text.h"
#include "config/limit.h"
#include "workload/formats/log_lines.h"
#include "workload/formats/tool_reports.h"

namespace arbor {
namespace {

using nlohmann::json;

constexpr size_t k_longest_name = 1000;
constexpr char k_serial_mark = '#';

// Copies one balanced value from the start of `text` as strict JSON, and returns its length, or 0.
// NaN and Infinity become strings, and each key gets a serial number so that a repeated one is not lost.
size_t make_strict(std::string_view text, std::string& strict) {
  int depth = 0;
  for (size_t at = 0; at < text.size();) {
    size_t end = at + 1;
    if (text[at] == '"') {
      while (end < text.size() && text[end] != '"' && text[end] != '\n') end += text[end] == '\\' ? 2 : 1;
      if (end >= text.size() || text[end] != '"') return 0;
      const size_t next = text.find_first_not_of(" \t\r\n", ++end);
      strict += printable(text.substr(at, end - at - 1));
      strict += next < text.size() && text[next] == ':' ? fmt::format("{}{}\"", k_serial_mark, at) : "\"";
    } else if (contains("NIni-", text.substr(at, 1))) {
      while (end < text.size() && std::isalpha(static_cast<unsigned char>(text[end])) != 0) ++end;
      const std::string_view word = text.substr(at, end - at);
      strict += word == "-" || word == "null" ? std::string(word) : fmt::format("\"{}\"", word);
    } else {
      strict += text[at];
      depth += text[at] == '{' || text[at] == '[' ? 1 : text[at] == '}' || text[at] == ']' ? -1 : 0;
      if (depth == 0) return end;
      if (std::cmp_greater(depth, k_deepest_nesting)) return 0;
    }
    at = end;
  }
  return 0;
}

std::string printed_key(const std::string& numbered) {
  return numbered.substr(0, numbered.rfind(k_serial_mark));
}

std::string key_of(const std::string& numbered) {
  return metric_name(printed_key(numbered));
}

json with_plain_keys(const json& value) {
  if (!value.is_structured()) return value;
  json plain = value.is_array() ? json::array() : json::object();
  for (const auto& [key, part] : value.items()) {
    (value.is_array() ? plain.emplace_back() : plain[printed_key(key)]) = with_plain_keys(part);
  }
  return plain;
}

bool reports_failure(const std::string& key, const json& value) {
  const std::string word = value.is_string() ? lower(value.get<std::string>()) : "";
  if (key == "error" || key == "exception") {
    return value == true || (!word.empty() && word != "none" && word != "null" && !parse_quantity(word));
  }
  if (key == "failed_requests") return value.is_number() && value > 0;
  if (key == "timeout" || key == "timed_out") return value == true;
  if (key == "success" || key == "ok" || key == "correct") return value == false;
  return key == "status" && (word == "error" || word == "failed" || word == "failure" || word == "timeout");
}

// The text under any of `keys`; empty if there is none.
std::string text_under(const json& object, const Strings& keys) {
  for (const auto& [key, value] : object.items()) {
    if (value.is_string() && is_among(key_of(key), keys)) return value.get<std::string>();
  }
  return "";
}

// As slog, zap, pino, logback, tracing, Serilog and Python's formatters write them.
bool is_log_record(const json& value) {
  if (!value.is_object()) return false;
  const Strings levels{"level", "lvl", "levelname", "severity", "log.level", "log_level", "l"};
  if (is_log_level(text_under(value, levels))) return true;
  const auto has = [&](const Strings& keys) {
    return std::ranges::any_of(value.items(), [&](const auto& field) { return is_among(key_of(field.key()), keys); });
  };
  return !text_under(value, {"msg", "message", "mt"}).empty() &&
         (has(levels) || !text_under(value, {"time", "ts", "timestamp", "asctime", "t"}).empty());
}

// The members of some lists, each with its name or else its position. A case is known by its list's key only where
// another list has its name too, and is numbered where its own list has.
std::vector<std::pair<std::string, const json*>> cases_in(
    const std::vector<std::pair<std::string, const json*>>& lists) {
  std::map<std::string, std::map<std::string, std::vector<const json*>>> by_name;
  for (const auto& [key, list] : lists) {
    for (size_t i = 0; i < list->size(); ++i) {
      const json& member = (*list)[i];
      const std::string name = member.is_object() ? text_under(member, {"name", "case"}) : "";
      if (member.is_structured()) by_name[name.empty() ? std::to_string(i) : name][key].push_back(&member);
    }
  }
  std::vector<std::pair<std::string, const json*>> cases;
  for (const auto& [name, by_list] : by_name) {
    for (const auto& [key, members] : by_list) {
      const std::string scope = by_list.size() > 1 ? key + "/" : "";
      for (size_t i = 0; i < members.size(); ++i)
        cases.emplace_back(members.size() > 1 ? fmt::format("{}{}/{}", scope, i + 1, name) : scope + name, members[i]);
    }
  }
  return cases;
}

// Where a value stands in its document.
struct Place {
  std::string label;
  std::string unit;  // that a field beside it or above it gives

  [[nodiscard]] Place inside(const std::string& part, const std::string& its_unit) const {
    return {label.empty() ? part : label + "/" + part, its_unit};
  }
};

void flatten(const json& value, const Place& place, const Listener& listener);

void flatten_object(const json& object, const Place& place, const Listener& listener) {
  std::map<std::string, std::string> units{{"unit", place.unit}};
  for (const auto& [key, field] : object.items()) {
    if (field.is_string()) units[key_of(key) == "units" ? "unit" : key_of(key)] = field.get<std::string>();
  }
  const bool has_one_number = std::ranges::count_if(object, [](const json& field) { return field.is_number(); }) == 1;
  std::vector<std::pair<std::string, const json*>> lists;
  for (const auto& [numbered, field] : object.items()) {
    const std::string key = key_of(numbered);
    if (reports_failure(key, field)) {
      // One case may fail on both sides, as where it needs a device that is not there.
      listener.on_complaint(fmt::format("{}: {}", metric_name(place.inside(key, "").label), excerpt(field.dump())),
                            place.label.empty() && key != "failed_requests");
    }
    const bool takes_unit =
        field.is_structured() || is_measurement(key) || (has_one_number && units["unit"] != place.unit);
    const std::string unit = units.contains(key + "_unit") ? units.at(key + "_unit") : takes_unit ? units["unit"] : "";
    if (field.is_array()) {
      lists.emplace_back(printed_key(numbered), &field);
    } else {
      flatten(field, place.inside(printed_key(numbered), unit), listener);
    }
  }
  for (const auto& [name, member] : cases_in(lists)) flatten(*member, place.inside(name, units["unit"]), listener);
}

void flatten(const json& value, const Place& place, const Listener& listener) {
  if (place.label.size() > k_longest_name) return;  // which each of its fields would repeat
  const auto report = [&](tl::expected<Quantity, std::string> quantity) {
    if (quantity && quantity->unit.empty()) quantity->unit = excerpt(place.unit, 40);
    listener.on_reading(labelled({.quantity = std::move(quantity)}, place.label));
  };
  if (value.is_object()) {
    flatten_object(value, place, listener);
  } else if (value.is_array()) {
    for (const auto& [name, member] : cases_in({{"", &value}}))
      flatten(*member, place.inside(name, place.unit), listener);
  } else if (value.is_number() || value.is_boolean()) {
    report(Quantity{value.is_number() ? value.get<double>() : value == true ? 1.0 : 0.0});
  } else if (value.is_string()) {
    std::string_view text = trim(value.get_ref<const std::string&>());
    if (begins_with_timestamp(text)) return;
    const auto quantity = take_quantity(text);
    if (quantity ? text.empty() : !quantity.error().empty()) report(quantity);
  }
}

}  // namespace

size_t JsonReadings::read(std::string_view text) {
  std::string strict;
  const size_t length = make_strict(text, strict);
  const json value = json::parse(length == 0 ? "" : strict, nullptr, false);
  if (value.is_discarded()) {
    m_wasted += strict.size();
    return 0;
  }
  if (json plain = with_plain_keys(value); read_tool_report(plain, m_previous_report, m_cases)) {
    m_previous_report = std::move(plain);
  } else {
    read_record(value);
  }
  return length;
}

void JsonReadings::read_record(const json& record) {
  Listener inner = m_listener;
  if (is_log_record(record)) {
    inner.on_reading = [&](const Reading& reading) { report_logged(reading, m_listener); };
    inner.on_complaint = [&](const std::string& text, bool /*certain*/) { m_listener.on_complaint(text, false); };
  } else if (const std::string name = record.is_object() ? text_under(record, {"name", "case"}) : ""; !name.empty()) {
    inner.on_reading = [this, name = excerpt(name, k_longest_name)](const Reading& reading) {
      m_named[reading.identity].emplace_back(name, reading);
    };
  }
  flatten(record, {}, inner);
}

void JsonReadings::finish() {
  for (const auto& [identity, readings] : m_named) {
    std::map<std::string_view, int> uses;
    for (const auto& [name, reading] : readings) ++uses[name];
    std::map<std::string_view, int> seen;
    for (const auto& [name, reading] : readings) {
      const std::string number = uses[name] > 1 ? fmt::format("{}/", ++seen[name]) : "";
      m_listener.on_reading(uses.size() > 1 ? labelled(reading, fmt::format("{}{}/{}", number, name, identity))
                                            : reading);
    }
  }
}

}  // namespace arbor
