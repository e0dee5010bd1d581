#include "setup/doctor/reach.h"

#include <algorithm>

#include "base/units.h"
#include "propose/agent/hot_spots.h"
#include "source/source_change.h"

namespace arbor {
namespace {

constexpr size_t k_most_functions = 12;

struct Planted {
  Candidate version;
  std::string place;
};

class Reach {
 public:
  Reach(Evaluator& evaluator, Budget& budget, const Repository& repository, const Profile& profile,
        DoctorReport& report)
      : m_evaluator(evaluator),
        m_budget(budget),
        m_spec(evaluator.spec()),
        m_original(evaluator.original().version),
        m_repository(repository),
        m_report(report) {
    for (const FileChange& file : repository.files(m_original.candidate.tree)) {
      if (file.mode.starts_with("100") && m_spec.is_editable(file.path)) m_files.push_back(file);
    }
    Strings names;
    if (m_spec.kernel) names.push_back(m_spec.kernel->name);
    for (const Bottleneck& bottleneck : profile.finest()) {
      if (names.size() < k_most_functions && bottleneck.share >= 0.01) names.push_back(bottleneck.name);
    }
    for (const std::string& name : names) {
      m_hot_spot = find_definition(name, repository, m_original.candidate.tree, m_spec);
      if (m_hot_spot && m_spec.is_editable(m_hot_spot->path)) {
        m_hot_name = identifier_in(name);
        return;
      }
    }
    m_hot_spot.reset();
  }

  void examine() {
    if (m_spec.target.edit.empty()) return m_report.good("reach", "no source may change, so nothing was planted");
    if (m_files.empty())
      return m_report.warn("reach",
                           "edit under [target] matches no committed file. Correct its patterns, which start from the "
                           "repository's root");
    if (!try_crash())
      return m_report.warn("reach",
                           "no fault could be planted in the editable files, which takes C, C++, Go, Rust, Python, "
                           "Java, JavaScript or shell. Try one of your own with `arbor try --patch`");
    try_slowdown();
  }

 private:
  // `in_function` or in every file. Nothing if there is no such place, or it does not build.
  [[nodiscard]] std::optional<Candidate> build(Plant plant, bool in_function) const {
    FileContents contents;
    if (in_function) {
      const SourceFile file(m_hot_spot->path, m_repository.blob(m_original.candidate.tree + ":" + m_hot_spot->path));
      const auto line =
          static_cast<size_t>(lines_of(file.text).at(m_hot_spot->first_line - 1).data() - file.text.data());
      const auto function = std::ranges::upper_bound(file.functions, line, {}, &SourceFunction::end);
      if (function != file.functions.end()) plant.function = *function;
      if (plant.function && can_plant(file, plant)) contents[file.path] = planted(file, {plant});
    } else {
      for (const SourceFile& file : editable_sources(m_repository, m_spec, m_original.candidate)) {
        if (const auto plants = on_any_use(file, plant); !plants.empty()) contents[file.path] = planted(file, plants);
      }
    }
    if (contents.empty()) return std::nullopt;
    Candidate version = with_planted(m_repository, m_original.candidate, contents);
    version.fault = std::to_string(plant.number);
    return evaluate(Purpose::check, version, 0).failed ? std::nullopt : std::optional(version);
  }

  [[nodiscard]] Evaluation evaluate(Purpose purpose, const Candidate& version, int checks) const {
    return m_evaluator.evaluate(
        {.purpose = purpose, .incumbent = m_original.candidate, .candidate = version, .checks = checks});
  }

  [[nodiscard]] std::optional<Planted> plant(const Plant& plant) const {
    if (const auto version = m_hot_spot ? build(plant, true) : std::nullopt)
      return Planted{*version, fmt::format("{} ({})", m_hot_name, m_hot_spot->path)};
    if (const auto version = build(plant, false)) return Planted{*version, "the editable files"};
    return std::nullopt;
  }

