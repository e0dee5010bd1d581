#include "detect/proposal.h"

#include <fmt/format.h>

#include <algorithm>

#include "detect/editable.h"
#include "detect/manifests.h"
#include "detect/patterns.h"

namespace arbor {
namespace {

constexpr const char* k_manifests =
    R"(CMakeLists\.txt|meson\.build|Cargo\.toml|go\.mod|pyproject\.toml|setup\.py|configure\.ac|GNUmakefile|[Mm]akefile)";
constexpr const char* k_scripted_sources = "sh|js|mjs|cjs|ts|rb|pl|pm|lua|php|jl|R|awk";
constexpr size_t k_most_suggestions = 3;

using Ecosystems = std::vector<Ecosystem>;

// Where the project is: at the root, unless that has no build file and a folder does.
std::string project_folder(const Survey& survey, const Invocation& given) {
  if (!survey.paths(std::string(k_manifests) + R"(|requirements\.txt|[^/]+\.(py|c|cc|cpp))").empty()) return "";
  Strings folders;
  for (const std::string& path : survey.paths(fmt::format("[^/]+/([^/]+/)?({})", k_manifests))) {
    if (!is_aside(path) && !is_test_name(path)) add_once(folders, folder_of(path));
  }
  for (const std::string& hint : {given.unbuilt, given.files.empty() ? "" : given.files[0], survey.current_folder}) {
    for (const std::string& folder : folders) {
      if ((hint + "/").starts_with(folder + "/")) return folder;
    }
  }
  std::stable_partition(folders.begin(), folders.end(),
                        [](const std::string& folder) { return !is_benchmark_name(folder); });
  return folders.empty() ? "" : folders[0];
}

std::string in_folder(const std::string& folder, const std::string& command) {
  return folder.empty() || command.empty() ? command : fmt::format("cd {} && {}", shell_path(folder), command);
}

std::string chained(const std::string& first, const std::string& second) {
  if (first.empty() || second.empty()) return first + second;
  return (first.starts_with("cd ") ? "(" + first + ")" : first) + " && " + second;
}

void move_to(const std::string& folder, Ecosystem& ecosystem) {
  ecosystem.steps = [folder, inner = ecosystem.steps](const Strings& needs) {
    const Steps steps = inner(needs);
    return Steps{in_folder(folder, steps.setup), in_folder(folder, steps.build), steps.setup_configures};
  };
  ecosystem.check = in_folder(folder, ecosystem.check);
  for (Benchmark& benchmark : ecosystem.benchmarks) {
    benchmark.command = in_folder(folder, benchmark.command);
    benchmark.profile = in_folder(folder, benchmark.profile);
    if (!benchmark.results.empty()) benchmark.results = joined(folder, benchmark.results);
  }
  for (std::string& path : ecosystem.frozen) path = joined(folder, path);
  if (contains(ecosystem.python, "/")) ecosystem.python = shell_path(folder) + "/" + ecosystem.python;
  // The sandbox knows of these by itself only for a project at the root.
  if (ecosystem.name == "Cargo") ecosystem.caches.emplace_back("~/.cargo");
  if (ecosystem.name == "Go") add_each_once(ecosystem.caches, {"~/go/pkg", "~/.cache/go-build"});
}

// The likeliest first, and scripts last. `project` is the survey within `folder`, and must outlive the result.
Ecosystems detect_all(const Survey& survey, const Survey& project, const std::string& folder, const Invocation& given) {
  const Invocation inner = folder.empty() ? given : given.within(folder);
  Ecosystems found;
  for (const auto detect : {detect_cargo, detect_go, detect_cmake, detect_meson, detect_make}) {
    if (auto ecosystem = detect(project, inner)) found.push_back(std::move(*ecosystem));
  }
  const auto builds = [](const Ecosystem& ecosystem) { return !ecosystem.sources.empty(); };
  const auto python = detect_python(project, inner);
  if (std::ranges::none_of(found, builds) && !(python && python->builds_others)) {
    // A stray C file does not make a Python project one of C.
    if (auto bare = detect_bare_c(project, inner); bare && (!python || !bare->benchmarks.empty()))
      found.push_back(std::move(*bare));
  }
  if (python) found.insert(python->builds_others ? found.begin() : found.end(), *python);
  std::stable_partition(found.begin(), found.end(), builds);
  if (!folder.empty()) std::ranges::for_each(found, [&](Ecosystem& ecosystem) { move_to(folder, ecosystem); });

  // Of two ways to build the same sources, one that is installed is the better.
  for (auto first = found.begin(); first != found.end(); ++first) {
    const auto rival = std::find_if(first, found.end(), [&](const Ecosystem& other) {
      return other.sources == first->sources && survey.programs.contains(other.program);
    });
    if (rival != found.end()) std::rotate(first, rival, rival + 1);
  }
  // A few Python scripts beside a native project are no reason to make an environment.
  const bool is_python = !found.empty() && found[0].name == "Python";
  found.push_back(detect_scripts(survey, is_python             ? found[0].python
                                         : survey.venv.empty() ? "python3"
                                                               : shell_program(survey.venv + "/bin/python")));
  return found;
}

struct Contender {
  const Ecosystem* ecosystem;
  Benchmark benchmark;
};

// The surest first.
std::vector<Contender> choices_in(const Ecosystems& ecosystems) {
  std::vector<Contender> choices;
  for (const Ecosystem& ecosystem : ecosystems) {
    const bool is_incidental = ecosystem.name == "Python" && &ecosystem != ecosystems.data();
    for (const Benchmark& benchmark : ecosystem.benchmarks) {
      if (!is_incidental || benchmark.rank <= Rank::tool) choices.push_back({&ecosystem, benchmark});
    }
  }
  // A claim with a command has found the very program; one without has only guessed.
  std::ranges::stable_sort(choices, {}, [](const Contender& choice) {
    const bool is_guess = choice.benchmark.rank == Rank::given && choice.benchmark.command.empty();
    return std::pair(choice.benchmark.rank, is_guess);
  });
  return choices;
}

class Proposer {
 public:
  Proposer(const Survey& survey, const Answers& answers, Guessing guessing)
      : m_survey(survey),
        m_answers(answers),
        m_is_careful(guessing == Guessing::carefully),
        m_invocation(answers.bench.value_or(""), survey),
        m_folder(project_folder(survey, m_invocation)),
        m_project(m_folder.empty() ? survey : survey.within(m_folder)) {}

