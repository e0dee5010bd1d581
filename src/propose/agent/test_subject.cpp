#include "propose/agent/test_subject.h"

#include <algorithm>

#include "propose/agent/brief_parts.h"
#include "propose/agent/briefs.h"
#include "source/fault_sites.h"

namespace arbor {
namespace {

constexpr size_t k_most_tested_functions = 12;

// A change to a table, a constant or a macro has a whole file as its site.
std::string code_of(const FaultSite& site, const std::string& name) {
  constexpr size_t k_longest_file = 20'000;
  const std::string& text = site.file->text;
  if (!site.function) return as_data(name, clipped(text, k_longest_file));
  return as_data(fmt::format("{}, at line {}", name, line_at(site.file->text, site.function->start)),
                 text.substr(site.function->start, site.function->end - site.function->start));
}

// The sites point into `files`.
std::vector<FaultSite> sites_named_by(const Mandate& mandate, const BriefContext& context,
                                      std::map<std::string, SourceFile>& files) {
  std::vector<FaultSite> sites;
  for (const auto& [path, first_line, last_line] : definitions_for(context, mandate)) {
    if (!context.spec.is_editable(path)) continue;
    const std::string text = context.repository.blob(fmt::format("{}:{}", context.tree.best().candidate.tree, path));
    const SourceFile& file = files.try_emplace(path, path, text).first->second;
    for (const SourceFunction& function : file.functions) {
      if (!function.is_test && line_at(file.text, function.name_start) == first_line)
        sites.push_back(fault_site_of(file, function, sites.size()));
    }
  }
  return sites;
}

}  // namespace

TestSubject test_subject(const BriefContext& context, const Candidate& base, const Candidate& draft,
                         const Mandate& mandate, const std::vector<Task>& tests) {
  TestSubject subject{base, draft};
  // Backwards, the patch changes the very functions of the base that it replaces.
  const auto changes = source_changes(context.repository, base, draft, base);
  Strings unplantable;
  std::map<std::string, SourceFile> files;
  const bool is_unwritten = changes.empty() && base.tree == context.tree.best().candidate.tree;
  std::map<const SourceFile*, std::vector<Plant>> plants;
  for (const FaultSite& site : is_unwritten ? sites_named_by(mandate, context, files)
                                            : fault_sites(changes, context.spec, false, unplantable)) {
    if (!site.has(Harm::crash) || subject.functions.size() == k_most_tested_functions) continue;
    const std::string name = site.name();
    if (std::ranges::any_of(tests, [&](const Task& test) { return contains(test.mandate.target, "\n" + name + "\n"); }))
      continue;
    auto& [faults, code] = subject.functions[name];
    for (const Harm harm : {Harm::wrong_result, Harm::skip, Harm::crash}) {
      if (site.has(harm) && (harm != Harm::crash || faults.empty())) faults.push_back(site.number_of(harm));
    }
    code = code_of(site, name);
    std::ranges::copy(site.plants, std::back_inserter(plants[site.file]));
  }
  FileContents planted_files;
  for (const auto& [file, own] : plants) planted_files[file->path] = planted(*file, own);
  subject.broken = with_planted(context.repository, base, planted_files);
  return subject;
}

}  // namespace arbor
