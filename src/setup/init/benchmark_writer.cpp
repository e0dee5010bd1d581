#include "setup/init/benchmark_writer.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/error.h"
#include "base/units.h"
#include "campaign/configuration.h"
#include "campaign/opening.h"
#include "campaign/scratch.h"
#include "profile/profile_text.h"
#include "propose/agent/brief_parts.h"
#include "propose/agent/reading_tools.h"
#include "setup/init/config_text.h"

namespace arbor {
namespace {

constexpr double k_shortest_benchmark = 0.05;
constexpr double k_longest_benchmark = 20;
constexpr double k_most_harness = 0.6;

class BenchmarkWriter {
 public:
  BenchmarkWriter(const Project& project, const ConfigProposal& proposal, std::string model_table, Observer& observer)
      : m_project(project),
        m_repository(project.repository()),
        m_proposal(proposal),
        m_model_table(std::move(model_table)),
        m_observer(observer),
        m_base(m_repository.resolve(m_repository.head() + "^{tree}").value()) {
    open_scratch(with_commands("", "true"), m_repository.head());
    m_own_spec = m_configuration->spec;
    m_own_spec.target.edit = {fmt::format("{}/**", k_benchmark_folder)};
    m_draft.emplace(m_repository, m_own_spec, m_base);
  }

  std::map<std::string, std::string> write(ConfigProposal& result) {
    CurlNetwork network;
    const ModelPool models(m_own_spec.team, false, host_environment(), network,
                           [&](const std::string& note) { m_observer.on_note(note); });
    if (models.client_for(Duty::write) == nullptr)
      throw Error(Fault::usage, "[model] has no specialist to write the benchmark. Take specialist = false out");
    ModelClient& client = *models.client_for(Duty::write);
    m_scratch->state().set_activity("building the project");
    evaluator().original();
    const Store store{Header{}};
    Task task{.stage = Stage::working, .mandate = {.title = "Write a benchmark"}};
    store.save(task);
    CostBudget no_limit(std::nullopt, 0);
    const Skills skills({}, [](const std::string& /*warning*/) {});
    const Library library{m_own_spec, m_repository, skills, {}};
    const auto use = [&](const std::string& tool, const Json& arguments) {
      m_observer.on_note(fmt::format("{}: {} {}", client.spec.name, tool, excerpt(text_field(arguments, "path"), 80)));
      return tool == "read" || tool == "search" ? consult(tool, arguments, *m_draft, library, client.brief_bytes() / 3)
                                                : this->use(tool, arguments);
    };
    const auto failure = Conversation({task, store, no_limit, client},
                                      {system_text("benchmark", {}, skills, client.brief_bytes()),
                                       brief(client.brief_bytes()),
                                       {"read", "search", "write", "edit", "run", "try_benchmark", "submit_benchmark"},
                                       client.spec.turns,
                                       use})
                             .run();
    if (failure)
      throw Error(Fault::machine, "{} wrote no benchmark that works: {}. Try again, or give one with --bench",
                  client.spec.name, failure->detail);
    result = m_tried;
    result.notes.push_back(
        fmt::format("{} wrote the benchmark in {}/, in {}. Read it, as it decides what gets faster, and commit it",
                    client.spec.name, k_benchmark_folder, count_of(store.bill_of_task(task.id).requests, "request")));
    std::ranges::copy(reach_notes(), std::back_inserter(result.notes));
    return files();
  }

 private:
  Evaluator& evaluator() { return m_scratch->executor().evaluator(); }

  [[nodiscard]] ConfigProposal with_commands(const std::string& build, const std::string& bench) const {
    ConfigProposal proposal = m_proposal;
    proposal.bench = {.command = bench, .why = "a model wrote it"};
    std::erase(proposal.missing, "bench");
    if (!build.empty()) {
      proposal.build = proposal.build.empty() ? build : fmt::format("({}) && {}", proposal.build, build);
      std::erase(proposal.missing, "build");
    }
    const auto reaches_it = [](const std::string& pattern) { return pattern.starts_with("**"); };
    if (std::ranges::any_of(proposal.edit, reaches_it))
      proposal.edit.push_back(fmt::format("!{}/**", k_benchmark_folder));
    return proposal;
  }

  void open_scratch(const ConfigProposal& proposal, const std::string& commit) {
    m_project.fix_config(config_text(proposal) + m_model_table);
    auto configuration = std::make_unique<Configuration>(m_project, SpecContext{.uses_models = true});
    m_scratch.reset();
    m_configuration = std::move(configuration);
    m_configuration->spec.budget = {};
    Header header = first_header(m_project, m_configuration->spec);
    header.base = commit;
    m_scratch.emplace(m_project, m_configuration->spec, header, "init", m_observer);
    m_scratch->state().budget().allow({{INFINITY, INFINITY}});
  }

  [[nodiscard]] std::string tree() const {
    const std::string patch = m_draft->patch();
    return patch.empty() ? m_base : m_repository.apply(m_base, patch).value();
  }

  [[nodiscard]] std::map<std::string, std::string> files() const {
    std::map<std::string, std::string> all;
    for (const FileChange& file : m_repository.changes(m_base, tree())) all[file.path] = m_repository.blob(file.blob);
    return all;
  }

  [[nodiscard]] std::string brief(size_t bytes) const {
    Strings paths;
    std::string readme;
    for (const FileChange& file : m_repository.files(m_base)) {
      paths.push_back(file.path);
      if (readme.empty() && file.mode.starts_with("100") && lower(file.path).starts_with("readme"))
        readme = as_data(file.path, clipped(m_repository.blob(file.blob), bytes / 3));
    }
    Brief text(bytes);
    text.add("The project", 0.1,
             fmt::format("Setup: `{}`\nBuild: `{}`\nCheck: `{}`\nVariables: {}\nThe optimiser may edit: {}\n",
                         m_proposal.setup, m_proposal.build, m_proposal.check, join(m_proposal.env, " "),
                         join(m_proposal.edit, " ")));
    text.add("Its files", 0.3, join(paths, " "));
    text.add("Its README", 0.4, readme);
    return text.text();
  }