  Proposal propose() {
    if (m_answers.bench) m_proposal.bench = {.command = *m_answers.bench, .rank = Rank::given};
    if (!m_answers.bench) find_benchmark();
    if (m_owner == nullptr) find_what_it_needs();
    choose_check();
    choose_steps();
    take_settings();
    choose_edit();
    list_gaps();
    return m_proposal;
  }

 private:
  void find_benchmark() {
    m_ecosystems = detect_all(m_survey, m_project, m_folder, {});
    std::vector<Contender> choices = choices_in(m_ecosystems);
    const Rank best = choices.empty() ? Rank::doubtful : choices[0].benchmark.rank;
    // Beside a server, a script with a benchmark's name is usually its client.
    if (auto server = detect_server(m_survey);
        server && (server->is_only_weights ? best >= Rank::lone : best != Rank::tool)) {
      m_proposal.server = std::move(server);
      m_invocation = Invocation(m_proposal.server->command, m_survey);
      m_is_careful = true;
      return;
    }
    if (best != Rank::doubtful) {
      m_proposal.bench = choices[0].benchmark;
      m_invocation = Invocation(m_proposal.bench.command, m_survey);
      if (!choices[0].ecosystem->sources.empty()) m_owner = choices[0].ecosystem;
      choices.erase(choices.begin());
    }
    for (const Contender& choice : choices) {
      const bool is_prepared = choice.ecosystem == main() || choice.ecosystem->sources.empty();
      const bool is_worth_a_line = best == Rank::doubtful || choice.benchmark.rank < Rank::lone;
      if (is_prepared && is_worth_a_line && m_proposal.other_benchmarks.size() < k_most_suggestions)
        m_proposal.other_benchmarks.push_back(choice.benchmark);
    }
  }

