#include "profile/samples.h"

#include <map>

#include "profile/elf_file.h"
#include "profile/inlined.h"
#include "profile/ranking.h"

namespace arbor {

Profile rank_samples(std::string_view samples, const std::function<fs::path(const fs::path&)>& locate,
                     double system_share) {
  std::map<std::string, std::map<uint64_t, double>> files;
  for (const auto line : split(samples, "\n")) {
    const auto fields = split(line, " ");
    if (fields.size() < 3) continue;
    auto& counts = files[std::string(line.substr(fields[0].size() + fields[1].size() + 2))];
    if (fields[0] != "0")
      counts[std::strtoull(std::string(fields[1]).c_str(), nullptr, 10)] +=
          std::strtod(std::string(fields[0]).c_str(), nullptr);
  }
  Ranking ranking;
  Ranking by_source;
  bool has_inlined = false;
  Strings libraries;
  for (const auto& [file, counts] : files) {
    libraries.push_back(excerpt(fs::path(file).filename().string()));
    if (counts.empty()) continue;
    const SymbolTable symbols(locate(file));
    const InlinedCode inlined(locate(file));
    for (const auto& [offset, count] : counts) {
      const std::string symbol = symbols.function_at(offset);
      const std::string source = inlined.function_at(symbols.address_of(offset));
      has_inlined = has_inlined || !source.empty();
      ranking.add(symbol, file, count);
      by_source.add(source.empty() ? symbol : source, file, count);
    }
  }
  Profile profile = ranking.profile("Arbor's sampler");
  if (has_inlined) profile.by_source = by_source.profile("").bottlenecks;
  profile.libraries = libraries;
  // The sampler charges kernel time to the function that caused it, so this group overlaps the others.
  if (profile.samples > 0) profile.groups["system"] = system_share;
  profile.diagnosis = diagnose(profile);
  if (profile.samples > 0 && profile.samples < 50)
    profile.diagnosis += " The run is short, so this rests on few samples.";
  return profile;
}

}  // namespace arbor