  ToolText use(const std::string& tool, const Json& arguments) {
    if (tool == "edit" || tool == "write") return revise(tool, arguments, *m_draft);
    if (tool == "run") return run_command(text_field(arguments, "command"));
    const std::string build(trim(text_field(arguments, "build")));
    const std::string bench(trim(text_field(arguments, "bench")));
    if (bench.empty() || files().empty())
      return tl::unexpected<std::string>("Write the benchmark first, and give `bench`.");
    if (const std::string key = join({tree(), build, bench}, "\n"); std::exchange(m_tried_key, key) != key) {
      m_tried = with_commands(build, bench);
      m_result = try_benchmark();
    }
    return m_result;
  }

  ToolText run_command(const std::string& command) try {
    std::string whole;
    for (const auto& [path, text] : files())
      whole += fmt::format("mkdir -p {} && printf %s {} >{}\n", shell_quote(fs::path(path).parent_path().string()),
                           shell_quote(text), shell_quote(path));
    whole += command;
    if (whole.size() > 100'000 || contains(whole, {"\0", 1}))
      return tl::unexpected<std::string>("The command and your files may have 100 kB of text in all.");
    const auto finished = evaluator().execute({whole, evaluator().original().version.candidate, 120, true});
    if (!finished) return tl::unexpected(finished.error().detail);
    return fmt::format("{}{}[{} after {}]", finished->out, finished->err, finished->succeeded() ? "done" : "failed",
                       format_duration(finished->wall));
  } catch (const Error& error) {
    return as_tools_error(error);
  }

  static ToolText as_tools_error(const Error& error) {
    if (error.fault() != Fault::baseline) throw error;
    return tl::unexpected<std::string>(error.what());
  }

  // In a campaign of its own, as `arbor run` will.
  ToolText try_benchmark() try {
    open_scratch(m_tried, m_repository.commit(tree(), m_repository.head(), "A benchmark\n"));
    Evaluator& own = m_scratch->calibrated(Scope::unchecked, std::nullopt);
    const Baseline& baseline = own.baseline();
    m_profile = own.profile(own.original().version.candidate).value_or(Profile{});
    std::string text;
    for (const auto& [name, value] : baseline.metrics) text += fmt::format("{}: {:.4g}\n", name, value);
    text += "\n" + describe(m_profile, 30) + "\n" + join(reach_notes(), "\n");
    const double seconds = baseline.metrics.at("time");
    const char* fault = !baseline.output || !baseline.output->follows_seed
                            ? "Its output does not follow ARBOR_SEED, or varies with one seed."
                        : seconds < k_shortest_benchmark     ? "It is too short."
                        : seconds > k_longest_benchmark      ? "It is too long."
                        : m_profile.harness > k_most_harness ? "Most of its time is outside the project's code."
                                                             : nullptr;
    return fault == nullptr ? ToolText(text) : tl::unexpected(fmt::format("{}\n\n{}", fault, text));
  } catch (const Error& error) {
    open_scratch(with_commands("", "true"), m_repository.head());  // so that `run` still works
    return as_tools_error(error);
  }

  [[nodiscard]] Strings reach_notes() const {
    constexpr size_t k_most_listed = 12;
    std::map<std::string, double> shares;
    for (const FileChange& file : m_repository.files(m_base)) {
      if (m_configuration->spec.is_editable(file.path) && !file.path.ends_with(".h")) shares[file.path];
    }
    for (const Bottleneck& function : m_profile.finest()) {
      for (const HotLine& line : function.lines) {
        if (m_configuration->spec.is_editable(line.file) && m_repository.resolve(m_base + ":" + line.file))
          shares[line.file] += function.share / static_cast<double>(function.lines.size());
      }
    }
    std::vector<std::pair<std::string, double>> ranked(shares.begin(), shares.end());
    std::ranges::stable_sort(ranked, std::greater(), [](const auto& file) { return file.second; });
    Strings reached;
    Strings missed;
    for (const auto& [path, share] : ranked) {
      Strings& list = share > 0 ? reached : missed;
      if (list.size() < k_most_listed)
        list.push_back(share > 0 ? fmt::format("{} ({:.0f}%)", path, 100 * share) : path);
    }
    if (reached.empty()) return {};
    return {fmt::format("{:.0f}% of the benchmark's time is in calls into the project, and its self time is in ",
                        100 * (1 - m_profile.harness)) +
            join(reached, ", ") + (missed.empty() ? "" : ". It spends none in " + join(missed, ", "))};
  }

  Project m_project;
  const Repository& m_repository;
  ConfigProposal m_proposal;
  std::string m_model_table;
  Observer& m_observer;
  std::string m_base;
  Spec m_own_spec;
  std::optional<Draft> m_draft;
  std::unique_ptr<Configuration> m_configuration;
  std::optional<ScratchCampaign> m_scratch;
  std::string m_tried_key;
  ConfigProposal m_tried;
  ToolText m_result;
  Profile m_profile;
};

}  // namespace

std::map<std::string, std::string> write_benchmark(const Project& project, ConfigProposal& proposal,
                                                   const std::string& model_table, Observer& observer) {
  if (fs::exists(fs::symlink_status(project.repository().root() / k_benchmark_folder)))
    throw Error(Fault::usage, "{}/ is there already. Give its command with --bench, or remove it", k_benchmark_folder);
  return BenchmarkWriter(project, proposal, model_table, observer).write(proposal);
}

}  // namespace arbor
