#include "propose/agent/differential_tests.h"

#include <fmt/format.h>

#include <algorithm>
#include <random>

#include "base/clock.h"
#include "propose/agent/brief_parts.h"
#include "propose/agent/briefs.h"
#include "propose/agent/edit.h"
#include "source/source_change.h"

namespace arbor {
namespace {

constexpr size_t k_most_scripts_tried = 3;  // on functions that they were not written for
constexpr size_t k_most_lines_shown = 4;
constexpr size_t k_most_scripts_run = 12;
constexpr size_t k_longest_script = 60'000;
constexpr double k_script_seconds = 30;
constexpr int k_most_failures_to_write = 2;
constexpr double k_rest_after_failures = 600;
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
  const auto line_text = [&](size_t line) {
    const std::string_view one = line < before.size() ? before[line] : "";
    const std::string_view other = line < after.size() ? after[line] : "";
    // The start of a line says what the input was.
    const auto same = static_cast<size_t>(std::ranges::mismatch(one, other).in1 - one.begin());
    const auto shown = [&](std::string_view text) {
      return same > 300 ? excerpt(text, 200) + excerpt(text.substr(same - 80), 200) : excerpt(text, 400);
    };
    return fmt::format(R"(line {} is "{}" in place of "{}")", line + 1, shown(other), shown(one));
  };
  std::vector<size_t> lines{static_cast<size_t>(wanted - before.begin())};
  for (size_t line = lines[0] + 1; before.size() == after.size() && line < before.size(); ++line) {
    if (before[line] != after[line]) lines.push_back(line);
  }
  // Lines far apart are likely to have different causes.
  Strings texts;
  const size_t count = std::min(lines.size(), k_most_lines_shown);
  for (size_t i = 0; i < count; ++i)
    texts.push_back(line_text(lines[i * (lines.size() - 1) / std::max<size_t>(count - 1, 1)]));
  return join(texts, "; ") + (lines.size() > count ? fmt::format("; {} lines differ in all", lines.size()) : "");
}

std::string tester_brief(const TestSubject& subject, const std::string& project, size_t bytes) {
  std::string names;
  std::string code;
  for (const auto& [name, function] : subject.functions) {
    names += name + "\n";
    code += function.code;
  }
  Brief brief(bytes - project.size());
  brief.add("The functions that are being rewritten", 0.05, names);
  brief.add("Their old code", 0.95, code);
  return brief.text() + project;
}

}  // namespace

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

Strings DifferentialTests::unnoticed_by(const std::string& script, const TestSubject& subject, Seed seed,
                                        const Finished& sound) {
  const auto notices = [&](int fault) {
    const auto broken = run_script(script, with_fault({subject.broken}, fault).candidate, seed, 3 + 3 * sound.wall);
    return broken && !prints_the_same(sound, *broken);
  };
  Strings unnoticed;
  for (const auto& [name, function] : subject.functions) {
    if (std::ranges::none_of(function.faults, notices)) unnoticed.push_back(name);
  }
  return unnoticed;
}

void DifferentialTests::drop_covered(const std::vector<Task>& tests, TestSubject& subject) {
  for (size_t i = 0; i < std::min(tests.size(), k_most_scripts_tried) && !subject.functions.empty(); ++i) {
    const std::string& script = tests[tests.size() - 1 - i].script;
    const Seed seed = fresh_seed();
    const auto sound = run_script(script, with_fault({subject.broken}, k_no_fault).candidate, seed, k_script_seconds);
    if (!sound || !sound->succeeded()) continue;
    const Strings unnoticed = unnoticed_by(script, subject, seed, *sound);
    std::erase_if(subject.functions, [&](const auto& function) { return !is_among(function.first, unnoticed); });
  }
}

