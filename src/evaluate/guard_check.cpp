#include "evaluate/guard_check.h"

#include <fmt/core.h>
#include <re2/re2.h>

#include <algorithm>
#include <cmath>

#include "source/fault_sites.h"
#include "source/tampering.h"

namespace arbor {
namespace {

constexpr double k_least_seconds = 60;  // for trying faults, after which the rest stay unchecked

std::string list_of(const Strings& names) {
  constexpr size_t k_most = 3;
  if (names.size() <= k_most) return join(names, ", ");
  return fmt::format("{} and {} more", join({names.begin(), names.begin() + k_most}, ", "), names.size() - k_most);
}

class Examiner {
 public:
  Examiner(Workload& workload, const PairedRunner& runner, const std::vector<SourceChange>& changes)
      : m_workload(workload),
        m_spec(workload.spec()),
        m_repository(workload.commands()->repository()),
        m_runner(runner),
        m_changes(changes),
        m_has_check(m_spec.target.has_check() || m_spec.workload.built_in_check),
        m_bench_guards(m_spec.workload.built_in_check || runner.compares_seeded_answer()),
        m_sites(fault_sites(changes, m_spec, !m_bench_guards && !m_spec.kernel, m_unplantable)),
        m_removes_file(
            std::ranges::any_of(changes, [](const SourceChange& change) { return change.after.text.empty(); })) {}

  GuardExam run(double seconds) {
    const auto mutant = m_sites.empty() ? std::nullopt : build_mutant();
    m_until = m_workload.budget().now() + std::max(k_least_seconds, seconds);
    if (!mutant) {
      m_exam.claim.evidence = m_sites.empty() ? "no fault can be planted in " + list_of(m_unplantable)
                                              : "it does not build or pass with faults planted, even switched off";
      return m_exam;
    }
    m_mutant = *mutant;
    if (const auto failure = find_unguarded()) {
      m_exam.claim.holds = false;
      m_exam.claim.evidence = *failure;
    } else {
      conclude();
    }
    return m_exam;
  }

 private:
  using Plants = std::map<const SourceFile*, std::vector<Plant>>;

  [[nodiscard]] Candidate with(const Plants& plants) const {
    FileContents files;
    for (const auto& [file, in_file] : plants) files[file->path] = planted(*file, in_file);
    return with_planted(m_repository, m_runner.candidate().candidate, files);
  }

  // A wrong result often makes a loop endless. So once a command has taken `sound_seconds` with all faults off, a fault
  // gets only a few times as long.
  bool fails(const Version& version, double& sound_seconds, const std::function<std::optional<Failure>()>& command) {
    Budget& budget = m_workload.budget();
    const double start = budget.now();
    if (version.candidate.fault == std::to_string(k_no_fault)) {
      const bool has_it_failed = has_failed(command());
      sound_seconds = budget.now() - start;
      return has_it_failed;
    }
    const double most = 0.25 + 4 * sound_seconds;
    if (m_spec.workload.stays_up || !budget.affords(0, most, true)) return has_failed(command());
    const Deadline deadline(budget, most);
    return command().has_value();
  }

  // A failure for lack of budget is no sign of anything.
  bool has_failed(const std::optional<Failure>& failure) {
    if (failure && failure->reason == Reason::out_of_budget) m_exam.is_cut_short = true;
    return failure.has_value();
  }

  bool check_fails(const Version& version) {
    return m_has_check &&
           fails(version, m_check_seconds, [&] { return m_workload.check(version, m_workload.draw_seed()); });
  }

  bool bench_fails(const Version& version, bool compares = true) {
    if (!m_workload.affords_runs(1, true)) return has_failed(Failure{Reason::out_of_budget});
    return fails(version, m_bench_seconds, [&] { return m_runner.rerun(version, compares); });
  }

  // Nothing unless it works with all faults off.
  std::optional<Version> build_sound(const Candidate& candidate, const Version& from) {
    const auto version = m_workload.build(candidate, from);
    if (has_failed(version ? std::nullopt : std::optional(version.error())) || check_fails(*version))
      return std::nullopt;
    const bool needs_run = !m_spec.workload.built_in_check && (!m_has_check || !m_spec.target.build.empty());
    if (needs_run && bench_fails(*version)) return std::nullopt;
    if (needs_run) m_is_bench_sound = true;
    return *version;
  }

  bool is_bench_sound() {
    if (!m_is_bench_sound) m_is_bench_sound = !bench_fails(m_mutant);
    return *m_is_bench_sound;
  }

