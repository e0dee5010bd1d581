#include "workload/server/live_profiler.h"

#include <fmt/core.h>
#include <re2/re2.h>

#include <algorithm>

#include "base/interrupt.h"
#include "base/resources.h"
#include "profile/readers.h"
#include "profile/samples.h"
#include "workload/profiler.h"

namespace arbor {
namespace {

constexpr double k_seconds_to_write = 600;  // a trace of gigabytes takes minutes
constexpr double k_least_sampled = 2;       // seconds of load, for a tool that needs a moment to attach

class LiveProfiler {
 public:
  LiveProfiler(Commands& commands, ServerPool& pool, const QuestionMaker& questions, const Version& version)
      : m_commands(commands),
        m_pool(pool),
        m_questions(questions),
        m_version(version),
        m_checkout(m_commands.checkouts().named(version.build->checkout)),
        m_folder(m_commands.checkouts().named("traces").folder),
        m_inside(m_commands.checkouts().inside(m_folder)) {}

  Profile take(const std::optional<EngineProfiler>& engine) {
    if (!m_commands.spec().target.profile.empty()) return by_command();
    const std::vector<Gpu>& gpus = m_pool.gpus();
    Profile profile = engine ? by_engine(*engine) : Profile{};
    const fs::path tool = gpus.empty() ? fs::path() : find_gpu_tool(gpus[0]);
    if (profile.bottlenecks.empty() && !tool.empty()) profile = by_tool(tool);
    if (profile.bottlenecks.empty()) {
      profile = by_sampling();
      if (!gpus.empty())
        profile.diagnosis += " This shows the host only: " +
                             (m_trouble.empty() ? "install nsys or rocprofv3 to see the GPU" : m_trouble) + ".";
    }
    remove_tree(m_folder);
    return profile;
  }

 private:
  static fs::path find_gpu_tool(const Gpu& gpu) {
    return find_program(gpu.device == "cuda" ? "nsys" : "rocprofv3",
                        environment_value("PATH") + ":/usr/local/cuda/bin:/opt/rocm/bin");
  }

  // `is_brief`: one round of requests, as a trace grows with each kernel.
  std::optional<Failure> load(RunningServer& own, bool is_brief = false) {
    LoadSpec load = is_brief ? load_of(m_commands.spec()).one_round() : load_of(m_commands.spec());
    load.rate = load_of(m_commands.spec()).rate;  // a burst would run other batch sizes than the load does
    if (!m_commands.budget().affords(1, 0)) return Failure{Reason::out_of_budget, "the budget ran out"};
    if (!std::exchange(m_is_counted, true)) m_commands.budget().count_run();
    const auto answers = own.server->ask(m_questions.make(load, m_commands.draw_seed()), m_pool.pace(load.concurrency));
    return answers ? std::nullopt : std::optional(answers.error());
  }

  Profile by_command() {
    Profile profile;
    const auto failure = m_pool.use(m_version, Side::incumbent, [&](RunningServer& own) {
      Job job = m_commands.job({"profile", m_commands.spec().target.profile, m_version.candidate, m_checkout,
                                Access::throwaway, Side::incumbent});
      job.collect = job.environment["ARBOR_PROFILE"] = m_commands.checkouts().sandbox().scratch() / "profile";
      job.collect_bytes = k_largest_profile;
      std::optional<Failure> failed;
      const auto keep_busy = [&] { failed ? pause_for(0.01) : void(failed = load(own)); };
      profile = collected_profile(own.server->run_beside(job, keep_busy), "the profile command", m_commands);
      return failed;
    });
    return failure && profile.bottlenecks.empty() ? unavailable_profile(failure->detail) : profile;
  }

  Profile by_sampling() {
    std::string samples;
    const auto failure = m_pool.use(m_version, Side::incumbent, [&](RunningServer& own) {
      Process& process = own.server->process();
      process.pause();
      process.resume(sample_interval_for(m_commands.baseline()));
      auto failed = load(own);
      process.pause();
      samples = process.take_samples();
      return failed;
    });
    if (failure) return unavailable_profile(failure->detail);
    Profile native = rank_samples(
        samples, [&](const fs::path& path) { return m_commands.checkouts().outside(m_checkout, path); }, 0,
        project_files(m_commands));
    const bool has_python =
        std::ranges::any_of(native.libraries, [](const std::string& name) { return contains(name, "python"); });
    // It costs a restart, which is worth it where a person or a model may edit that Python.
    if (!has_python || (!is_mostly_python(native) && m_commands.spec().target.edit.empty())) return native;
    const fs::path program = find_py_spy(native);
    return program.empty() ? native : with_python_names(native, by_tool(program));
  }