ToolText DifferentialTests::examine_script(const std::string& script, const TestSubject& subject, bool insists,
                                           std::string& noticed) {
  const auto refuse = [](const std::string& why) { return ToolText(tl::unexpected(why)); };
  if (trim(script).empty() || script.size() > k_longest_script || contains(script, {"\0", 1}))
    return refuse("Give `script`: a shell script of up to 60 kB.");
  const Seed seed = fresh_seed();
  const auto first = run_script(script, subject.base, seed, k_script_seconds);
  if (!first) return refuse(first.error().detail);
  if (const auto failure = failure_of(*first, "On the old code it", Reason::check_failed))
    return refuse(failure->detail + "\n" + failure->log);
  // Planted faults can change what a script prints even while they are off, such as a line number.
  const auto sound = run_script(script, with_fault({subject.broken}, k_no_fault).candidate, seed, 3 + 3 * first->wall);
  const auto again =
      sound && prints_the_same(*first, *sound) ? sound : run_script(script, subject.base, seed, k_script_seconds);
  if (again && !prints_the_same(*first, *again))
    return refuse("Two runs of the old code with one seed differ: " + difference_between(*first, *again));
  if (!sound || !sound->succeeded()) return "could not be tried on broken code";
  const Strings unnoticed = unnoticed_by(script, subject, seed, *sound);
  if (!unnoticed.empty() && insists)
    return refuse(
        fmt::format("It prints the same when these are broken: {}. Reach them, and print what they affect. If "
                    "the public interface cannot reach one, say so in a comment and submit again.",
                    join(unnoticed, ", ")));
  noticed = "\n";
  for (const auto& [name, function] : subject.functions) noticed += is_among(name, unnoticed) ? "" : name + "\n";
  return fmt::format("notices a fault in {} of {}", subject.functions.size() - unnoticed.size(),
                     count_of(std::ssize(subject.functions), "function"));
}

Report DifferentialTests::write_script(const ModelTask& model_task, const Library& library, const TestSubject& subject,
                                       const std::string& project) {
  Report report;
  const Draft sources(library.repository, library.spec, subject.base.tree);
  const size_t bytes = model_task.client.brief_bytes();
  bool insists = true;
  std::string script;
  const auto use = [&](const std::string& tool, const Json& arguments) -> ToolText {
    if (tool == "run") {
      const auto finished = run_script(text_field(arguments, "command"), subject.base, 1, k_script_seconds);
      return finished ? finished->out + finished->err + (finished->succeeded() ? "" : "[it failed]")
                      : finished.error().detail;
    }
    if (tool != "submit_test") return consult(tool, arguments, sources, library, bytes / 3);
    ToolText text = field(arguments, "old").is_string()
                        ? apply_edit(script, {text_field(arguments, "old"), "", text_field(arguments, "new")})
                        : text_field(arguments, "script");
    if (!text) return text;
    script = *text;
    std::string noticed;
    ToolText examined = examine_script(script, subject, insists, noticed);
    if (!examined && examined.error().starts_with("It prints the same")) insists = false;
    const bool can_fail = noticed != "\n" || subject.functions.empty();
    if (examined)
      report = {.outcome = "wrote a test that " + *examined, .script = can_fail ? script : "", .tested = noticed};
    return examined;
  };
  const auto failure = Conversation(model_task, {system_text("critic-test", {}, library.skills, bytes),
                                                 tester_brief(subject, project, bytes),
                                                 {"read", "search", "run", "submit_test"},
                                                 std::min(k_test_turns, model_task.client.spec.turns),
                                                 use})
                           .run();
  m_failures = failure ? m_failures + 1 : 0;
  m_failed_at = SteadyClock().now();
  if (failure) report.outcome = "wrote no test, as " + failure->detail;
  return report;
}

// Empty if there is none, or if the test cannot tell.
std::string DifferentialTests::difference_in(const Task& test, const TestSubject& subject, Seed seed) {
  const auto expected = run_script(test.script, subject.base, seed, k_script_seconds);
  if (!expected || !expected->succeeded()) return "";
  const auto actual = run_script(test.script, subject.draft, seed, k_script_seconds + 10 * expected->wall);
  if (!actual || prints_the_same(*expected, *actual)) return "";
  const auto again = run_script(test.script, subject.base, seed, k_script_seconds);
  if (!again || !prints_the_same(*expected, *again)) return "";
  return fmt::format("in the differential test of task {}, {} (ARBOR_SEED={})", test.id,
                     difference_between(*expected, *actual), seed);
}

