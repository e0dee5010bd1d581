#include "exec/private_files.h"

#include <re2/re2.h>
#include <sys/stat.h>
#include <toml++/toml.h>
#include <unistd.h>

#include "base/resources.h"
#include "config/table.h"

namespace arbor {
namespace {

Table table() {
  constexpr const char* k_file = "src/exec/private_files.toml";
  static const toml::table document = parse_toml(resources().at(k_file), k_file);
  return {&document, k_file};
}

}  // namespace

bool has_private_name(const fs::path& path) {
  static const RE2 names("(?i)" + join(table().texts("names"), "|"));
  static const RE2 samples(table().text("samples"));
  const std::string name = path.filename();
  return RE2::FullMatch(name, names) && !RE2::FullMatch(name, samples);
}

bool is_secret_setting(std::string_view name) {
  static const RE2 settings("(?i)" + table().text("settings"));
  return RE2::FullMatch(std::string(name), settings);
}

bool is_secret_variable(const std::pair<const std::string, std::string>& variable) {
  return is_secret_setting(variable.first) || !credentials_in(variable.second).empty();
}

std::string small_text(const fs::path& file, uintmax_t most) {
  std::error_code unreadable;
  if (!fs::is_regular_file(file, unreadable) || fs::file_size(file, unreadable) > most ||
      access(file.c_str(), R_OK) != 0)
    return "";
  const std::string text = read_file(file);
  return text.find('\0') == std::string::npos ? text : "";
}

std::set<std::string> credentials_in(std::string_view text) {
  static const RE2 assignment(R"(([\w.-]+)["']?([ \t]*[:=][ \t]*["']?)([^\s"'\\,;$<{(/][^\s"'\\,;(]{6,}))");
  static const RE2 address(R"(://[^\s/:@]*:([^\s/@"'\\$]{4,})@)");
  static const RE2 code(R"([A-Za-z_.\[\])]+)");  // as in `key = other.name`
  std::set<std::string> found;
  re2::StringPiece rest(text.data(), text.size());
  for (std::string name, sign, value; RE2::FindAndConsume(&rest, assignment, &name, &sign, &value);) {
    const bool is_literal = sign != " = " || !RE2::FullMatch(value, code);
    if (is_literal && lower(name) != "key" && is_secret_setting(name)) found.insert(value);
  }
  rest = {text.data(), text.size()};
  for (std::string password; RE2::FindAndConsume(&rest, address, &password);) found.insert(password);
  return found;
}

bool holds_credentials(const fs::path& file) {
  const std::string text = small_text(file, 100'000);
  return has_private_name(file) || contains(text, "PRIVATE KEY-----") || !credentials_in(text).empty();
}

std::vector<fs::path> in_home(const std::string& list) {
  std::vector<fs::path> paths;
  for (const std::string& name : table().table("home").texts(list))
    paths.push_back(fs::path(environment_value("HOME")) / name);
  return paths;
}

void make_private(const fs::path& path) {
  struct stat facts {};
  // A sticky folder, such as /tmp, is meant for all.
  if (stat(path.c_str(), &facts) == 0 && facts.st_uid == geteuid() && (facts.st_mode & 077) != 0 &&
      (facts.st_mode & S_ISVTX) == 0)
    chmod(path.c_str(), facts.st_mode & 07700);
}

fs::perms denied_by(const fs::path& folder) {
  mode_t denied = 0;
  mode_t needed = S_IROTH | S_IXOTH;
  for (fs::path step = folder; step.has_relative_path(); step = step.parent_path(), needed = S_IXOTH) {
    struct stat facts {};
    stat(step.c_str(), &facts);
    const mode_t of_group = facts.st_gid == getegid() ? facts.st_mode >> 3 : facts.st_mode;
    if ((facts.st_mode & needed) != needed) denied |= S_IRWXO;
    if ((of_group & needed) != needed) denied |= S_IRWXG;
  }
  return static_cast<fs::perms>(denied);
}

}  // namespace arbor