  // For a command that no build system gave: the user's, a script, a makefile's task, or a server.
  void find_what_it_needs() {
    m_ecosystems = detect_all(m_survey, m_project, m_folder, m_invocation);
    Benchmark& bench = m_proposal.bench;
    bench.needs.clear();
    for (const auto& [ecosystem, claim] : choices_in(m_ecosystems)) {
      const bool is_task = ecosystem->sources.empty();
      // A Python script in a native project is usually only the driver of the program that counts.
      const bool is_driver = ecosystem->name == "Python" && ecosystem != m_ecosystems.data() && !m_is_careful;
      if (claim.rank != Rank::given || is_driver || (!is_task && m_owner != nullptr && ecosystem != m_owner)) continue;
      (is_task ? m_task_runner : m_owner) = ecosystem;
      add_each_once(is_task ? m_task_needs : bench.needs, claim.needs);
      if (bench.caveat.empty()) bench.caveat = claim.caveat;
      if (bench.metric != "time") continue;
      std::tie(bench.metric, bench.goal, bench.results) = std::tie(claim.metric, claim.goal, claim.results);
    }
    if (bench.metric == "time") recognise_tool(bench, m_invocation.text);
  }

  [[nodiscard]] const Ecosystem* main() const { return m_owner != nullptr ? m_owner : m_ecosystems.data(); }
  [[nodiscard]] bool may_guess() const { return !m_is_careful || m_owner != nullptr; }

  // A check.sh at the root is what its owner would run; a script elsewhere is a last resort.
  [[nodiscard]] const Ecosystem* tester() const {
    const Ecosystem& scripts = m_ecosystems.back();
    if (finds(scripts.check, R"((^\./| )(check|verify)\.\w+$)")) return &scripts;
    if (!main()->check.empty()) return main();
    for (const Ecosystem& other : m_ecosystems) {
      if (!other.check.empty() && other.sources.empty()) return &other;
    }
    // pytest often drives a native program.
    for (const Ecosystem& other : m_ecosystems) {
      if (!other.check.empty() && other.name == "Python" && other.check.starts_with("python3 ")) return &other;
    }
    return nullptr;
  }

  void choose_check() {
    const Ecosystem* tests = m_proposal.server ? nullptr : tester();
    // Where bench reports its own numbers, outputs cannot be compared, and without tests nothing could be changed.
    const bool are_needed = m_owner != nullptr && m_proposal.bench.metric != "time" && m_owner->name != "Python";
    const std::string found = tests == nullptr ? "" : tests->check;
    m_proposal.check = m_answers.check.value_or(!m_is_careful || are_needed ? found : "");
    // Setup is not run for a careful guess, so tests that need a new environment are not suggested.
    if (!m_answers.check && m_proposal.check.empty() && (!contains(found, ".venv/") || !m_survey.venv.empty()))
      m_proposal.unused_check = found;
  }

  [[nodiscard]] Steps ecosystem_steps() const {
    const Ecosystem& ecosystem = *main();
    const auto program_of = [](const std::string& command) { return capture(command, R"(^(?:cd .*? && )?(\S+))"); };
    Strings needs = m_proposal.bench.needs;
    if (!m_proposal.check.empty() && program_of(m_proposal.check) == program_of(ecosystem.check))
      add_each_once(needs, ecosystem.check_needs);
    if (!may_guess() || ecosystem.sources.empty()) return {};
    if (ecosystem.name != "Python") return ecosystem.steps(needs);
    // Packages are of no use to commands that run another Python, and a user's own command runs as it is.
    const bool is_used =
        m_invocation.command.empty() || contains(m_invocation.text + m_proposal.check, ecosystem.python);
    return is_used && !m_is_careful ? ecosystem.steps(needs) : Steps{};
  }

  void choose_steps() {
    Steps steps = ecosystem_steps();
    if (m_answers.build && steps.setup_configures) steps.setup.clear();
    const Steps for_task = m_task_runner == nullptr ? Steps{} : m_task_runner->steps(m_task_needs);
    m_proposal.setup = chained(steps.setup, for_task.setup);
    m_proposal.build = m_answers.build.value_or(chained(steps.build, for_task.build));
  }

