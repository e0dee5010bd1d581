#include "setup/import/import_settings.h"

#include <deque>

#include "base/units.h"
#include "setup/yaml.h"

namespace arbor {
namespace {

constexpr size_t k_largest_text = 4'000'000;
constexpr size_t k_longest_key = 200;
constexpr double k_highest_limit = 1e9;

YAML::Node yaml_in(const fs::path& file) {
  const auto root = parse_yaml(replace_all(read_task_text(file), "\r\n", "\n"));
  if (!root)
    throw Error(Fault::usage, "{}:{}: this {}. Correct it, or choose another file with --config", file.string(),
                root.error().line, root.error().problem);
  return *root;
}

std::string key_under(const std::string& table, const std::string& name) {
  return table.empty() ? name : table + "." + name;
}

}  // namespace

std::string read_task_text(const fs::path& file) {
  return decode_text(read_user_file(file, k_largest_text));
}

void TaskSettings::read_yaml(const fs::path& file) {
  const YAML::Node root = yaml_in(file);
  if (!root.IsMap() && !root.IsNull())
    throw Error(Fault::usage, "{} holds no `key: value` lines. Choose the task's configuration with --config",
                file.string());
  // Breadth first, so that a table's own keys come before those that it merges in with `<<`.
  std::deque<std::pair<std::string, YAML::Node>> pending{{"", root}};
  for (; !pending.empty(); pending.pop_front()) {
    const auto& [key, node] = pending.front();
    if (key.size() > k_longest_key)
      throw Error(Fault::usage, "{} has a key of over {} bytes: {}. Remove what the task does not read", file.string(),
                  k_longest_key, excerpt(key, 40));
    Strings items;
    if (node.IsScalar()) items.push_back(node.Scalar());
    for (size_t index = 0; node.IsSequence() && index < node.size(); ++index) {
      if (node[index].IsScalar()) items.push_back(node[index].Scalar());
      if (node[index].IsMap()) pending.emplace_back(key_under(key, std::to_string(index)), node[index]);
    }
    for (auto entry = node.begin(); node.IsMap() && entry != node.end(); ++entry) {
      const std::string name = entry->first.Scalar();
      pending.emplace_back(name == "<<" ? key : key_under(key, name), entry->second);
    }
    if (!node.IsNull()) add(key, std::move(items), file);
  }
}

void TaskSettings::add(const std::string& key, Strings items, const fs::path& file) {
  m_settings.try_emplace(key, Setting{std::move(items), file});
}

void TaskSettings::alias(const std::string& from, const std::string& to) {
  for (const auto& [key, setting] : std::map(m_settings)) {
    if (key.starts_with(from + ".")) add(to + key.substr(from.size()), setting.items, setting.file);
  }
}

std::string TaskSettings::text(const std::string& key) const {
  if (!m_settings.contains(key)) return "";
  const Strings& items = m_settings.at(key).items;
  if (items.size() != 1) throw mistake(key, "is a list or a table. Give it one value");
  return items[0];
}

std::optional<double> TaskSettings::number(const std::string& key) const {
  if (!m_settings.contains(key)) return std::nullopt;
  const auto quantity = parse_quantity(replace_all(text(key), "_", ""));
  if (!quantity || !quantity->unit.empty())
    throw mistake(key, fmt::format("is \"{}\". Give it a number", excerpt(text(key), 40)));
  return quantity->value;
}

std::optional<double> TaskSettings::limit(const std::string& key) const {
  const auto value = number(key);
  return value > 0 ? std::optional(std::min(*value, k_highest_limit)) : std::nullopt;
}

bool TaskSettings::is_off(const std::string& key) const {
  const std::string word = lower(text(key));
  if (is_among(word, {"false", "no", "off", "0"})) return true;
  if (is_among(word, {"", "true", "yes", "on", "1"})) return false;
  throw mistake(key, fmt::format("is \"{}\". Give it true or false", excerpt(word, 40)));
}

Strings TaskSettings::list(const std::string& key) const {
  return m_settings.contains(key) ? m_settings.at(key).items : Strings{};
}

Strings TaskSettings::keys_of(const std::string& table) const {
  Strings keys;
  for (const auto& [key, setting] : m_settings) {
    if (key.starts_with(table + ".")) keys.push_back(key.substr(table.size() + 1));
  }
  return keys;
}

Error TaskSettings::mistake(const std::string& key, const std::string& problem) const {
  return {Fault::usage, "{}: {} {}", m_settings.at(key).file.string(), excerpt(key), problem};
}

}  // namespace arbor
