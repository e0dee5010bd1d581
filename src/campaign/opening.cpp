#include "campaign/opening.h"

#include <algorithm>
#include <random>

#include "base/error.h"
#include "campaign/drift.h"
#include "campaign/identity.h"
#include "campaign/inputs.h"
#include "campaign/summary.h"
#include "exec/installed.h"
#include "exec/lock.h"
#include "exec/roots.h"
#include "executor/registry.h"
#include "workload/registry.h"

namespace arbor {
namespace {

constexpr size_t k_largest_script = 1'000'000;

// The files that bench's command line names, which are as much the benchmark as the command is.
Strings benchmark_files(const Project& project, const Spec& spec) {
  Strings paths;
  for (const auto word : split(spec.workload.command, " \t\n;&|<>()'\"=")) {
    const fs::path path = fs::path(word).lexically_normal();
    std::error_code unusable;
    if (path.is_relative() && !spec.is_editable(path.string()) &&
        fs::is_regular_file(project.repository().root() / path, unusable)) {
      paths.push_back(path);
    }
  }
  return paths;
}

// What the campaign's numbers depend on.
std::map<std::string, std::string> terms_of(const Project& project, const Spec& spec, const std::string& commit) {
  Strings limits;
  for (const Limit& limit : spec.objective.limits) {
    limits.push_back(fmt::format("{} {}{}{} {}{} {}", limit.metric, limit.upper, limit.strict, limit.equal,
                                 limit.amount, limit.unit, limit.relative));
  }
  std::ranges::sort(limits);
  Strings roots;
  for (const SourceRoot& root : repositories_among(spec.target.roots)) roots.push_back(root.name + "=" + root.path);
  std::ranges::sort(roots);
  Strings packages;
  for (const SourceRoot& package : packages_among(spec.target.roots)) packages.push_back(package.name);
  std::ranges::sort(packages);
  std::map<std::string, std::string> terms{
      {"target.bench", spec.target.bench},
      {"target.build", spec.target.build},
      {"target.setup", spec.target.setup},
      {"target.results", spec.target.results},
      {"target.roots", join(roots, "\n")},
      {"target.packages", join(packages, "\n")},
      {"target.same_output", spec.target.same_output ? fmt::format("{}", *spec.target.same_output) : ""},
      {"target.ignore_output", join(spec.target.ignore_output, "\n")},
      {"objective.metric", spec.objective.metric},
      {"objective.goal", spec.objective.goal == Goal::min ? "min" : "max"},
      {"objective.limits", join(limits, "\n")},
      {"objective.workload", spec.objective.workload ? "=" + join(*spec.objective.workload, ",") : ""},
      {"sandbox.enabled", fmt::format("{}", spec.sandbox.enabled)}};
  terms.merge(workload_type_of(spec).terms(spec));
  for (const Knob& knob : spec.knobs) terms[fmt::format("knobs.{}.default", knob.name)] = knob.initial;
  const Strings files = benchmark_files(project, spec);
  for (const std::string& path : files) {
    const fs::path file = project.repository().root() / path;
    if (const auto blob = project.repository().resolve(fmt::format("{}:{}", commit, path))) {
      terms["the benchmark's " + path] = *blob;
    } else if (is_among(path, project.repository().untracked(false)) && fs::file_size(file) < k_largest_script) {
      // Not a program or result that the user's own build or run has left there.
      if (const std::string text = read_file(file);
          text.find('\0') == std::string::npos && path != spec.target.results) {
        terms["the benchmark's " + path] = digest(text);
      }
    }
  }
  return terms;
}

std::string installed_term(const SourceRoot& package) {
  return "the installed files of " + package.name;
}

void check_terms(const Store& store, const Spec& spec, const std::map<std::string, std::string>& terms) {
  Strings changed;
  Header header = store.header();
  header.terms.try_emplace("target.packages");  // a campaign from before that key has none
  for (const auto& [name, value] : header.terms) {
    if (terms.contains(name) && terms.at(name) != value) changed.push_back(name);
  }
  const std::vector<Node> kept = store.kept_nodes();
  for (const auto& [name, value] : kept.back().candidate.knobs) {
    if (!spec.accepts(name, value)) changed.push_back(fmt::format("knobs.{} (the best version uses {})", name, value));
  }
  if (changed.empty()) return;
  throw Error(
      Fault::usage,
      "this campaign cannot go on, as its measurements were made before a change to {}. Undo that change, or start "
      "again by adding --fresh to `arbor run`, or keep both by putting the new settings in another file for --config",
      join(changed, " and "));
}

// A campaign that is damaged, or whose roots have gone, must still be removable.
std::vector<Repository> repositories_of(const Project& project) {
  std::vector<Repository> repositories{project.repository()};
  try {
    const Spec spec = project.parse_config(read_campaign(project).header().config, {});
    for (const SourceRoot& root : repositories_among(spec.target.roots))
      repositories.push_back(open_root(root, project.repository()));
  } catch (const Error& error) {
    if (error.fault() == Fault::interrupted) throw;
  }
  return repositories;
}

void set_aside(const Project& project, Observer& observer) {
  cancel_jobs(project);
  int number = 1;
  const auto place = [&] { return project.folder() / fmt::format("earlier-{}.db", number); };
  while (fs::exists(place())) ++number;
  for (const char* ending : {"-wal", ""}) {
    if (const std::string path = project.database().string() + ending; fs::exists(path))
      fs::rename(path, place().string() + ending);
  }
  observer.on_note("The earlier campaign is kept in " +
                   place().lexically_relative(project.repository().root()).string());
}

std::string new_id() {
  return fmt::format("{:08x}{:08x}", std::random_device()(), std::random_device()());
}

void remove_checkouts(const Project& project) {
  std::error_code absent;
  for (const auto& entry : fs::directory_iterator(project.folder(), absent)) {
    if (const std::string name = entry.path().filename(); name.starts_with("work") || name == "nodes")
      remove_tree(entry.path());
  }
}

// Makes a campaign that goes on belong to this file, this place and a branch of its own.
void settle_in(const Project& project, const Spec& spec, Header& header, Observer& observer) {
  header.config_path = project.config_name();
  if (is_copy(project)) header.id = new_id();  // its jobs and its lessons are no longer the original's
  if (last_place(project) != project.repository().root()) remove_checkouts(project);  // builds remember their path
  record_place(project);
  const std::string branch = branch_for(header, project, spec);
  if (branch == header.branch) return;
  observer.on_note(fmt::format("Another campaign has the branch {}, so this one moves to {}", header.branch, branch));
  header.branch = branch;
}

}  // namespace

void cancel_jobs(const Project& project) {
  if (is_copy(project)) return;
  try {
    cancel_orphaned_work(read_campaign(project));
  } catch (const Error& error) {
    if (error.fault() == Fault::interrupted) throw;
  }
}

Strings check_sources(const Project& project, const Spec& spec, bool fresh, const Request& request) {
  if (!fresh && fs::exists(project.database())) {
    if (const Store store(project.database()); store.node_count() > 0)
      return drift_of(project, spec, store, request).notices;
  }
  require_committed(project, spec, request);
  return {};
}

Header first_header(const Project& project, const Spec& spec) {
  Header header{.base = project.repository().head(),
                .config_path = project.config_name(),
                .config = project.read_config(),
                .id = new_id()};
  for (const SourceRoot& root : repositories_among(spec.target.roots))
    header.roots[root.name].base = open_root(root, project.repository()).head();
  header.terms = terms_of(project, spec, header.base);
  for (const SourceRoot& package : packages_among(spec.target.roots)) {
    const std::string& tree = header.roots[package.name].base = store_installed(package, project.repository());
    header.terms[installed_term(package)] = join({package.path, tree, InstalledFiles(package).digest}, " ");
  }
  return header;
}

void require_same_packages(const Spec& spec, const Header& header) {
  for (const SourceRoot& package : packages_among(spec.target.roots)) {
    // The sources are the campaign's own copy, so only what is borrowed matters.
    const std::string& then = header.terms.at(installed_term(package));
    if (!then.starts_with(package.path + " ") || !then.ends_with(InstalledFiles(package).digest))
      throw Error(Fault::usage,
                  "{} is not the installation of {} that the campaign measured. Activate that environment, "
                  "or start again with `arbor run --fresh`",
                  package.path, package.name);
  }
}

void check_resumable(const Project& project, const Spec& spec) {
  const Store store = read_campaign(project);
  if (store.node_count() > 0) check_terms(store, spec, first_header(project, spec).terms);
}

Store open_campaign(const Project& project, const Spec& spec, bool fresh, Observer& observer) {
  Header first = first_header(project, spec);
  Descriptor branches = hold_branches(project.repository());
  const Header earlier = header_in(project.folder()).value_or(Header{});

  if (fs::exists(project.database()) && fresh) set_aside(project, observer);
  if (fs::exists(project.database())) {
    Store store(project.database());
    Header header = store.header();
    const bool is_measured = store.node_count() > 0;
    if (is_measured) check_terms(store, spec, first.terms);
    // Killed before the baseline was measured: its build may have taken hours. After a failure, the fix may be
    // anywhere.
    if (is_measured || (header.terms == first.terms && header.base == first.base && header.roots == first.roots &&
                        header.stop_code != "error" && changed_inputs(project, spec, {}).empty())) {
      header.terms.insert(first.terms.begin(), first.terms.end());
      settle_in(project, spec, header, observer);
      store.save(header);
      return store;
    }
  }
  first.branch = branch_for(earlier, project, spec);
  remove_checkouts(project);
  remove_tree(project.folder() / "jobs");
  Store::create(project.database(), first);
  branches = {};
  record_place(project);
  record_inputs(project, spec);
  return Store(project.database());
}

std::string remove_campaign(const Project& project) {
  if (!fs::exists(project.folder())) return "There is no campaign to remove.";
  const auto lock = Lock::take(project.state_folder(), project.name(), "clean");
  const Lock::Holder holder =
      lock ? Lock::Holder{} : Lock::holder(project.state_folder()).value_or(Lock::Holder{project.name()});
  if (holder.campaign == project.name()) {
    throw Error(Fault::usage, "the campaign is in use by {}. Stop that first", holder.description);
  }
  cancel_jobs(project);
  const std::vector<Repository> repositories = repositories_of(project);
  const std::string branch = project.branch();
  const bool is_own = !is_anothers(branch, project);
  fs::remove(project.database());  // first, so that no campaign is ever left with half of its checkouts
  remove_tree(project.folder());
  if (lock && fs::is_empty(project.folder().parent_path())) remove_tree(project.state_folder());
  bool has_results = false;
  for (const Repository& repository : repositories) {
    const auto tip = is_own ? repository.resolve("refs/heads/" + branch) : std::nullopt;
    const bool is_spent = tip && repository.is_ancestor(*tip, "HEAD") && !repository.is_checked_out(branch);
    if (is_spent) repository.delete_branch(branch);
    has_results = has_results || (tip && !is_spent);
  }
  if (!has_results) return "Removed the campaign.";
  return fmt::format("Removed the campaign. Its results stay on the branch {0}; `git branch -D {0}` removes that.",
                     branch);
}

}  // namespace arbor
