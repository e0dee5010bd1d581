#include "setup/init/proposal.h"

#include <fmt/format.h>

#include <algorithm>

#include "setup/init/ecosystems.h"
#include "setup/init/editable.h"
#include "setup/init/manifests.h"
#include "setup/init/patterns.h"

namespace arbor {
namespace {

constexpr const char* k_scripted_sources = "sh|js|mjs|cjs|ts|rb|pl|pm|lua|php|jl|R|awk";
constexpr size_t k_most_suggestions = 3;

std::string chained(const std::string& first, const std::string& second) {
  if (first.empty() || second.empty()) return first + second;
  return (first.starts_with("cd ") ? "(" + first + ")" : first) + " && " + second;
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

  ConfigProposal propose_config() {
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
    const bool may_serve = choices.empty() || !stands_in(m_survey, m_folder) || detect_server(m_project);
    if (auto server = detect_server(m_survey);
        server && may_serve && (server->is_only_weights ? best >= Rank::lone : best != Rank::tool)) {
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
    // Another build, or a script that compiles for itself, may take other sources.
    const bool compiles_more = finds(m_invocation.text, R"(\b(cmake|g?cc|clang)\s|\+\+ )");
    if (!m_answers.build && !compiles_more) m_compiled = steps.compiled;
  }

  void take_settings() {
    ConfigProposal& proposal = m_proposal;
    const Ecosystem& ecosystem = *main();
    if (!ecosystem.sources.empty() && (!proposal.server || !proposal.build.empty())) {
      proposal.ecosystems.push_back(ecosystem.name);
      proposal.env = ecosystem.env;
      proposal.caches = ecosystem.caches;
      if (may_guess()) proposal.notes = ecosystem.notes;
      const bool is_absent = !ecosystem.program.empty() && !m_survey.programs.contains(ecosystem.program);
      if (may_guess() && is_absent && ecosystem.problem.empty())
        proposal.notes.push_back(fmt::format("{} is not on PATH. Install it", ecosystem.program));
    }
    for (const Ecosystem& any : m_ecosystems) {
      // A rival build that fails is worth a word only where the benchmark may be in it.
      const bool matters = &any == main() || proposal.bench.command.empty();
      if (may_guess() && matters && !any.problem.empty()) proposal.notes.push_back(any.problem);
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
    m_proposal.edit = editable_globs(m_survey, m_folder, {extensions, m_compiled, with_bench});
    // A script that is the whole program is timed from outside, so it may change.
    if (m_proposal.edit.empty() && m_proposal.bench.metric == "time" && extensions != k_scripted_sources)
      m_proposal.edit = editable_globs(m_survey, m_folder, {extensions, m_compiled, frozen});
  }

  void list_gaps() {
    ConfigProposal& proposal = m_proposal;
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
  Strings m_compiled;  // by the proposed build; empty if that is not known
  ConfigProposal m_proposal;
};

}  // namespace

ConfigProposal propose_config(const Survey& survey, const Answers& answers, Guessing guessing) {
  return Proposer(survey, answers, guessing).propose_config();
}

}  // namespace arbor