  Profile by_engine(const EngineProfiler& engine) {
    Launch launch{engine.args, engine.env};
    for (std::string& word : launch.args) word = replace_all(word, "{folder}", m_inside.string());
    for (auto& [name, value] : launch.variables) value = replace_all(value, "{folder}", m_inside.string());
    return traced("the engine's profiler", launch, [&](RunningServer& own) -> std::optional<Failure> {
      const auto post = [&](const std::string& route) -> std::optional<Failure> {
        const long status = fetch(own.server->endpoint(), route, patience(), "{}").status;
        if (status / 100 == 2) return std::nullopt;
        return Failure{Reason::bench_failed, fmt::format("{} answered HTTP {}", route, status)};
      };
      std::optional<Failure> failure = post(engine.start);
      if (!failure) failure = load(own, true);
      if (!failure) failure = post(engine.stop);
      // Workers may still be writing after the answer.
      uintmax_t size = 0;
      const double start = m_commands.budget().now();
      while (!failure && own.server->process().is_running() &&
             m_commands.budget().now() - start < (size == 0 ? 30 : patience())) {
        const std::vector<fs::path> files = traces();
        const uintmax_t latest = files.empty() ? 0 : fs::file_size(files[0]);
        if (latest > 0 && latest == std::exchange(size, latest)) break;
        pause_for(1);
      }
      return failure;
    });
  }

  // profile-server.sh starts the server under the tool. Files in the folder tell each side where the other is.
  Profile by_tool(const fs::path& tool) {
    // py-spy may lie in a folder that the checkout hides. The others need the files beside them.
    const bool is_py_spy = tool.filename() == "py-spy";
    const fs::path program = is_py_spy ? m_commands.checkouts().inside(tool) : tool;
    Launch launch{.wrapper = {"/bin/sh", "-c", std::string(resources().at("src/workload/server/profile-server.sh")),
                              "sh", program, m_inside}};
    if (is_py_spy) launch.mounts.push_back({Mount::Kind::read_only, {tool}, program});
    return traced(tool.filename(), launch, [&](RunningServer& own) -> std::optional<Failure> {
      // py-spy has no shell left to answer for it, and says so itself.
      const auto has_answered = [&](const std::string& answer) {
        return fs::exists(m_folder / answer) ||
               RE2::PartialMatch(own.server->process().state().out + own.server->process().state().err,
                                 "Wrote raw flamegraph|(?m)^Error: ");
      };
      const auto signal = [&](const char* order, const char* answer) {
        write_file(m_folder / order, "");
        const double until = m_commands.budget().now() + patience();
        while (!has_answered(answer) && own.server->process().is_running() && m_commands.budget().now() < until)
          pause_for(0.02);
      };
      signal(".begin", ".begun");
      const Baseline& baseline = m_commands.baseline();
      const double until = m_commands.budget().now() + std::max(k_least_sampled, baseline.start_seconds / 4);
      const int most_runs = baseline.has_dear_starts() ? 12 : 4;
      std::optional<Failure> failure = load(own, !is_py_spy);
      for (int runs = 1; is_py_spy && !failure && runs < most_runs && m_commands.budget().now() < until &&
                         m_commands.budget().affords(30, 0);
           ++runs)
        failure = load(own);
      signal(".end", ".ended");
      return failure;
    });
  }

  Profile traced(const std::string& source, Launch launch, const ServerPool::Work& work) {
    if (!m_commands.budget().affords(1, m_commands.baseline().start_seconds + m_commands.baseline().run_seconds))
      return {};
    remove_tree(m_folder);
    fs::create_directories(m_folder);
    launch.mounts.push_back({Mount::Kind::writable, {m_folder}, m_inside});
    const auto failure = m_pool.use(m_version, Side::candidate, work, launch);
    m_trouble = fmt::format("{} gave no trace{}", source, failure ? ", as " + failure->detail : "");
    for (const fs::path& path : failure ? std::vector<fs::path>() : traces()) {
      auto profile = read_profile(ByteStream::of_file(path), project_files(m_commands));
      if (!profile) m_trouble = fmt::format("what {} wrote cannot be read: {}", source, profile.error());
      if (!profile || profile->bottlenecks.empty() || (profile->launches == 0 && source != "py-spy")) continue;
      profile->source = source;
      return *profile;
    }
    return {};
  }

  // Largest first. The server wrote them, so no link is followed.
  [[nodiscard]] std::vector<fs::path> traces() const {
    std::multimap<uintmax_t, fs::path, std::greater<>> by_size;
    std::error_code vanished;
    for (const auto& entry : fs::recursive_directory_iterator(m_folder, vanished)) {
      const uintmax_t size = fs::is_regular_file(entry.symlink_status(vanished)) ? entry.file_size(vanished) : 0;
      if (size > 0 && !vanished) by_size.emplace(size, entry.path());
    }
    std::vector<fs::path> paths;
    for (const auto& [size, path] : by_size) paths.push_back(path);
    return paths;
  }

  [[nodiscard]] double patience() const { return std::min(k_seconds_to_write, m_commands.budget().seconds_left() / 2); }

  Commands& m_commands;
  ServerPool& m_pool;
  const QuestionMaker& m_questions;
  const Version& m_version;
  Checkout m_checkout;
  fs::path m_folder, m_inside;
  bool m_is_counted = false;  // a profile is one run, however long the load must go on for it
  std::string m_trouble;      // why the last tracer gave nothing
};

}  // namespace

Profile profile_live(Commands& commands, ServerPool& pool, const QuestionMaker& questions,
                     const std::optional<EngineProfiler>& engine, const Version& version) {
  return LiveProfiler(commands, pool, questions, version).take(engine);
}

}  // namespace arbor
