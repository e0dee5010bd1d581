#include "config/table.h"

#include <utf8.h>

#include <algorithm>
#include <cmath>
#include <sstream>

#include "base/error.h"
#include "base/nesting.h"
#include "base/units.h"
#include "config/knob.h"

namespace arbor {

namespace {

// toml++ limits how deeply values nest, but not dotted keys, and its stack overflows at some 40,000 levels.
constexpr ptrdiff_t k_most_toml_dots = 10'000;

void refuse_deep_toml(const toml::node& node, size_t depth, const std::string& file) {
  if (depth > k_deepest_nesting)
    throw Error(Fault::usage, "{}:{}: this is nested over {} levels deep. Use plain keys and tables", file,
                node.source().begin.line, k_deepest_nesting);
  if (const toml::table* table = node.as_table()) {
    for (const auto& entry : *table) refuse_deep_toml(entry.second, depth + 1, file);
  } else if (const toml::array* array = node.as_array()) {
    for (const toml::node& item : *array) refuse_deep_toml(item, depth + 1, file);
  }
}

// A NUL would cut a command, a path or a variable short.
const std::string& without_nul(const Table& table, std::string_view key, const toml::node& string) {
  const std::string& text = string.as_string()->get();
  if (text.find('\0') != std::string::npos) table.fail(key, "holds a NUL character. Remove it");
  return text;
}

}  // namespace

std::string decode_toml(std::string_view bytes, const std::string& file) try {
  const bool is_big_endian = bytes.starts_with("\xFE\xFF");
  if (is_big_endian || bytes.starts_with("\xFF\xFE")) {
    std::u16string units;
    for (size_t at = 2; at + 1 < bytes.size(); at += 2) {
      const uint8_t first = bytes[at];
      const uint8_t second = bytes[at + 1];
      units += static_cast<char16_t>(is_big_endian ? first << 8 | second : second << 8 | first);
    }
    return utf8::utf16to8(units);
  }
  bytes = without_bom(bytes);
  if (utf8::is_valid(bytes)) return std::string(bytes);
  std::string text;
  for (const unsigned char latin1 : bytes) utf8::append(latin1, text);
  return text;
} catch (const utf8::exception&) {
  throw Error(Fault::usage, "{} is damaged UTF-16. Save it as UTF-8", file);
}

toml::table parse_toml(std::string_view bytes, const std::string& file) {
  const std::string text = replace_all(replace_all(decode_toml(bytes, file), "\r\n", "\n"), "\r", "\n");
  if (std::ranges::count(text, '.') > k_most_toml_dots)
    throw Error(Fault::usage, "{} holds over {} dots, which is the limit. Shorten its keys, lists or comments", file,
                k_most_toml_dots);
  try {
    toml::table document = toml::parse(text, file);
    refuse_deep_toml(document, 0, file);
    return document;
  } catch (const toml::parse_error& error) {
    std::string_view rest = text;
    std::string_view line;
    for (size_t i = 0; i < error.source().begin.line; ++i) line = take_line(rest);
    const bool curly = contains(line, "“") || contains(line, "‘") || contains(line, "\u00a0");
    throw Error(Fault::usage, "{}:{}: `{}` is not valid TOML ({}). {}", file, error.source().begin.line, excerpt(line),
                excerpt(error.description()),
                curly ? "Use straight quotes and ordinary spaces"
                      : "Write each key once, as key = value, with text in quotes: time = \"30m\"");
  }
}

std::optional<std::string> scalar_text(const toml::node& node) {
  if (const auto* text = node.as_string()) return text->get();
  if (const auto* integer = node.as_integer()) return std::to_string(integer->get());
  if (const auto* real = node.as_floating_point()) return real_text(real->get());
  if (const auto* boolean = node.as_boolean()) return boolean->get() ? "true" : "false";
  return std::nullopt;
}

std::string toml_string(const std::string& text) {
  using enum toml::format_flags;
  const bool is_plainer_literal = text.find_first_of("\"\\") != std::string::npos;
  std::ostringstream written;
  written << toml::toml_formatter(toml::value(text),
                                  allow_unicode_strings | (is_plainer_literal ? allow_literal_strings : none));
  return written.str();
}

Table::Table(const toml::table* table, std::string file, std::string path)
    : m_table(table), m_file(std::move(file)), m_path(std::move(path)) {}

std::string Table::qualified(std::string_view key) const {
  return m_path.empty() ? std::string(key) : fmt::format("{}.{}", m_path, key);
}

void Table::allow_only(const Strings& known) const {
  for (const std::string& key : keys()) {
    if (std::ranges::find(known, key) != known.end()) continue;
    fail(key, fmt::format("is not a known key. Did you mean \"{}\"? The keys here are {}", nearest(key, known),
                          join(known, ", ")));
  }
}

void Table::fail(std::string_view key, std::string_view problem) const {
  const toml::node* place = find(key) != nullptr ? find(key) : m_table;
  const auto line = place == nullptr ? 1 : std::max<uint32_t>(place->source().begin.line, 1);
  throw Error(Fault::usage, "{}:{}: {} {}", m_file, line, excerpt(qualified(key)), problem);
}

const toml::node* Table::find(std::string_view key) const {
  return m_table == nullptr ? nullptr : m_table->get(key);
}

Strings Table::keys() const {
  Strings names;
  if (m_table == nullptr) return names;
  for (const auto& entry : *m_table) names.emplace_back(entry.first.str());
  std::ranges::stable_sort(names, {}, [&](const std::string& name) { return find(name)->source().begin.line; });
  return names;
}

Table Table::table(std::string_view key) const {
  const toml::node* node = find(key);
  if (node != nullptr && !node->is_table()) fail(key, fmt::format("must be a table. Write [{}]", qualified(key)));
  return {node == nullptr ? nullptr : node->as_table(), m_file, qualified(key)};
}

std::vector<Table> Table::tables(std::string_view key) const {
  std::vector<Table> result;
  const toml::node* node = find(key);
  if (node == nullptr) return result;
  if (!node->is_array_of_tables()) fail(key, fmt::format("must be a list of tables. Write [[{}]]", qualified(key)));
  for (const toml::node& item : *node->as_array()) result.emplace_back(item.as_table(), m_file, qualified(key));
  return result;
}

std::string Table::text(std::string_view key) const {
  const toml::node* node = find(key);
  if (node == nullptr) return "";
  if (!node->is_string()) fail(key, "must be text. Put one value in quotes");
  return std::string(trim(without_nul(*this, key, *node)));
}

Strings Table::texts(std::string_view key) const {
  const toml::node* node = find(key);
  if (node == nullptr) return {};
  if (node->is_string()) return {without_nul(*this, key, *node)};
  const toml::array* list = node->as_array();
  if (list == nullptr || (!list->empty() && !list->is_homogeneous<std::string>())) {
    fail(key, R"(must be a list of texts, as in ["a", "b"])");
  }
  Strings result;
  for (const toml::node& item : *list) result.push_back(without_nul(*this, key, item));
  return result;
}

std::string Table::choice(std::string_view key, const Strings& choices) const {
  std::string value = lower(text(key));
  if (find(key) != nullptr && std::ranges::find(choices, value) == choices.end()) {
    fail(key, fmt::format("cannot be \"{}\". Did you mean \"{}\"? The choices are {}", excerpt(value),
                          nearest(value, choices), join(choices, ", ")));
  }
  return value;
}

std::string Table::json(const std::map<std::string, std::string>& texts) const {
  toml::table copy = m_table == nullptr ? toml::table() : *m_table;
  for (const auto& [key, text] : texts) {
    if (copy.contains(key)) copy.insert_or_assign(key, text);
  }
  std::ostringstream text;
  text << toml::json_formatter(copy);
  return text.str();
}

std::optional<std::string> Table::scalar(std::string_view key) const {
  const toml::node* node = find(key);
  if (node == nullptr) return std::nullopt;
  if (node->is_string()) return without_nul(*this, key, *node);
  auto value = scalar_text(*node);
  if (!value) fail(key, "must be a single value: a number, true, false, or text in quotes");
  return value;
}

std::optional<bool> Table::flag(std::string_view key) const {
  const auto value = scalar(key);
  if (!value) return std::nullopt;
  const std::string word = lower(trim(*value));
  if (word == "true" || word == "yes" || word == "on" || word == "1") return true;
  if (word == "false" || word == "no" || word == "off" || word == "0") return false;
  fail(key, fmt::format("cannot be \"{}\". Write true or false", excerpt(*value)));
}

std::optional<double> Table::number(std::string_view key) const {
  const auto value = scalar(key);
  if (!value) return std::nullopt;
  const auto quantity = parse_quantity(value->starts_with('$') ? value->substr(1) : *value);
  const auto plain = quantity ? convert(*quantity, "") : std::nullopt;
  if (!plain || *plain < 0) fail(key, fmt::format("cannot be \"{}\". Write a number, zero or more", excerpt(*value)));
  return plain;
}

std::optional<int64_t> Table::count(std::string_view key) const {
  const auto value = number(key);
  if (!value) return std::nullopt;
  if (*value != std::floor(*value) || *value > 1e15) fail(key, "must be a whole number, such as 100");
  return static_cast<int64_t>(*value);
}

std::optional<int64_t> Table::count_within(std::string_view key, int64_t least, int64_t most) const {
  const auto value = count(key);
  if (value && (*value < least || *value > most)) fail(key, fmt::format("must be from {} to {}", least, most));
  return value;
}

std::optional<double> Table::duration(std::string_view key) const {
  const auto value = scalar(key);
  if (!value) return std::nullopt;
  const auto seconds = parse_duration(*value);
  if (!seconds || *seconds <= 0) {
    fail(key, fmt::format(R"(cannot be "{}". Write a time above zero, such as 90, "90s", "2 min" or "1h30m")",
                          excerpt(*value)));
  }
  return seconds;
}

std::optional<double> Table::bytes(std::string_view key) const {
  const auto value = scalar(key);
  if (!value) return std::nullopt;
  const auto size = parse_bytes(*value);
  if (!size || *size < 1000 || *size > 1e18) {
    fail(key,
         fmt::format(R"(cannot be "{}". Write a size with its unit, such as "512MB" or "2 GiB")", excerpt(*value)));
  }
  return size;
}

}  // namespace arbor
