#include "knowledge/skills.h"

#include <re2/re2.h>

#include <algorithm>

#include "base/error.h"
#include "base/resources.h"
#include "knowledge/knowledge_base.h"

namespace arbor {
namespace {

constexpr size_t k_largest_file = 20'000'000;
constexpr size_t k_passage = 1500;

// Removes the front matter from `text`, and returns who it says that the file is for.
Strings take_audiences(std::string_view& text) {
  std::string_view rest = text;
  if (trim(take_line(rest)) != "---") return {};
  Strings audiences;
  while (!rest.empty()) {
    const std::string line = lower(trim(take_line(rest)));
    for (const auto word : split(line.starts_with("for:") ? std::string_view(line).substr(4) : "", " ,[]\"'\t"))
      audiences.emplace_back(word);
    if (line != "---") continue;
    text = rest;
    return audiences;
  }
  return {};
}

// Cut at headings, and at paragraphs where a section is long.
Strings passages_in(std::string_view text) {
  Strings passages{""};
  std::string heading;
  for (std::string_view line : lines_of(text)) {
    const size_t size = passages.back().size();
    if (line.starts_with('#')) heading = excerpt(line) + "\n";
    if ((line.starts_with('#') && size > 200) || (trim(line).empty() && size > k_passage) || size > 2 * k_passage)
      passages.push_back(line.starts_with('#') ? "" : heading);
    for (; line.size() > 2 * k_passage; line.remove_prefix(k_passage)) passages.emplace_back(line.substr(0, k_passage));
    passages.back().append(line).append("\n");
  }
  return passages;
}

}  // namespace

Skills::Skills(const std::vector<fs::path>& folders, const std::function<void(const std::string&)>& warn) {
  std::map<std::string, std::string> files;
  for (const fs::path& folder : folders) {
    std::error_code absent;
    for (const auto& entry :
         fs::recursive_directory_iterator(folder, fs::directory_options::skip_permission_denied, absent)) {
      const std::string kind = lower(entry.path().extension().string());
      if (kind == ".pdf")
        warn(fmt::format("{} is not read. Make text of it, with pdftotext for one", entry.path().string()));
      if (!entry.is_regular_file() || !is_among(kind, {".md", ".markdown", ".txt", ".rst"})) continue;
      files[entry.path().lexically_relative(folder)] = read_user_text(entry.path(), k_largest_file);
    }
  }
  m_passages.run("CREATE VIRTUAL TABLE passages USING fts5 (text, is_manual UNINDEXED, tokenize = porter)");
  m_passages.transaction([&] {
    for (const auto& [name, text] : files) add(name, text);
    for (const auto& [name, text] : resources()) {
      const std::string own = fs::path(name).filename();
      if (name.starts_with("skills/") && !files.contains(own)) add(own, text);
    }
  });
}

void Skills::add(const std::string& name, std::string_view text) {
  const Strings audiences = take_audiences(text);
  if (!audiences.empty()) m_skills.push_back({audiences, printable(trim(text))});
  for (const std::string& passage : passages_in(text))
    m_passages.run("INSERT INTO passages VALUES (?, ?)",
                   {printable(fmt::format("From {}:\n{}", name, trim(passage))), audiences.empty() ? 1 : 0});
}

std::string Skills::for_audience(const Strings& audiences, size_t most_bytes) const {
  std::string text;
  for (const Skill& skill : m_skills) {
    const bool applies = std::ranges::any_of(
        skill.audiences, [&](const std::string& name) { return name == "all" || is_among(name, audiences); });
    if (applies && text.size() + skill.text.size() <= most_bytes) text += skill.text + "\n\n";
  }
  return text;
}

std::string Skills::look_up(const std::string& words, bool manuals_only, size_t most_bytes) const {
  const std::string query = any_word_query(words);
  if (query.empty()) return "";
  std::string text;
  for (const std::string& passage :
       m_passages.run("SELECT text FROM passages WHERE passages MATCH ? AND is_manual >= ? ORDER BY rank LIMIT 4",
                      {query, manuals_only ? 1 : 0})) {
    if (text.size() + passage.size() <= most_bytes) text += passage + "\n\n";
  }
  return text;
}

}  // namespace arbor