  void take_settings() {
    Proposal& proposal = m_proposal;
    const Ecosystem& ecosystem = *main();
    if (!ecosystem.sources.empty() && (!proposal.server || !proposal.build.empty())) {
      proposal.ecosystems.push_back(ecosystem.name);
      proposal.env = ecosystem.env;
      proposal.caches = ecosystem.caches;
      if (may_guess()) proposal.notes = ecosystem.notes;
      if (may_guess() && !ecosystem.program.empty() && !m_survey.programs.contains(ecosystem.program))
        proposal.notes.push_back(fmt::format("{} is not on PATH. Install it", ecosystem.program));
    }
    if (proposal.server) proposal.ecosystems.push_back(proposal.server->engine);
  }

  // The extensions of the files whose changes would reach the benchmark; empty if there are none.
  [[nodiscard]] std::string live_sources() const {
    const Ecosystem& ecosystem = *main();
    if (m_proposal.server) return m_proposal.build.empty() ? "" : ecosystem.sources;
    if (ecosystem.sources.empty()) return k_scripted_sources;
    if (ecosystem.name == "Python") return ecosystem.sources;
    // A script that builds for itself names its tool.
    const bool builds =
        !m_proposal.build.empty() || finds(m_invocation.text, R"(\b(c?make|ninja|g?cc|clang|cargo|go)\b|\+\+ )");
    if (m_is_careful && !builds) return "";
    const bool is_wrapped =
        contains(m_invocation.text, "python") && !m_survey.paths(R"((src/)?[^/]+/__init__\.py)").empty();
    return ecosystem.sources + (is_wrapped ? "|py" : "");
  }

  void choose_edit() {
    const std::string extensions = live_sources();
    if (m_answers.edit) m_proposal.edit = *m_answers.edit;
    if (m_answers.edit || extensions.empty()) return;
    Strings frozen = Invocation(m_proposal.check, m_survey).files;
    for (const Ecosystem& any : m_ecosystems) add_each_once(frozen, any.frozen);
    Strings with_bench = frozen;
    if (m_proposal.bench.rank != Rank::lone) add_each_once(with_bench, m_invocation.files);
    m_proposal.edit = editable_globs(m_survey, m_folder, extensions, with_bench);
    // A script that is the whole program is timed from outside, so it may change.
    if (m_proposal.edit.empty() && m_proposal.bench.metric == "time" && extensions != k_scripted_sources)
      m_proposal.edit = editable_globs(m_survey, m_folder, extensions, frozen);
  }

  void list_gaps() {
    Proposal& proposal = m_proposal;
    add_each_once(proposal.notes, notes_on_broken_manifests(m_project));
    if (!proposal.bench.caveat.empty()) proposal.notes.push_back(proposal.bench.caveat);
    if (proposal.server) {
      add_each_once(proposal.notes, proposal.server->notes);
      const std::string program = capture(proposal.server->command, R"((?:^|; )(?:\w+=\S+ )*([\w-]+) [^;]*$)");
      const bool sets_path = finds(proposal.server->command, R"((^|; )(\. |export PATH=))");
      if (!sets_path && is_among(program, looked_for_programs()) && !m_survey.programs.contains(program))
        proposal.notes.push_back(fmt::format("{} is not on PATH. Install it, or give its path in command", program));
      return;
    }
    const bool needs_build = !m_invocation.unbuilt.empty() || (main()->sources == k_native_sources && !m_is_careful);
    if (proposal.bench.command.empty()) proposal.missing.emplace_back("bench");
    if (proposal.build.empty() && !m_answers.build && needs_build && main()->name != "Python")
      proposal.missing.emplace_back("build");
    if (proposal.check.empty() && !m_answers.check) proposal.missing.emplace_back("check");
    if (proposal.edit.empty() && !m_answers.edit) proposal.missing.emplace_back("edit");
  }

  const Survey& m_survey;
  const Answers& m_answers;
  bool m_is_careful;
  Invocation m_invocation;  // of the benchmark, or the server
  std::string m_folder;
  Survey m_project;
  Ecosystems m_ecosystems;
  const Ecosystem* m_owner = nullptr;        // that builds or runs the benchmark, if one is known to
  const Ecosystem* m_task_runner = nullptr;  // a makefile that compiles nothing, and has a part in it
  Strings m_task_needs;
  Proposal m_proposal;
};

}  // namespace

Proposal propose(const Survey& survey, const Answers& answers, Guessing guessing) {
  return Proposer(survey, answers, guessing).propose();
}

}  // namespace arbor
