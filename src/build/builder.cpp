#include "build/builder.h"

#include <fmt/core.h>
#include <re2/re2.h>
#include <unistd.h>

#include <algorithm>

#include "build/build_jobs.h"
#include "build/build_knobs.h"
#include "config/packages.h"
#include "profile/elf_file.h"

namespace arbor {
namespace {

std::string digest_of(const Environment& variables) {
  std::string text;
  for (const auto& [name, value] : variables) text += fmt::format("{}={}\n", name, value);
  return digest(text);
}

std::string programs_digest(const Layers& sources, const std::set<std::string>& products) {
  std::set<std::string> digests;  // not by path, as Cargo names its products after their flags
  for (const std::string& path : products) {
    const fs::path file = contains(path, "CMakeFiles/") ? "" : sources.find(path);
    if (access(file.c_str(), X_OK) == 0) digests.insert(code_digest(file));
  }
  digests.erase("");
  return digests.empty() ? "" : digest(join({digests.begin(), digests.end()}, ""));
}

// Make does not notice that its own rules have changed, nor a header unless it is told of it.
bool may_go_unnoticed(const std::vector<FileChange>& changes, const Compilation& compilation) {
  static const RE2 makefile(R"((?i)makefile$|\.mk$)");
  return std::ranges::any_of(changes, [&](const FileChange& change) {
    const bool is_header = is_c_family(change.path) && !compilation.sources.contains(change.path);
    return (is_header && !compilation.tracks_headers) || RE2::PartialMatch(change.path, makefile);
  });
}

}  // namespace

Strings bring_to(const std::string& tree, const std::string& earlier, const Repository& repository,
                 const Layers& sources) {
  Strings edited;
  for (const FileChange& change : repository.changes(earlier, tree)) {
    change.mode == "000000" ? sources.remove(change.path) : edited.push_back(change.path);
    // Python trusts a compiled file whose source has the same size and the same second.
    if (change.path.ends_with(".py")) sources.remove(fs::path(change.path).parent_path() / "__pycache__");
  }
  for (const std::string& path : edited) std::ignore = sources.make_way(path);
  repository.check_out(tree, edited, sources.top());
  return edited;
}

Builder::Builder(Commands& commands, std::map<std::string, bool>& knob_rebuilds)
    : m_commands(commands), m_knob_rebuilds(knob_rebuilds), m_cache(commands.checkouts()) {}

std::optional<Failure> Builder::set_up(const Checkout& checkout, const BaseRevision& revision, Strings& warnings) {
  warnings = m_commands.checkouts().fill(checkout, revision, m_commands.spec());
  const Candidate sources{.tree = revision.tree};
  const Call call{"setup", m_commands.spec().target.setup, sources, checkout, Access::setup};
  if (call.command.empty()) return std::nullopt;
  auto failure = m_commands.failure(run(m_commands.job(call)), call, Reason::build_failed);
  if (failure) return failure;
  m_commands.checkouts().keep_written();
  m_commands.checkouts().keep_home(checkout);
  return std::nullopt;
}

Attempt<Version> Builder::build_original(const BaseRevision& revision, Strings& warnings) {
  const Candidate original{.tree = revision.tree};
  const Checkout seed = m_commands.checkouts().named(BuildCache::k_seed);
  if (!m_cache.in(BuildCache::k_seed)) {
    if (const auto failure = set_up(seed, revision, warnings)) return tl::unexpected(*failure);
    m_cache.add({.checkout = BuildCache::k_seed, .tree = original.tree});
  }
  m_roots = revision.roots;
  m_frozen.pristine = seed.sources();
  for (const FileChange& file : m_commands.repository().files(original.tree))
    m_frozen.tracked.insert(m_frozen.tracked.end(), file.path);
  m_uncompiled = uncompiled_folder(m_commands.spec(), m_frozen.tracked, seed.sources().top());

  m_original = m_cache.in(BuildCache::k_original);
  // A resume may have other Python compiled, and both sides must be alike.
  if (m_original && m_original->settings != inputs_of(original).settings) {
    m_original = nullptr;
    m_cache.forget(BuildCache::k_original);
  }
  if (!m_original) {
    const double start = m_commands.budget().now();
    Work work{original, inputs_of(original), m_commands.checkouts().named(BuildCache::k_original)};
    work.build.checkout = BuildCache::k_original;
    start_from(work, *m_cache.in(BuildCache::k_seed));
    if (const auto built = run_build(work, false); !built) return tl::unexpected(built.error());
    compile_python(work);
    work.build.seconds = m_commands.budget().now() - start;
    m_original = m_cache.add(work.build);
  }
  m_frozen.usual_products = m_original->products;
  return Version{original, m_original};
}

// It may need other packages than the original, or build in another way, so it shares nothing with that.
Attempt<Version> Builder::build_revision(const Candidate& candidate) {
  constexpr const char* k_name = Checkouts::k_revision;
  const double start = m_commands.budget().now();
  Work work{candidate, {.checkout = k_name, .tree = candidate.tree}, m_commands.checkouts().named(k_name)};
  Strings warnings;
  if (const auto failure = set_up(work.checkout, {candidate.revision, candidate.tree, m_roots}, warnings))
    return tl::unexpected(*failure);
  for (const FileChange& file : m_commands.repository().files(candidate.tree)) work.edited.push_back(file.path);
  if (const auto built = run_build(work, false); !built) return tl::unexpected(built.error());
  compile_python(work);
  work.build.seconds = m_commands.budget().now() - start;
  return Version{candidate, std::make_shared<Build>(work.build)};
}

Attempt<Version> Builder::build(const Candidate& candidate, const Version& from) {
  if (!candidate.revision.empty()) return build_revision(candidate);
  Build inputs = inputs_of(candidate);
  // The original's is the only build that is known to have been made from clean without being asked to.
  // For a slow build, that it reads no knob may be a mere guess.
  const bool has_unsure_knobs = !candidate.knobs.empty() && m_original->seconds > k_cheap_trial;
  if (candidate.from_clean && (has_unsure_knobs || m_cache.find(inputs) != m_original))
    inputs.settings += " from clean " + digest_of(candidate.knobs);
  if (const auto known = m_cache.find(inputs)) return Version{candidate, known};
  const auto changes = m_commands.repository().changes(from.candidate.tree, candidate.tree);
  // Planted faults are Arbor's own, and may lie outside a file's marks.
  const auto refusal =
      candidate.fault.empty() ? check_patch(changes, m_commands.spec(), m_commands.repository()) : std::nullopt;
  if (refusal) return tl::unexpected(*refusal);

  const double start = m_commands.budget().now();
  const Build& earlier = *from.build;
  inputs.checkout = m_cache.vacate();
  Work work{candidate, inputs, m_commands.checkouts().named(inputs.checkout)};
  const std::string post_link = post_link_script(candidate.settings, m_commands.spec().workload.command);
  // No build tool knows what a variable reaches, so a knob that the build reads starts from nothing but ccache.
  const Staleness staleness = inputs.knobs != earlier.knobs || candidate.from_clean ? Staleness::everything
                              : inputs.settings != earlier.settings || may_go_unnoticed(changes, earlier.compilation)
                                  ? Staleness::objects
                              : inputs.padding != earlier.padding || !post_link.empty() ? Staleness::links
                                                                                        : Staleness::sources;
  start_from(work, earlier);
  const bool retrains = needs_training(candidate.settings) &&
                        (staleness != Staleness::links || inputs.tree != earlier.tree) && candidate.fault.empty();
  work.has_new_c_flags = retrains || inputs.c_flags != earlier.c_flags;
  auto failure = retrains ? train(work, std::max(staleness, Staleness::objects)) : std::nullopt;
  if (!failure) failure = make(work, retrains ? Staleness::objects : staleness, false);
  if (!failure && !post_link.empty() && candidate.fault.empty()) failure = rewrite_programs(work, post_link);
  if (failure) return tl::unexpected(*failure);
  compile_python(work);
  work.build.seconds = m_commands.budget().now() - start;
  return Version{candidate, m_cache.add(work.build)};
}

Build Builder::inputs_of(const Candidate& candidate) {
  KnobValues knobs = candidate.knobs;
  std::erase_if(knobs, [&](const auto& value) {
    const Knob* knob = m_commands.spec().find_knob(value.first);
    return knob == nullptr || !is_read_by_build(*knob);
  });
  Settings settings = candidate.settings;
  std::erase_if(settings, [](const auto& setting) { return !setting.second.rebuild; });
  Environment variables = settings_environment(settings, "", false);
  Build inputs{.tree = candidate.tree,
               .knobs = digest_of(knobs),
               .settings = digest_of(variables) + post_link_script(settings, "") +
                           (m_uncompiled ? " uncompiled " + m_uncompiled->string() : ""),
               .padding = candidate.padding};
  inputs.c_flags = variables["ARBOR_FLAGS_GCC"] + variables["ARBOR_FLAGS_CLANG"];
  return inputs;
}

bool Builder::is_read_by_build(const Knob& knob) {
  const Target& target = m_commands.spec().target;
  if (target.build.empty() || knob.rebuild) return !target.build.empty() && *knob.rebuild;
  if (const auto known = m_knob_rebuilds.find(knob.name); known != m_knob_rebuilds.end()) return known->second;
  const auto guess = guess_whether_build_reads(knob.name, m_commands.spec(), m_commands.repository(), *m_original);
  return m_knob_rebuilds[knob.name] = guess ? *guess : changes_products(knob);
}

bool Builder::changes_products(const Knob& knob) {
  const Candidate candidate{.tree = m_original->tree, .knobs = {{knob.name, far_value(knob)}}};
  Work work{candidate, {.tree = candidate.tree}, m_commands.checkouts().named(m_cache.vacate())};
  start_from(work, *m_original);
  return make(work, Staleness::everything, false) ||
         products_differ(*m_original, m_commands.checkouts().named(BuildCache::k_original), work.build, work.checkout);
}

void Builder::start_from(Work& work, const Build& earlier) const {
  const Layers sources = work.checkout.sources();
  m_commands.checkouts().copy(m_commands.checkouts().named(earlier.checkout), work.checkout);
  work.build.compilation = earlier.compilation;
  work.build.products = earlier.products;
  work.build.code = earlier.code;
  work.edited = bring_to(work.candidate.tree, earlier.tree, m_commands.repository(), sources);
}

void Builder::spoil(Work& work, Staleness staleness) const {
  if (staleness == Staleness::sources) return;
  const Layers sources = work.checkout.sources();
  const Compilation earlier = work.build.compilation;
  if (staleness == Staleness::everything) {
    const Checkout recorded = m_commands.checkouts().named("recorded");  // what training has recorded is not stale
    mirror(work.checkout.training(), recorded.training());
    start_from(work, *m_cache.in(BuildCache::k_seed));
    mirror(recorded.training(), work.checkout.training());
  }
  for (const std::string& path : earlier.programs) sources.remove(path);
  if (staleness == Staleness::links) return;
  for (const std::string& path : earlier.objects) sources.remove(path);
  for (const std::string& path : earlier.sources) sources.touch(path);
}

// Builds, and builds more thoroughly if the build tool turns out not to have noticed what changed.
std::optional<Failure> Builder::make(Work& work, Staleness staleness, bool training) {
  const std::set<std::string> known_sources = work.build.compilation.sources;
  const bool compiles = m_original->compilation.calls > 0;
  spoil(work, staleness);
  const auto compiled = run_build(work, training);
  if (staleness == Staleness::everything || !compiles) return compiled ? std::nullopt : std::optional(compiled.error());
  if (!compiled) {
    // A build that goes by stamp files may trip over the files that were removed, and one that has tested the compiler
    // may remember what other flags gave.
    const bool tripped = staleness == Staleness::objects && compiled.error().reason == Reason::build_failed &&
                         (work.has_new_c_flags || contains(compiled.error().log, "No such file"));
    return tripped ? make(work, Staleness::everything, training) : compiled.error();
  }
  if (staleness == Staleness::sources && compiled->calls == 0 && std::ranges::any_of(work.edited, is_c_family)) {
    return make(work, Staleness::objects, training);  // such as a source that another includes
  }
  const bool missed_some =
      work.has_new_c_flags && std::ranges::any_of(known_sources, [&](const std::string& path) {
        return is_c_family(path) && !compiled->sources.contains(path) && work.checkout.sources().at(path);
      });
  if (staleness == Staleness::objects && (compiled->calls == 0 || missed_some))
    return make(work, Staleness::everything, training);
  return std::nullopt;
}

Attempt<Compilation> Builder::run_build(Work& work, bool training) {
  std::string script;
  for (const SourceRoot& package : packages_among(m_commands.spec().target.roots)) {
    if (work.checkout.sources().at(fs::path(package.folder()) / SourceRoot::k_native))
      script += native_build_script(package.folder()) + "\n";
  }
  const Call call{"build",
                  script + m_commands.spec().target.build,
                  work.candidate,
                  work.checkout,
                  Access::build,
                  Side::candidate,
                  0,
                  training};
  if (call.command.empty()) return Compilation{};
  Checkouts& checkouts = m_commands.checkouts();
  const Layers sources = work.checkout.sources();
  const Job job = build_job(m_commands, call, m_original && work.candidate.tree != m_original->tree);
  const Listing before = sources.changes();
  const Finished finished = run(job);
  checkouts.keep_written();
  if (const auto failure = m_commands.failure(finished, call, Reason::build_failed)) return tl::unexpected(*failure);

  std::set<std::string> written = written_between(before, sources.changes());
  const bool is_patch = m_original && work.candidate.revision.empty();
  const auto tampering = is_patch ? m_frozen.check_build(written, sources, m_commands.spec()) : std::nullopt;
  if (tampering) return tl::unexpected(*tampering);
  work.build.products.merge(written);
  work.build.code = programs_digest(sources, work.build.products);
  const Compilation compiled = read_compiler_log(finished.artifact, checkouts.root(), m_commands.spec().target.roots);
  work.build.compilation.add(compiled);
  return compiled;
}

std::optional<Failure> Builder::train(Work& work, Staleness staleness) {
  remove_tree(work.checkout.training());
  if (auto failure = make(work, staleness, true)) return failure;
  remove_tree(work.checkout.training());  // the build may have run programs of its own
  if (!m_commands.budget().affords(1, 0, true))
    return Failure{Reason::out_of_budget, "there was no run left for training"};
  m_commands.budget().count_run();
  const Call bench{
      "bench", m_commands.spec().workload.command, work.candidate, work.checkout, Access::training, Side::candidate, 0,
      true};
  if (auto failure = m_commands.failure(run(m_commands.job(bench)), bench, Reason::bench_failed)) return failure;
  if (fs::is_empty(work.checkout.training())) {
    return Failure{Reason::no_effect,
                   "the training run recorded nothing; the program must end by returning from main or calling exit"};
  }
  for (const auto& [group, setting] : work.candidate.settings) {
    if (setting.merge.empty()) continue;
    const std::string folder = shell_quote(m_commands.checkouts().inside(work.checkout.training()).string());
    const Call merge{"build", replace_all(setting.merge, "{profile}", folder), work.candidate, work.checkout,
                     Access::training};
    if (auto failure = m_commands.failure(run(m_commands.job(merge)), merge, Reason::build_failed)) return failure;
  }
  return std::nullopt;
}

std::optional<Failure> Builder::rewrite_programs(Work& work, const std::string& script) {
  if (!m_commands.budget().affords(1, 0, true))
    return Failure{Reason::out_of_budget, "there was no run left for training"};
  m_commands.budget().count_run();
  const Call call{"build", script, work.candidate, work.checkout, Access::build};
  const Layers sources = work.checkout.sources();
  const Listing before = sources.changes();
  std::optional<Failure> failure = m_commands.failure(run(m_commands.job(call)), call, Reason::build_failed);
  m_commands.checkouts().keep_written();
  // The benchmark has run, and nothing that it wrote may reach a measured run.
  for (const std::string& path : written_between(before, sources.changes())) {
    if (work.build.products.contains(path) && access(sources.find(path).c_str(), X_OK) == 0) continue;
    if (!before.contains(path) && !m_frozen.pristine.at(path)) {
      sources.remove(path);
    } else if (!failure) {
      failure = {Reason::frozen_file, fmt::format("the post-link step changed {}, which is no program", excerpt(path))};
    }
  }
  work.build.code = programs_digest(sources, work.build.products);
  return failure;
}

// Of a very large project, a benchmark loads little. Python compiles that as it runs, and so tells which folders to do.
std::set<fs::path> Builder::folders_that_bench_loads(const Work& work) {
  constexpr double k_seconds_to_load = 10;
  const Checkout trial = m_commands.checkouts().named("tool");
  m_commands.checkouts().copy(work.checkout, trial);
  Job job = m_commands.job({"bench", m_commands.spec().workload.command, work.candidate, trial, Access::build});
  job.seconds = k_seconds_to_load;
  m_commands.budget().count_run();
  run(job);
  m_commands.checkouts().keep_written();
  std::set<fs::path> folders;
  for (const auto& [path, state] : trial.sources().changes()) {
    if (path.ends_with(".pyc")) folders.insert(fs::path(path).parent_path().parent_path());
  }
  return folders;
}

void Builder::compile_python(const Work& work) {
  constexpr std::ptrdiff_t k_most_compiled = 5000;
  const Layers sources = work.checkout.sources();
  const bool is_patch = m_original && work.candidate.revision.empty();
  if (m_uncompiled) sources.remove(*m_uncompiled / "__pycache__");
  if (m_uncompiled && is_patch) return;  // the other folders are as the original has them
  const auto is_python = [&](const std::string& path) {
    return path.ends_with(".py") && (!m_uncompiled || fs::path(path).parent_path() != m_uncompiled);
  };
  std::set<std::string_view> files;
  std::ranges::copy_if(m_frozen.tracked, std::inserter(files, files.end()), is_python);
  std::ranges::copy_if(work.edited, std::inserter(files, files.end()), is_python);
  if (files.size() < 2) return;
  std::set<std::string_view> all_folders;
  for (const std::string_view path : files) all_folders.insert(path.substr(0, path.rfind('/') + 1));
  const bool is_large =
      std::ssize(files) > k_most_compiled && !m_commands.spec().workload.stays_up && work.candidate.revision.empty();
  const std::set<fs::path> loaded = is_large && !is_patch ? folders_that_bench_loads(work) : std::set<fs::path>();
  const Layers original = m_commands.checkouts().named(BuildCache::k_original).sources();
  Strings folders;
  for (const fs::path folder : all_folders) {
    // Both sides have the same folders compiled.
    if (!is_large || (is_patch ? bool{original.at(folder / "__pycache__")} : loaded.contains(folder.parent_path())))
      folders.push_back("./" + folder.string());
  }
  if (folders.empty()) return;
  run(python_compile_job(m_commands, work.candidate, work.checkout, folders));
  m_commands.checkouts().keep_written();
}

}  // namespace arbor
