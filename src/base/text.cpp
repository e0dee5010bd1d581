#include "base/text.h"

#include <fmt/core.h>
#include <fnmatch.h>
#include <utf8.h>

#include <algorithm>
#include <numeric>

namespace arbor {
namespace {

size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (size_t i = 1; i <= a.size(); ++i) {
    size_t diagonal = row[0]++;
    for (size_t j = 1; j <= b.size(); ++j) {
      const size_t replaced = diagonal + (a[i - 1] == b[j - 1] ? 0 : 1);
      diagonal = row[j];
      row[j] = std::min({row[j] + 1, row[j - 1] + 1, replaced});
    }
  }
  return row.back();
}

}  // namespace

std::string_view trim(std::string_view text) {
  constexpr std::string_view k_blanks = " \t\r\n";
  const size_t first = text.find_first_not_of(k_blanks);
  if (first == std::string_view::npos) return {};
  return text.substr(first, text.find_last_not_of(k_blanks) - first + 1);
}

std::string lower(std::string_view text) {
  std::string result(text);
  for (char& c : result) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  return result;
}

std::string upper(std::string_view text) {
  std::string result(text);
  for (char& c : result) c = static_cast<char>(std::toupper(static_cast<unsigned char>(c)));
  return result;
}

bool contains(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}

std::string replace_all(std::string text, std::string_view from, std::string_view to) {
  if (!contains(text, from)) return text;
  std::string result;
  size_t start = 0;
  for (size_t at = 0; (at = text.find(from, start)) != std::string::npos; start = at + from.size()) {
    result.append(text, start, at - start).append(to);
  }
  return result.append(text, start);
}

std::string join(const Strings& parts, std::string_view separator) {
  std::string result;
  for (size_t i = 0; i < parts.size(); ++i) result.append(i == 0 ? "" : separator).append(parts[i]);
  return result;
}

std::vector<std::string_view> split(std::string_view text, std::string_view separators) {
  std::vector<std::string_view> parts;
  while (!text.empty()) {
    const size_t end =
        std::min(separators.size() == 1 ? text.find(separators[0]) : text.find_first_of(separators), text.size());
    if (end > 0) parts.push_back(text.substr(0, end));
    text.remove_prefix(std::min(end + 1, text.size()));
  }
  return parts;
}

std::string_view take_line(std::string_view& text) {
  const size_t end = std::min(text.find('\n'), text.size());
  std::string_view line = text.substr(0, end);
  text.remove_prefix(std::min(end + 1, text.size()));
  if (line.ends_with('\r')) line.remove_suffix(1);
  return line;
}

size_t line_at(std::string_view text, size_t offset) {
  return 1 + static_cast<size_t>(std::ranges::count(text.substr(0, offset), '\n'));
}

std::string_view without_bom(std::string_view text) {
  return text.substr(text.starts_with("\xEF\xBB\xBF") ? 3 : 0);
}

std::string decode_text(std::string_view bytes) {
  return utf8::replace_invalid(without_bom(bytes));
}

std::string strip_colours(std::string_view text) {
  std::string plain;
  plain.reserve(text.size());
  for (size_t i = 0; i < text.size(); ++i) {
    if (text[i] != '\x1b' || i + 1 == text.size()) {
      plain += text[i];
    } else if (text[++i] == '[') {
      for (++i; i < text.size() && text[i] >= ' ' && text[i] < '@';) ++i;
    } else if (text[i] == '(') {  // `tput sgr0` also selects a character set
      ++i;
    }
  }
  return plain;
}

std::string printable(std::string_view text) {
  const std::string plain = utf8::replace_invalid(strip_colours(text), '?');
  std::string result;
  for (auto at = plain.begin(); at != plain.end();) {
    const char32_t code = utf8::unchecked::next(at);
    const bool is_control = (code < ' ' && code != '\n' && code != '\t') || (code >= 0x7F && code < 0xA0);
    if (code != '\r') utf8::unchecked::append(is_control ? '?' : code, std::back_inserter(result));
  }
  return result;
}

std::string excerpt(std::string_view text, size_t width) {
  text = trim(text);
  std::string line = replace_all(printable(text.substr(0, width)), "\n", " ");
  return text.size() > width ? line + "..." : line;
}

std::string last_lines(std::string_view text, size_t lines) {
  constexpr size_t k_most_bytes = 4000;
  text = trim(text.substr(text.size() - std::min(text.size(), k_most_bytes)));
  size_t start = text.size();
  while (start > 0 && (text[start - 1] != '\n' || --lines > 0)) --start;
  return printable(text.substr(start));
}

std::string clipped(std::string_view text, size_t most) {
  if (text.size() <= most) return printable(text);
  return printable(fmt::format("{}\n[... {} bytes left out ...]\n{}", text.substr(0, most * 2 / 3), text.size() - most,
                               text.substr(text.size() - most / 3)));
}

std::vector<std::string_view> lines_of(std::string_view text) {
  std::vector<std::string_view> lines;
  while (!text.empty()) lines.push_back(take_line(text));
  return lines;
}

bool is_among(std::string_view item, const Strings& list) {
  return std::ranges::find(list, item) != list.end();
}

std::string nearest(std::string_view word, const Strings& choices) {
  const std::string wanted = lower(word.substr(0, 200));
  const auto distance = [&](const std::string& choice) {
    const std::string other = lower(choice);
    const bool extends = wanted.size() > 2 && other.size() > 2 && (contains(other, wanted) || contains(wanted, other));
    return std::min<size_t>(2 * edit_distance(wanted, other), extends ? 3 : SIZE_MAX);
  };
  const auto best = std::ranges::min_element(choices, {}, distance);
  return best == choices.end() ? "" : *best;
}

std::string shell_quote(std::string_view text) {
  const bool plain = !text.empty() && std::ranges::all_of(text, [](char c) {
    return std::isalnum(static_cast<unsigned char>(c)) != 0 || contains("_-+=/.,:@%", {&c, 1});
  });
  return plain ? std::string(text) : "'" + replace_all(std::string(text), "'", "'\\''") + "'";
}

bool glob_matches(std::string_view pattern, std::string_view path) {
  // Most files of a large repository fail at once.
  if (!path.starts_with('/') && !path.starts_with(pattern.substr(0, pattern.find_first_of("*?[\\/")))) return false;
  const auto folders = split(path, "/");
  std::vector<bool> reached(folders.size() + 1);  // reached[i]: the pattern so far can match the first i parts
  reached[0] = true;
  for (const auto part : split(pattern, "/")) {
    if (part.starts_with("**")) {
      for (size_t i = 1; i < reached.size(); ++i) reached[i] = reached[i] || reached[i - 1];
      if (part == "**") continue;
    }
    for (size_t i = folders.size(); i > 0; --i) {
      reached[i] = reached[i - 1] && fnmatch(std::string(part).c_str(), std::string(folders[i - 1]).c_str(), 0) == 0;
    }
    reached[0] = false;
  }
  return reached.back();
}

std::string digest(std::string_view bytes) {
  uint64_t hash = 0xcbf29ce484222325;  // FNV-1a
  for (const char c : bytes) hash = (hash ^ static_cast<unsigned char>(c)) * 0x100000001b3;
  return fmt::format("{:016x}", hash);
}

std::string count_of(int64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

}  // namespace arbor