  bool try_crash() {
    const auto planted = plant({});
    if (!planted) return false;
    if (m_spec.target.has_check()) {
      m_report.check_reaches_code = evaluate(Purpose::check, planted->version, 1).failed.has_value();
      if (*m_report.check_reaches_code) {
        m_report.good("reach", "the check fails with a crash planted in " + planted->place);
      } else {
        m_report.warn("reach",
                      fmt::format("the check passes with a crash planted in {}, so it does not guard that code. Make "
                                  "it run this checkout's code, and exit with a failure when that fails",
                                  planted->place));
      }
    }
    m_crash_is_seen = evaluate(Purpose::screen, planted->version, 0).failed.has_value();
    return true;
  }

  void try_slowdown() {
    const Baseline& baseline = m_evaluator.baseline();
    const double delay = std::max(0.5, baseline.run_seconds * std::clamp(6 * baseline.spread, 0.3, 2.0));
    // The start of a workload that stays up is not timed, and that is when its files are loaded.
    const auto planted =
        m_spec.workload.stays_up && !m_hot_spot ? std::nullopt : plant({.harm = Harm::slowdown, .seconds = delay});
    m_report.bench_reaches_code = m_crash_is_seen;
    if (!planted)
      return m_crash_is_seen ? m_report.good("reach", "the benchmark fails with that crash")
                             : warn_of_the_benchmark("the editable files");
    // A hot function is slowed at each of its calls, so the run may never end.
    const double start = m_budget.now();
    m_budget.allow({{INFINITY, 2 + 4 * delay + 2 * (baseline.run_seconds + baseline.start_seconds)}});
    const Evaluation slowed = evaluate(Purpose::screen, planted->version, 0);
    const Metrics* run = slowed.failed ? nullptr : &slowed.verdict.metrics;
    m_budget.allow({});
    const bool is_slower = (run ? run->at("time") : m_budget.now() - start) > baseline.run_seconds + delay / 2;
    const std::string& metric = m_spec.objective.metric;
    const double change = run ? run->at(metric) - baseline.metrics.at(metric) : INFINITY;
    const bool shows = !run || (m_spec.objective.goal == Goal::min ? change : -change) > 2 * baseline.noise;
    m_report.bench_reaches_code = m_crash_is_seen || (is_slower && shows);
    if (!*m_report.bench_reaches_code) return warn_of_the_benchmark(planted->place);
    if (!m_crash_is_seen)
      m_report.warn("reach",
                    "the benchmark exits with 0 although a crash was planted in its code, so broken code may look "
                    "fast. Make it pass failures on, such as with `set -e`");
    if (shows) return m_report.good("reach", "the benchmark shows a slowdown planted in " + planted->place);
    if (baseline.spread == 0)
      return m_report.good(
          "reach", fmt::format("the benchmark runs {}; {} is no measure of their speed", planted->place, metric));
    m_report.warn("reach", fmt::format("{} did not show a slowdown planted in {}. That is right for a score; if it is "
                                       "a speed, see that its timer covers that code",
                                       metric, planted->place));
  }

  void warn_of_the_benchmark(const std::string& place) {
    m_report.warn("reach",
                  fmt::format("the benchmark never runs the editable code: it noticed no fault planted in {}. Check "
                              "edit under [target], and that it runs this checkout and not an installed copy",
                              place));
  }

  Evaluator& m_evaluator;
  Budget& m_budget;
  const Spec& m_spec;
  const Version& m_original;
  const Repository& m_repository;
  DoctorReport& m_report;
  std::vector<FileChange> m_files;
  std::optional<Definition> m_hot_spot;
  std::string m_hot_name;
  bool m_crash_is_seen = false;
};

}  // namespace

void examine_reach(Evaluator& evaluator, Budget& budget, const Repository& repository, const Profile& profile,
                   DoctorReport& report) {
  Reach(evaluator, budget, repository, profile, report).examine();
}

}  // namespace arbor
