#include "source/fault_sites.h"

#include <fmt/core.h>

#include <algorithm>

#include "source/tampering.h"

namespace arbor {
namespace {

constexpr int k_numbers_for_a_site = 100;
constexpr int k_first_path = 10;
constexpr int k_most_paths = 8;
constexpr size_t k_most_new_functions = 20;

void add(FaultSite& site, const std::optional<SourceFunction>& function, Harm harm) {
  if (const Plant plant{function, harm, site.number_of(harm)}; can_plant(*site.file, plant))
    site.plants.push_back(plant);
}

void add_function_faults(FaultSite& site, const SourceFile* paths_since) {
  const SourceFile& file = *site.file;
  add(site, site.function, Harm::crash);
  add(site, site.function, Harm::wrong_result);
  site.has_result = !has_no_result(file, *site.function);
  // It may do its work in place, and return something that nobody needs.
  if (site.has_result) add(site, site.function, Harm::skip);
  int count = 0;
  for (const size_t offset :
       paths_since == nullptr ? std::vector<size_t>() : file.paths_added_since(*paths_since, *site.function)) {
    const Plant crash{.function = site.function, .number = site.first_number + k_first_path + count, .offset = offset};
    if (count++ < k_most_paths && can_plant(file, crash)) site.plants.push_back(crash);
  }
}

// A constant or a table takes effect through the file's functions.
void add_file_faults(FaultSite& site, const Spec& spec) {
  const SourceFile& file = *site.file;
  site.plants = on_any_use(file, {.number = site.number_of(Harm::crash)});
  for (const SourceFunction& function : file.functions) {
    if (!has_no_result(file, function)) add(site, function, Harm::wrong_result);
  }
  site.has_result = site.has(Harm::wrong_result);
  if (!site.has_result || names_file(spec.workload.command, file.path)) add(site, std::nullopt, Harm::skip);
}

}  // namespace

// It has no line number, which a patch above it would change.
std::string FaultSite::name() const {
  if (!function) return excerpt(file->path);
  const auto earlier = std::ranges::count_if(file->functions, [&](const SourceFunction& other) {
    return other.name == function->name && other.start < function->start;
  });
  return excerpt(fmt::format("{} ({})", function->name, file->path)) +
         (earlier == 0 ? "" : fmt::format(", number {} of that name", earlier + 1));
}

bool FaultSite::has(Harm harm) const {
  return std::ranges::count(plants, number_of(harm), &Plant::number) > 0;
}

FaultSite fault_site_of(const SourceFile& file, const SourceFunction& function, size_t earlier) {
  FaultSite site{
      .file = &file, .function = function, .first_number = k_numbers_for_a_site * static_cast<int>(earlier + 1)};
  add_function_faults(site, nullptr);
  return site;
}

std::vector<FaultSite> fault_sites(const std::vector<SourceChange>& changes, const Spec& spec, bool with_paths,
                                   Strings& unplantable) {
  std::vector<FaultSite> sites;
  const auto next_number = [&] { return k_numbers_for_a_site * static_cast<int>(sites.size() + 1); };
  const auto add_site = [&](const SourceChange& change, const std::optional<SourceFunction>& function) {
    FaultSite site{.file = &change.after, .function = function, .first_number = next_number()};
    if (change.after.language != nullptr && function) add_function_faults(site, with_paths ? &change.before : nullptr);
    if (change.after.language != nullptr && !function) add_file_faults(site, spec);
    if (site.has(Harm::crash)) {
      sites.push_back(std::move(site));
    } else {
      unplantable.push_back(site.name());
    }
  };
  for (const SourceChange& change : changes) {
    if (change.is_new || change.after.text.empty() || !change.after.differs_in_code_from(change.before)) continue;
    const size_t earlier = sites.size();
    for (const SourceFunction& function : change.after.functions_changed_since(change.before)) {
      const auto& known = change.original.functions;
      if (std::ranges::count(known, function.name, &SourceFunction::name) > 0 ||
          finds_in_source(fmt::format(R"((?m)^\Q{}\E\s*=|import .*\b\Q{}\E\b)", function.name, function.name),
                          change.original.bare))
        add_site(change, function);
    }
    if (sites.size() == earlier) add_site(change, std::nullopt);
  }
  const bool has_only_new_files = sites.empty() && unplantable.empty();
  size_t new_functions = 0;
  for (const SourceChange& change : changes) {
    if (has_only_new_files) add_site(change, std::nullopt);
    for (const SourceFunction& function : change.after.functions_changed_since(change.before)) {
      const auto is_it = [&](const FaultSite& site) {
        return site.file == &change.after && site.function && site.function->start == function.start;
      };
      FaultSite site{.file = &change.after, .function = function, .is_new = true, .first_number = next_number()};
      add(site, function, Harm::crash);
      if (site.has(Harm::crash) && std::ranges::none_of(sites, is_it) && !is_test_file(change.after.path) &&
          new_functions++ < k_most_new_functions)
        sites.push_back(std::move(site));
    }
  }
  return sites;
}

}  // namespace arbor
