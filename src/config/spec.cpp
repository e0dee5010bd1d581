#include "config/spec.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/files.h"

namespace arbor {

std::string SpecContext::absolute(std::string typed) const {
  for (const std::string_view mark : {"~", "$HOME", "${HOME}"}) {
    if ((typed + "/").starts_with(std::string(mark) + "/")) typed.replace(0, mark.size(), home);
  }
  const fs::path path = (fs::path(root) / typed).lexically_normal();
  return path.has_filename() ? path : path.parent_path();
}

std::vector<SourceRoot> repositories_among(std::vector<SourceRoot> roots) {
  std::erase_if(roots, [](const SourceRoot& root) { return root.is_package; });
  return roots;
}

std::vector<SourceRoot> packages_among(std::vector<SourceRoot> roots) {
  std::erase_if(roots, [](const SourceRoot& root) { return !root.is_package; });
  return roots;
}

std::string host_path(const std::string& path, const std::string& repository, const std::vector<SourceRoot>& roots) {
  for (const SourceRoot& root : roots) {
    if (is_within(path, root.folder())) return root.path + path.substr(root.folder().size());
  }
  return fs::path(repository) / path;
}

std::string tree_path(const std::string& path, const std::string& repository, const std::vector<SourceRoot>& roots) {
  const fs::path normal = fs::path(path).lexically_normal();
  for (const SourceRoot& root : roots) {
    if (is_within(normal, root.path)) return root.folder() / normal.lexically_relative(root.path);
  }
  return is_within(normal, repository) ? normal.lexically_relative(repository) : "";
}

bool is_judged_by_its_benchmark(const Spec& spec) {
  return contains(spec.target.bench, fmt::format(" -m {} ", k_runner_folder));
}

Objective micro_objective() {
  return {.metric = "seconds", .outer_clock = false, .workload = Strings()};
}

WorkloadSpec kernel_workload_spec(const std::string& bench) {
  return {.type = "kernel",
          .command = bench,
          .trusted_timing = "the harness timed each call from another process, on new inputs",
          .compares_output = false};
}

Spec micro_spec(Spec spec, const KernelSpec& kernel) {
  const Target& program = spec.target;
  spec.target = {.setup = program.setup,
                 .build = kernel.command("build"),
                 .check = kernel.command("check"),
                 .bench = kernel.command("bench"),
                 .edit = program.edit,
                 .markers = program.markers,
                 .roots = program.roots};
  spec.objective = micro_objective();
  spec.workload = kernel_workload_spec(spec.target.bench);
  spec.knobs.clear();
  spec.kernel = kernel;
  return spec;
}

const Knob* Spec::find_knob(std::string_view name) const {
  const auto knob = std::ranges::find(knobs, name, &Knob::name);
  return knob == knobs.end() ? nullptr : &*knob;
}

bool Spec::accepts(std::string_view knob, std::string_view value) const {
  return find_knob(knob) != nullptr && find_knob(knob)->accept(value);
}

KnobValues Spec::all_knobs(const KnobValues& changed) const {
  KnobValues values;
  for (const Knob& knob : knobs) {
    const auto value = changed.find(knob.name);
    values[knob.name] = value == changed.end() ? knob.initial : value->second;
  }
  return values;
}

bool Spec::is_editable(std::string_view path) const {
  bool editable = false;
  for (std::string_view pattern : target.edit) {
    const bool excludes = pattern.starts_with('!');
    if (excludes) pattern.remove_prefix(1);
    // A plain name stands for a file, or for a folder with all that it holds.
    const bool plain = pattern.find_first_of("*?") == std::string_view::npos;
    if (pattern == path || glob_matches(std::string(pattern) + (plain ? "/**" : ""), path)) editable = !excludes;
  }
  return editable && path != file && path != "arbor.toml" &&
         !(contains(path, ".git") && glob_matches("**/.git/**", path)) && !glob_matches(".arbor/**", path);
}

Strings Spec::needed_metrics() const {
  Strings names{objective.metric};
  for (const Limit& limit : objective.limits) {
    if (std::ranges::find(names, limit.metric) == names.end()) names.push_back(limit.metric);
  }
  return names;
}

}  // namespace arbor
