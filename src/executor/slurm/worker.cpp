#include "executor/slurm/worker.h"

#include <fmt/format.h>

#include <iostream>

#include "base/error.h"
#include "base/interrupt.h"
#include "exec/lock.h"
#include "executor/local/local_evaluator.h"
#include "executor/slurm/wire.h"

namespace arbor {
namespace {

// Slurm signals all of a job's processes, so a command may be seen to die just before the worker hears of it.
constexpr double k_seconds_to_hear = 0.5;

template <typename T>
Packet packet_of(const Attempt<T>& attempt) {
  return attempt ? Packet{{"value", *attempt}} : Packet{{"failure", attempt.error()}};
}

void say(const Packet& packet) {
  std::cout << line_of(packet) << std::endl;
}

class Worker {
 public:
  Worker(const Packet& first, const ReadSpec& read)
      : m_repository(first.at("repository").get<std::string>()),
        m_header(first.at("header").get<Header>()),
        m_spec(read(m_repository, first.at("file"), m_header, first.at("replay"))),
        m_folder(first.at("folder").get<std::string>()) {}

  // Each node keeps warm checkouts of its own. A job that Slurm has given up for lost may still be using them.
  void take_folder_of_node() {
    const fs::path campaign = m_folder;
    for (int spare = 0; !m_lock; ++spare) {
      m_folder = campaign / "nodes" / fmt::format("{}-{}", environment_value("SLURMD_NODENAME"), spare);
      fs::create_directories(m_folder);
      m_lock = Lock::take(m_folder, campaign.filename(), "work");
    }
  }

  // From now on, it says each run and each pair as it comes.
  void report_progress() {
    m_budget.on_run = [] { say({{"run", true}}); };
    m_on_pair = [](const Pair& pair) { say({{"pair", pair}}); };
  }

  Packet answer(const Packet& packet) {
    const auto latest = packet.at("header").get<Header>();
    m_header.baseline = latest.baseline;
    for (const auto& [kernel, baseline] : latest.micro_baselines) m_header.micro_baselines[kernel] = baseline;
    const std::string kernel = packet.at("kernel");
    Evaluator& evaluator =
        m_evaluators.try_emplace(kernel, m_spec, kernel, m_header, m_repository, m_folder, m_budget).first->second;
    m_budget.allow(packet.at("allowance"));
    {
      const Deadline none(m_budget, INFINITY);  // the original was built once within the budget already
      evaluator.original();
    }
    const double start = m_budget.now();
    Packet reply = serve(evaluator, packet.at("verb"), packet.at("request"));
    reply.update({{"baseline", evaluator.baseline()},
                  {"runs", m_budget.runs()},
                  {"seconds", m_budget.now() - start},
                  {"knob_rebuilds", m_header.knob_rebuilds},
                  {"lockstep_misleads", m_header.lockstep_misleads}});
    return reply;
  }

 private:
  Packet serve(Evaluator& evaluator, const std::string& verb, const Packet& request) const {
    if (verb == "original") return {{"value", evaluator.original()}};
    if (verb == "calibrate") return {{"value", evaluator.calibrate(request)}};
    if (verb == "evaluate") return {{"value", evaluator.evaluate(request, m_on_pair)}};
    if (verb == "build") return packet_of(evaluator.build(request));
    if (verb == "profile") return packet_of(evaluator.profile(request));
    if (verb == "execute") return packet_of(evaluator.execute(request));
    return {{"value", evaluator.help()}};
  }

  Repository m_repository;
  Header m_header;
  Spec m_spec;
  fs::path m_folder;
  SteadyClock m_clock;
  Tree m_no_tree;
  Budget m_budget{m_spec, m_header.baseline, m_no_tree, m_clock};
  OnPair m_on_pair;
  std::optional<Lock> m_lock;
  std::map<std::string, LocalEvaluator> m_evaluators;
};

}  // namespace

void work_on_order(const fs::path& folder, const ReadSpec& read) {
  const auto order = packet_in(read_user_file(folder / "order", SIZE_MAX - 1));
  if (!order)
    throw Error(Fault::usage, "{} holds no order. `arbor work` is only for the jobs that Arbor submits",
                folder.string());
  Worker worker(*order, read);
  worker.take_folder_of_node();
  const Packet result = worker.answer(*order);
  stop_if_interrupted();
  write_file(folder / "result", line_of(result));
}

void work_on_requests(const ReadSpec& read) {
  say(Packet::object());
  std::optional<Worker> worker;
  for (std::string line; std::getline(std::cin, line);) {
    const auto request = packet_in(line);
    if (!request) throw Error(Fault::usage, "that is no request. `arbor work` is only for the jobs that Arbor submits");
    try {
      if (!worker) worker.emplace(*request, read).report_progress();
      const Packet reply = worker->answer(*request);
      if (reply.contains("failure") || request->at("verb") == "evaluate") pause_for(k_seconds_to_hear);
      say(reply);
    } catch (const Error& error) {
      pause_for(k_seconds_to_hear);
      say({{"error", error.what()}, {"fault", error.fault()}});
    }
  }
}

}  // namespace arbor
