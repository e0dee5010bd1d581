#include "profile/samples.h"

#include "profile/elf_file.h"
#include "profile/ranking.h"

namespace arbor {

Profile rank_samples(std::string_view samples, const std::function<fs::path(const fs::path&)>& locate,
                     double system_share) {
  Ranking ranking;
  Strings libraries;
  std::string current;
  std::optional<SymbolTable> symbols;  // one at a time: the lines come sorted by file
  for (const auto line : split(samples, "\n")) {
    const auto fields = split(line, " ");
    if (fields.size() < 3) continue;
    const std::string file(line.substr(fields[0].size() + fields[1].size() + 2));
    if (file != current) {
      current = file;
      symbols.reset();
      libraries.push_back(excerpt(fs::path(file).filename().string()));
    }
    const double count = std::stod(std::string(fields[0]));
    if (count == 0) continue;
    if (!symbols) symbols.emplace(locate(file));
    ranking.add(symbols->function_at(std::stoull(std::string(fields[1]))), file, count);
  }
  Profile profile = ranking.profile("Arbor's sampler");
  profile.libraries = libraries;
  // The sampler charges kernel time to the function that caused it, so this group overlaps the others.
  if (profile.samples > 0) profile.groups["system"] = system_share;
  profile.diagnosis = diagnose(profile);
  if (profile.samples > 0 && profile.samples < 50)
    profile.diagnosis += " The run is short, so this rests on few samples.";
  return profile;
}

}  // namespace arbor
