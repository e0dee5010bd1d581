#include "exec/mentions.h"

#include <re2/re2.h>

#include <algorithm>

#include "exec/private_files.h"

namespace arbor {

Mentions::Mentions(const Spec& spec, const fs::path& folder, const Strings& files) {
  const Target& target = spec.target;
  Strings commands{target.setup, target.build, target.check, spec.workload.command, join(spec.sandbox.env, " ")};
  commands.push_back(spec.workload.dataset);
  if (spec.kernel) commands.push_back(spec.kernel->plan);
  for (const auto& [name, value] : spec.all_knobs({})) commands.push_back(value);
  read("commands.sh", join(commands, "\n"));
  for (const std::string& path : files) read_from(folder, path);
}

void Mentions::read_from(const fs::path& folder, const std::string& path) {
  read(path, small_text(folder / path));
}

void Mentions::read(const fs::path& path, std::string_view text) {
  static const RE2 document(R"((?i)(.*/)?(\.\w*ignore|\.gitattributes|readme.*|.*\.(md|rst|adoc|html|css))|\.git.*)");
  static const RE2 script(R"((?i).*(\.(sh|bash|mk|cmake)|makefile|CMakeLists\.txt))");
  static const RE2 comment(R"(^\s*(# |//|\* ))");
  static const RE2 import(R"(\b(import|from|mod|require|import_module)\b)");
  static const RE2 word(R"((["']?)([\pL\pN_.*+@/-]+))");
  if (RE2::FullMatch(path.string(), document)) return;
  const bool is_script = text.starts_with("#!/bin/") || RE2::FullMatch(path.string(), script);
  for (const std::string_view line : lines_of(text)) {
    re2::StringPiece rest(line.data(), line.size());
    if (RE2::PartialMatch(rest, comment)) continue;
    const bool imports = RE2::PartialMatch(rest, import);
    for (std::string quote, found; RE2::FindAndConsume(&rest, word, &quote, &found);) {
      const bool is_place = is_script || !quote.empty() || contains(found, "/");
      if (found.ends_with("/*")) m_swept.insert(fs::path(found).parent_path().filename());
      for (const std::string_view part : split(found, "/")) {
        m_words.emplace(part);
        if (is_place) (contains(part, "*") && contains(part, ".") ? m_patterns : m_places).emplace(part);
      }
      for (const std::string_view part : split(imports ? std::string_view(found) : "", "./")) m_modules.emplace(part);
    }
  }
}

bool Mentions::names(const fs::path& file) const {
  static const RE2 module(R"((\w+)\.(?:.*\.)?(?:py|pyx|so|rs|[cm]?[jt]s|rb|lua|zig))");
  const std::string name = file.filename();
  std::string stem;
  if (!RE2::FullMatch(name, module, &stem)) return (contains(name, ".") ? m_words : m_places).contains(name);
  if (is_among(stem, {"__init__", "mod", "index"})) stem = file.parent_path().filename();
  return m_words.contains(name) || m_modules.contains(stem);
}

bool Mentions::reaches(const fs::path& file, const fs::path& above) const {
  for (fs::path folder = file.parent_path(); !folder.empty() && folder != above; folder = folder.parent_path()) {
    if (m_places.contains(folder.filename().string())) return true;
  }
  return names(file) || std::ranges::any_of(m_patterns, [&](const std::string& pattern) {
           return pattern != "*.*" && pattern != ".*" && glob_matches(pattern, file.filename().string());
         });
}

}  // namespace arbor
