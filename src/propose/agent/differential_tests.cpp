#include "propose/agent/differential_tests.h"

#include <fmt/format.h>

#include <algorithm>
#include <random>

#include "propose/agent/brief_parts.h"
#include "propose/agent/briefs.h"
#include "propose/agent/edit.h"
#include "source/fault_sites.h"

namespace arbor {
namespace {

constexpr size_t k_most_tested_functions = 12;
constexpr size_t k_most_scripts_run = 12;
constexpr size_t k_longest_script = 60'000;
constexpr double k_script_seconds = 30;
constexpr int k_most_failures_to_write = 2;
constexpr int64_t k_test_turns = 10;

Seed fresh_seed() {
  return static_cast<Seed>(std::random_device()() % INT32_MAX) + 1;
}

bool prints_the_same(const Finished& expected, const Finished& actual) {
  return actual.succeeded() && actual.out == expected.out;
}

std::string difference_between(const Finished& expected, const Finished& actual) {
  const auto before = lines_of(expected.out);
  const auto after = lines_of(actual.out);
  const auto [wanted, got] = std::ranges::mismatch(before, after);
  if (got == after.end() && !actual.succeeded())
    return fmt::format("{}, where it should go on with \"{}\"", failure_of(actual, "it", Reason::check_failed)->detail,
                       excerpt(wanted == before.end() ? "" : *wanted, 300));
  const std::string_view one = wanted == before.end() ? "" : *wanted;
  const std::string_view other = got == after.end() ? "" : *got;
  const auto same = static_cast<size_t>(std::ranges::mismatch(one, other).in1 - one.begin());
  const size_t skipped = same > 200 ? same - 100 : 0;
  return fmt::format(R"(line {} is "{}" in place of "{}")", wanted - before.begin() + 1,
                     excerpt(other.substr(skipped), 300), excerpt(one.substr(skipped), 300));
}

}  // namespace

struct DifferentialTests::Subject {
  Candidate base, draft;
  Candidate broken;                   // the base, with a fault in each of `faults`
  std::map<std::string, int> faults;  // function -> number, of those that no script tests yet
};

bool has_differential_tests(const Spec& spec) {
  return spec.sandbox.enabled && spec.workload.compares_output && !spec.workload.built_in_check && !spec.kernel &&
         spec.target.same_output != false && !is_judged_by_its_benchmark(spec);
}

Attempt<Finished> DifferentialTests::run_script(const std::string& script, const Candidate& version, Seed seed,
                                                double seconds) {
  const auto finished =
      std::make_shared<Attempt<Finished>>(tl::unexpected(Failure{Reason::out_of_budget, "the time ran out"}));
  std::ignore = m_threads.in_turn([=, this] {
    m_state.set_activity("a differential test");
    if (m_state.budget().seconds_left() > 2)
      *finished = m_executor.evaluator().execute({fmt::format("export ARBOR_SEED={}\n{}", seed, script), version,
                                                  std::min(seconds, m_state.budget().seconds_left()), true});
    if (m_state.budget().seconds_left() <= 0)
      *finished = tl::unexpected(Failure{Reason::out_of_budget, "the time ran out"});
    return ToolText();
  });
  return *finished;
}

ToolText DifferentialTests::examine_script(const std::string& script, const Subject& subject, bool insists) {
  const auto refuse = [](const std::string& why) { return ToolText(tl::unexpected(why)); };
  if (trim(script).empty() || script.size() > k_longest_script || contains(script, {"\0", 1}))
    return refuse("Give `script`: a shell script of up to 60 kB.");
  const Seed seed = fresh_seed();
  const auto first = run_script(script, subject.base, seed, k_script_seconds);
  if (!first) return refuse(first.error().detail);
  if (const auto failure = failure_of(*first, "On the old code it", Reason::check_failed))
    return refuse(failure->detail + "\n" + failure->log);
  const double seconds = 3 + 3 * first->wall;
  const auto run_broken = [&](int fault) {
    return run_script(script, with_fault({subject.broken}, fault).candidate, seed, seconds);
  };
  // Planted faults can change what a script prints even while they are off, such as a line number.
  const auto sound = run_broken(k_no_fault);
  const auto again =
      sound && prints_the_same(*first, *sound) ? sound : run_script(script, subject.base, seed, k_script_seconds);
  if (again && !prints_the_same(*first, *again))
    return refuse("Two runs of the old code with one seed differ: " + difference_between(*first, *again));
  if (!sound || !sound->succeeded()) return "could not be tried on broken code";
  Strings unnoticed;
  for (const auto& [function, fault] : subject.faults) {
    if (const auto broken = run_broken(fault); !broken || prints_the_same(*sound, *broken))
      unnoticed.push_back(function);
  }
  if (!unnoticed.empty() && (insists || unnoticed.size() == subject.faults.size()))
    return refuse(
        fmt::format("It prints the same when these are broken: {}. Reach them, and print what they affect. If "
                    "the public interface cannot reach one, say so in a comment and submit again.",
                    join(unnoticed, ", ")));
  return fmt::format("notices a fault in {} of {}", subject.faults.size() - unnoticed.size(),
                     count_of(std::ssize(subject.faults), "function"));
}

Report DifferentialTests::write_script(const ModelTask& model_task, const Library& library, const Subject& subject,
                                       const std::string& brief) {
  Report report;
  const Draft sources(library.repository, library.spec, subject.base.tree);
  const size_t bytes = model_task.client.brief_bytes();
  bool insists = true;
  const auto use = [&](const std::string& tool, const Json& arguments) -> ToolText {
    if (tool == "run") {
      const auto finished = run_script(text_field(arguments, "command"), subject.base, 1, k_script_seconds);
      return finished ? finished->out + finished->err + (finished->succeeded() ? "" : "[it failed]")
                      : finished.error().detail;
    }
    if (tool != "submit_test") return consult(tool, arguments, sources, library, bytes / 3);
    const std::string script = text_field(arguments, "script");
    const ToolText examined = examine_script(script, subject, insists);
    if (!examined && examined.error().starts_with("It prints the same")) insists = false;
    if (examined) report = {.outcome = "wrote a test that " + *examined, .script = script};
    return examined;
  };
  const auto failure = Conversation(model_task, {system_text("critic-test", {}, library.skills, bytes),
                                                 brief,
                                                 {"read", "search", "run", "submit_test"},
                                                 std::min(k_test_turns, model_task.client.spec.turns),
                                                 use})
                           .run();
  m_failures = failure ? m_failures + 1 : 0;
  if (failure) report.outcome = "wrote no test, as " + failure->detail;
  return report;
}

// Empty if there is none, or if the test cannot tell.
std::string DifferentialTests::difference_in(const Task& test, const Subject& subject) {
  const Seed seed = fresh_seed();
  const auto expected = run_script(test.script, subject.base, seed, k_script_seconds);
  if (!expected || !expected->succeeded()) return "";
  const auto actual = run_script(test.script, subject.draft, seed, k_script_seconds + 10 * expected->wall);
  if (!actual || prints_the_same(*expected, *actual)) return "";
  const auto again = run_script(test.script, subject.base, seed, k_script_seconds);
  if (!again || !prints_the_same(*expected, *again)) return "";
  return fmt::format("in the differential test of task {}, {} (ARBOR_SEED={})", test.id,
                     difference_between(*expected, *actual), seed);
}

std::string DifferentialTests::first_difference(const std::vector<Task>& tests, const Subject& subject) {
  for (auto test = tests.rbegin(); test != tests.rend(); ++test) {
    const std::string trial = fmt::format("{} {} {}", test->id, subject.base.tree, subject.draft.tree);
    if (const std::lock_guard lock(m_mutex); m_passed.contains(trial)) continue;
    if (std::string difference = difference_in(*test, subject); !difference.empty()) return difference;
    const std::lock_guard lock(m_mutex);
    m_passed.insert(trial);
  }
  return "";
}

DifferentialTests::Subject DifferentialTests::subject_for(const Candidate& base, const Change& change) const {
  return {.base = base, .draft = m_sources.changed(base, {.patches = change.patches}).value_or(base)};
}

std::vector<Task> DifferentialTests::latest_tests() const {
  std::vector<Task> tests = m_state.store().differential_tests();
  tests.erase(tests.begin(), tests.end() - static_cast<ptrdiff_t>(std::min(tests.size(), k_most_scripts_run)));
  return tests;
}

std::string DifferentialTests::first_difference(const Candidate& base, const Change& change) {
  const std::vector<Task> tests = latest_tests();
  if (tests.empty()) return "";
  const auto subject = std::make_shared<Subject>();
  std::ignore = m_threads.in_turn([=, this] {
    *subject = subject_for(base, change);
    return ToolText();
  });
  return first_difference(tests, *subject);
}

std::function<Report()> DifferentialTests::prepare(const ModelTask& model_task, const Library& library,
                                                   const BriefContext& context, const Change& change) {
  Subject subject = subject_for(m_state.tree().at(model_task.task.base).candidate, change);
  std::vector<Task> tests = latest_tests();

  // Backwards, the patch changes the very functions of the base that it replaces.
  const auto changes = source_changes(library.repository, subject.base, subject.draft, subject.base);
  Strings unplantable;
  std::map<const SourceFile*, std::vector<Plant>> plants;
  std::string code;
  for (const FaultSite& site : fault_sites(changes, library.spec, false, unplantable)) {
    const auto has_it = [&](const Task& test) { return contains(test.mandate.target, "\n" + site.name() + "\n"); };
    if (!site.function || std::ranges::any_of(tests, has_it) || subject.faults.size() == k_most_tested_functions)
      continue;
    subject.faults[site.name()] = site.number_of(site.has(Harm::wrong_result) ? Harm::wrong_result : Harm::crash);
    std::ranges::copy(site.plants, std::back_inserter(plants[site.file]));
    code += as_data(site.file->path,
                    site.file->text.substr(site.function->start, site.function->end - site.function->start));
  }
  FileContents files;
  for (const auto& [file, own] : plants) files[file->path] = planted(*file, own);
  subject.broken = with_planted(library.repository, subject.base, files);
  std::string names = "\n";
  for (const auto& [name, fault] : subject.faults) names += name + "\n";

  return [=, this, &library, task = model_task.task, &store = model_task.store, &budget = model_task.cost_budget,
          &client = model_task.client,
          text = test_brief(context, names.substr(1), code, model_task.client.brief_bytes())]() mutable {
    Report report{.outcome = "needed no new test"};
    if (!subject.faults.empty() && m_failures < k_most_failures_to_write)
      report = write_script({task, store, budget, client}, library, subject, text);
    if (!report.script.empty()) tests.push_back({.id = task.id, .script = report.script});
    report.tested = report.script.empty() ? "" : names;
    report.veto = first_difference(tests, subject);
    if (!tests.empty()) report.outcome += report.veto.empty() ? "; no test found a difference" : "; " + report.veto;
    return report;
  };
}

}  // namespace arbor