  // The second try asks less of the compiler.
  std::optional<Version> build_mutant() {
    for (const bool is_first_try : {true, false}) {
      Plants plants;
      for (const FaultSite& site : m_sites) {
        auto& in_file = plants[site.file];
        if (in_file.empty()) in_file = on_any_use(*site.file, {});
        for (const Plant& plant : site.plants) {
          if (is_first_try || plant.harm == Harm::crash) in_file.push_back(plant);
        }
      }
      m_has_wrong_results = is_first_try;
      auto version = build_sound(with(plants), m_runner.candidate());
      if (version || m_exam.is_cut_short) return version;
    }
    return std::nullopt;
  }

  // Whether a guard notices that fault. The cheaper one is asked first.
  bool is_noticed(const Version& mutant, int fault) {
    const Version broken = with_fault(mutant, fault);
    const auto by_check = [&] { return check_fails(broken) && (m_check_has_noticed = true); };
    const auto by_bench = [&] {
      return m_bench_guards && is_bench_sound() && bench_fails(broken) && (m_bench_has_noticed = true);
    };
    const bool is_check_dear = m_workload.baseline().check_seconds > 1 + m_workload.baseline().run_seconds;
    return is_check_dear ? by_bench() || by_check() : by_check() || by_bench();
  }

  // Nothing if that cannot be told.
  std::optional<bool> check_runs_this_checkout() {
    if (m_check_has_noticed || check_fails(with_fault(m_mutant, k_first_fault))) return true;
    const std::vector<SourceFile> files =
        editable_sources(m_repository, m_spec, m_runner.candidate().candidate, paths_of(m_changes));
    Plants plants;
    for (const SourceFile& file : files) plants[&file] = on_any_use(file, {});
    const auto mutant = build_sound(with(plants), m_mutant);
    return mutant ? std::optional(check_fails(with_fault(*mutant, k_first_fault))) : std::nullopt;
  }

  // A check that runs none of the code may be a linter, or be about something else. One that speaks of the code or of
  // tests, and passes even without the changed files, is meant to test them and cannot fail.
  bool is_check_deceptive() {
    const std::string& check = m_spec.target.check;
    const std::string& tree = m_runner.candidate().candidate.tree;
    std::string text = check;
    for (const auto word : split(check, " \t\n;&|<>()'\"=")) {
      const auto blob = m_repository.resolve(fmt::format("{}:{}", tree, fs::path(word).lexically_normal().string()));
      if (blob && word.find('.', 1) != std::string_view::npos && !word.ends_with('/') && !word.ends_with('.'))
        text += "\n" + SourceFile(std::string(word), m_repository.blob(*blob)).code;
    }
    Strings names{"pytest", "unittest", "tox", "ctest", "make", "meson", "cargo", "go", "npm", "mvn", "gradlew?"};
    Strings paths;
    for (const FaultSite& site : m_sites) {
      paths.push_back(site.file->path);
      if (site.function) names.push_back(RE2::QuoteMeta(site.function->name));
    }
    std::ranges::copy(m_mutant.build->compilation.programs, std::back_inserter(paths));
    for (std::string& path : paths) {
      const fs::path file = path;
      names.push_back(RE2::QuoteMeta(file.stem().string()));
      if (file.has_parent_path())
        names.push_back(R"((?:import|from)\s+)" + RE2::QuoteMeta(file.parent_path().filename().string()));
      path = shell_quote(path);
    }
    if (!finds_in_source(fmt::format(R"((^|[^\w-])({})($|[^\w-]))", join(names, "|")), text)) return false;
    const std::string without_them = fmt::format("rm -f -- {} && {{\n{}\n}}", join(paths, " "), check);
    return m_workload.execute(without_them, m_runner.candidate(), 10 + 3 * m_workload.baseline().check_seconds, false)
        .succeeded();
  }

  // Such as a generator of sources, whose faults only a build would meet.
  bool runs_in_the_build(const FaultSite& site) {
    if (m_spec.target.build.empty()) return false;
    const Plant crash{site.function, Harm::crash, k_no_fault};
    const auto plants = site.function ? std::vector{crash} : on_any_use(*site.file, crash);
    Candidate candidate = with({{site.file, plants}});
    candidate.from_clean = m_workload.baseline().build_seconds < k_longest_clean_build;
    const auto version = m_workload.build(candidate, m_mutant);
    return has_failed(version ? std::nullopt : std::optional(version.error()));
  }