std::string DifferentialTests::first_difference(const std::vector<Task>& tests, const TestSubject& subject) {
  for (auto test = tests.rbegin(); test != tests.rend(); ++test) {
    const std::string trial =
        fmt::format("{} {} {} {}", test->id, subject.base.tree, subject.draft.tree, describe(subject.draft.knobs));
    std::vector<Seed> seeds{fresh_seed()};
    std::unique_lock lock(m_mutex);
    if (m_passed.contains(trial)) continue;
    // Or a wrong patch would only have to be handed in until a seed misses it.
    if (m_telling_seeds.contains(test->id)) seeds.insert(seeds.begin(), m_telling_seeds.at(test->id));
    lock.unlock();
    for (const Seed seed : seeds) {
      std::string difference = difference_in(*test, subject, seed);
      if (difference.empty()) continue;
      lock.lock();
      m_telling_seeds[test->id] = seed;
      return difference;
    }
    lock.lock();
    m_passed.insert(trial);
  }
  return "";
}

std::vector<Task> DifferentialTests::latest_tests() const {
  std::vector<Task> tests = m_state.store().differential_tests();
  tests.erase(tests.begin(), tests.end() - static_cast<ptrdiff_t>(std::min(tests.size(), k_most_scripts_run)));
  return tests;
}

std::string DifferentialTests::script_behind(const std::string& difference) const {
  constexpr size_t k_longest_shown = 16'000;
  for (const Task& test : latest_tests()) {
    if (difference.starts_with(fmt::format("in the differential test of task {},", test.id)))
      return as_data("that test", clipped(test.script, k_longest_shown));
  }
  return "";
}

std::string DifferentialTests::first_difference(const Candidate& base, const Change& change) {
  const std::vector<Task> tests = latest_tests();
  if (tests.empty()) return "";
  const auto subject = std::make_shared<TestSubject>(TestSubject{base});
  std::ignore = m_threads.in_turn([=, this] {
    subject->base = m_sources.changed(base, {.knobs = change.knobs}).value_or(base);
    subject->draft = m_sources.changed(subject->base, {.patches = change.patches}).value_or(subject->base);
    return ToolText();
  });
  return first_difference(tests, *subject);
}

std::function<Report()> DifferentialTests::prepare(const ModelTask& model_task, const Library& library,
                                                   const BriefContext& context, const Change& change, bool may_write) {
  Candidate base = m_state.tree().at(model_task.task.base).candidate;
  base = m_sources.changed(base, {.knobs = change.knobs}).value_or(base);  // which may be what reaches the new code
  may_write =
      may_write && (m_failures < k_most_failures_to_write || SteadyClock().now() > m_failed_at + k_rest_after_failures);
  const Candidate draft = m_sources.changed(base, {.patches = change.patches}).value_or(base);
  std::vector<Task> tests = latest_tests();
  return [=, this, &library, task = model_task.task, &store = model_task.store, &budget = model_task.cost_budget,
          &client = model_task.client, subject = test_subject(context, base, draft, model_task.task.mandate, tests),
          project = project_brief(context, model_task.client.brief_bytes() / 5)]() mutable {
    Report report{.outcome = may_write || subject.functions.empty() ? "needed no new test"
                                                                    : "had no model or time for a new test"};
    const bool has_patch = draft.tree != base.tree;
    std::string difference = has_patch ? first_difference(tests, subject) : "";
    if (difference.empty() && may_write) drop_covered(tests, subject);
    if (difference.empty() && !subject.functions.empty() && may_write)
      report = write_script({task, store, budget, client}, library, subject, project);
    if (!report.script.empty()) {
      tests.push_back({.id = task.id, .script = report.script});
      if (has_patch) difference = first_difference(tests, subject);
    }
    report.veto = difference;
    if (has_patch && !tests.empty())
      report.outcome += "; " + (difference.empty() ? "no test found a difference" : difference);
    return report;
  };
}

}  // namespace arbor