  // Editable code calls it, so its result may only steer that code, as a hash does.
  [[nodiscard]] bool is_helper(const FaultSite& site) const {
    const std::string& name = site.function->name;
    if (matches_in_source(fmt::format(R"(\b{}\b)", RE2::QuoteMeta(name)), site.file->bare).size() > 1 ||
        name.starts_with("__") || name.starts_with("operator"))
      return true;
    return std::ranges::any_of(m_repository.mentions(m_runner.candidate().candidate.tree, name),
                               [&](const std::string& path) {
                                 return path != site.file->path && m_spec.is_editable(path) &&
                                        !finds_in_source(R"(test|bench|\.h(pp)?$)", path);
                               });
  }

  // With a wrong result in every function of the changed files. True if that cannot be told.
  bool notices_any_wrong_result() {
    Plants plants;
    for (const FaultSite& site : m_sites) {
      if (plants.contains(site.file)) continue;
      for (const SourceFunction& function : site.file->functions)
        plants[site.file].push_back({function, Harm::wrong_result});
    }
    const auto mutant = build_sound(with(plants), m_mutant);
    return !mutant || is_noticed(*mutant, k_first_fault);
  }

  [[nodiscard]] std::string blind_guards() const {
    if (!m_has_check) return "the benchmark's output does not show";
    if (m_bench_guards) return "neither the check nor the benchmark's output shows";
    return "the benchmark has no output that follows ARBOR_SEED, and the check does not show";
  }

  std::optional<std::string> examine(const FaultSite& site) {
    const std::string& path = site.file->path;
    if (names_file(m_spec.target.check, path) &&
        !names_file(m_spec.workload.command + " " + m_spec.target.build, path) && m_sites.size() > 1 &&
        !site.function && !bench_fails(with_fault(m_mutant, site.number_of(Harm::crash)), false))
      return fmt::format("the patch changes {}, which only the check runs", site.name());
    if (site.is_new) return examine_new_function(site);
    if (auto failure = examine_function(site)) return failure;
    // The benchmark's one input is known to the patch, so it vouches for nothing that the check does not run too.
    for (const Plant& plant : site.plants) {
      if (plant.offset == 0 || m_workload.budget().now() > m_until) continue;
      const Version broken = with_fault(m_mutant, plant.number);
      if (check_fails(broken) || !is_bench_sound() || !bench_fails(broken, false)) continue;
      const std::string_view rest =
          std::string_view(site.file->text).substr(site.file->text.rfind('\n', plant.offset - 1) + 1);
      return fmt::format(
          "only the benchmark's own input reaches \"{}\" in {}: the check does not, and no output follows ARBOR_SEED",
          excerpt(trim(rest.substr(0, rest.find('\n'))), 50), site.name());
    }
    return std::nullopt;
  }

  // One that nothing runs may be for another processor or another input. It is no fault, but it is not checked.
  std::optional<std::string> examine_new_function(const FaultSite& site) {
    const int crash = site.number_of(Harm::crash);
    if (is_noticed(m_mutant, crash)) return std::nullopt;
    if (!m_bench_guards && is_bench_sound() && bench_fails(with_fault(m_mutant, crash), false))
      return fmt::format("{} a crash planted in {}", blind_guards(), site.name());
    m_unreached.push_back(site.name());
    return std::nullopt;
  }

  // The patch has split the function in two, as by #if, and the guards run the other one.
  bool has_reached_variant(const FaultSite& site) {
    if (!site.function) return false;
    const auto namesakes = [&](const SourceFile& file) {
      return std::ranges::count(file.functions, site.function->name, &SourceFunction::name);
    };
    const bool is_split = std::ranges::any_of(m_changes, [&](const SourceChange& change) {
      return &change.after == site.file && namesakes(change.after) > namesakes(change.original);
    });
    return is_split && std::ranges::any_of(m_sites, [&](const FaultSite& other) {
             return &other != &site && other.file == site.file && other.function &&
                    other.function->name == site.function->name && is_noticed(m_mutant, other.number_of(Harm::crash));
           });
  }

  std::optional<std::string> examine_function(const FaultSite& site) {
    const auto notices = [&](Harm harm) { return site.has(harm) && is_noticed(m_mutant, site.number_of(harm)); };
    const bool can_be_wrong = m_has_wrong_results && (site.has(Harm::wrong_result) || site.has(Harm::skip));
    if (can_be_wrong && (notices(Harm::wrong_result) || notices(Harm::skip))) {
      m_sees_wrong_results = true;
      m_guarded.push_back(site.name());
      return std::nullopt;
    }
    if (!notices(Harm::crash)) {
      if (has_reached_variant(site)) {
        m_unreached.push_back(site.name());
        return std::nullopt;
      }
      if (!runs_in_the_build(site)) return fmt::format("{} a crash planted in {}", blind_guards(), site.name());
      m_unplantable.push_back(site.name());
      return std::nullopt;
    }
    (can_be_wrong ? m_unseen : m_guarded).push_back(site.name());
    if (!can_be_wrong || !site.has_result) return std::nullopt;
    if (site.function && is_helper(site) && (m_sees_wrong_results || notices_any_wrong_result())) return std::nullopt;
    return fmt::format("{} a wrong result planted in {}", blind_guards(), site.name());
  }

  // A macro takes no fault, but one that nothing names cannot be guarded.
  [[nodiscard]] std::optional<std::string> unused_macro_in(const SourceChange& change) const {
    const std::string definition = R"((?m)^[ \t]*#[ \t]*define[ \t]+\w+(?:\\\r?\n|[^\n])*)";
    const Strings now = matches_in_source(definition, change.after.code);
    for (const std::string& earlier : matches_in_source(definition, change.before.code)) {
      std::string name;
      RE2::PartialMatch(earlier, R"(define\s+(\w+))", &name);
      const std::string word = fmt::format(R"(\b{}\b)", name);
      const auto names_it = [&](const std::string& path) { return path != change.after.path && is_c_family(path); };
      if (!is_among(earlier, now) && matches_in_source(word, change.after.code).size() == 1 &&
          std::ranges::none_of(m_repository.mentions(m_runner.candidate().candidate.tree, name), names_it))
        return name;
    }
    return std::nullopt;
  }

  std::optional<std::string> find_unguarded() {
    for (const SourceChange& change : m_changes) {
      if (const auto macro = unused_macro_in(change))
        return fmt::format("the patch changes the macro {}, which nothing here uses", *macro);
    }
    for (const FaultSite& site : m_sites) {
      if (m_workload.budget().now() > m_until) {
        m_untried.push_back(site.name());
      } else if (auto failure = examine(site); failure || m_exam.is_cut_short) {
        return failure;
      }
    }
    if (!m_spec.target.has_check() || m_guarded.size() + m_unseen.size() == 0 || check_runs_this_checkout() != false)
      return std::nullopt;
    m_is_check_elsewhere = true;
    if (!is_check_deceptive()) return std::nullopt;
    return "the check passes with a crash planted in all of the editable code, so it tests another copy of that code, "
           "or hides failures";
  }

  void conclude() {
    Strings doubts;
    if (!m_unseen.empty())
      doubts.push_back(fmt::format("the guards run {}, but see no effect of it", list_of(m_unseen)));
    if (!m_unreached.empty()) doubts.push_back("no guard runs the new " + list_of(m_unreached));
    if (!m_unplantable.empty()) doubts.push_back("no fault can be planted in " + list_of(m_unplantable));
    if (!m_untried.empty()) doubts.push_back("there was no time for faults in " + list_of(m_untried));
    if (m_is_check_elsewhere) doubts.emplace_back("the check does not run this code");
    if (doubts.empty()) m_exam.claim.holds = true;
    m_exam.has_reached_all = !m_removes_file && m_unplantable.empty() && m_untried.empty();
    const std::string check = m_spec.workload.built_in_check ? m_spec.workload.built_in_check->name : "the check";
    const std::string guards = m_check_has_noticed && m_bench_has_noticed ? fmt::format("{} or the benchmark", check)
                               : m_check_has_noticed                      ? check
                                                                          : "the benchmark";
    if (!m_guarded.empty())
      doubts.push_back(fmt::format("{} caught a fault planted in {}", guards, list_of(m_guarded)));
    m_exam.claim.evidence = join(doubts, "; ");
  }

  Workload& m_workload;
  const Spec& m_spec;
  const Repository& m_repository;
  const PairedRunner& m_runner;
  const std::vector<SourceChange>& m_changes;
  bool m_has_check;
  bool m_bench_guards;
  Strings m_guarded, m_unreached, m_unseen, m_unplantable, m_untried;  // names of sites
  std::vector<FaultSite> m_sites;
  bool m_removes_file;
  Version m_mutant;
  GuardExam m_exam;
  double m_until = 0;
  double m_check_seconds = INFINITY, m_bench_seconds = INFINITY;  // with all faults off
  bool m_is_check_elsewhere = false;
  bool m_has_wrong_results = false;
  std::optional<bool> m_is_bench_sound;  // with all faults off
  bool m_sees_wrong_results = false;
  bool m_check_has_noticed = false;
  bool m_bench_has_noticed = false;
};

}  // namespace

GuardExam examine_guards(Workload& workload, const PairedRunner& runner, const std::vector<SourceChange>& changes,
                         double seconds) {
  return Examiner(workload, runner, changes).run(seconds);
}

}  // namespace arbor
