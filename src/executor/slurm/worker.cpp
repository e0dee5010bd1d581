#include "executor/slurm/worker.h"

#include <unistd.h>

#include <deque>
#include <iostream>

#include "base/error.h"
#include "base/interrupt.h"
#include "build/build_cache.h"
#include "evaluate/evaluator.h"
#include "exec/lock.h"
#include "executor/slurm/wire.h"
#include "store/codec.h"

namespace arbor {
namespace {

constexpr size_t k_versions_held = 6;
// Slurm signals all of a job's processes, so a command may be seen to die just before the worker hears of it.
constexpr double k_seconds_to_hear = 0.5;

template <typename T>
T decoded(const Packet& text) {
  return decode<T>(text.get<std::string>());
}

template <typename T, typename Pack>
Packet packet_of(const Attempt<T>& attempt, const Pack& pack) {
  return attempt ? Packet{{"value", pack(*attempt)}} : packet_of(std::optional(attempt.error()));
}

Packet packet_of(const Attempt<Run>& run) {
  return packet_of(run, [](const Run& value) { return Packet(value); });
}

class Worker {
 public:
  explicit Worker(const Packet& first)
      : m_project(Repository(first.at("repository").get<std::string>()), first.at("file").get<std::string>(),
                  first.at("campaign").get<std::string>()),
        m_header(decoded<Header>(first.at("header"))),
        m_spec(m_project.parse_config(m_header.config, load_playbooks(arbor_home() / "playbooks"),
                                      {.model = m_header.given_model, .replay = first.at("replay")})),
        m_meter(m_clock, [] {}),
        m_folder(m_project.folder()) {}

  // Each node keeps warm checkouts of its own. A job that Slurm has given up for lost may still be using them.
  void take_folder_of_node() {
    for (int spare = 0; !m_lock; ++spare) {
      m_folder = m_project.folder() / "nodes" / fmt::format("{}-{}", environment_value("SLURMD_NODENAME"), spare);
      fs::create_directories(m_folder);
      m_lock = Lock::take(m_folder, m_project.name(), "work");
    }
  }

  Packet answer(const Packet& request) {
    const Header latest = decoded<Header>(request.at("header"));
    m_header.baseline = latest.baseline;
    for (const auto& [kernel, baseline] : latest.micro_baselines) m_header.micro_baselines[kernel] = baseline;
    const int64_t runs_before = m_meter.runs();
    const auto from_now = [&](const Allowance& rest) {
      return Allowance{runs_before + std::min(rest.runs, INT64_MAX - runs_before), m_meter.now() + rest.until};
    };
    const Allowance usual = from_now(request.at("usual"));
    const Allowance stretched = from_now(request.at("stretched"));
    m_meter.allow({});  // the original was built once within the budget already
    Station& station = station_for(request.at("kernel"));
    m_meter.allow(usual, stretched);
    Packet reply = request.contains("bout") ? judge(station, decoded<Bout>(request["bout"])) : serve(station, request);
    reply.update({{"runs", m_meter.runs() - runs_before},
                  {"knob_rebuilds", m_header.knob_rebuilds},
                  {"lockstep_misleads", m_header.lockstep_misleads}});
    return reply;
  }

 private:
  Station& station_for(const std::string& kernel) {
    const auto [entry, is_new] =
        m_stations.try_emplace(kernel, Site{m_project, m_spec, m_folder, m_meter, m_header}, kernel);
    if (is_new) m_warnings = entry->second.build_original();
    return entry->second;
  }

  Packet judge(Station& station, const Bout& bout) {
    const double start = m_meter.now();
    Strings pairs;
    Packet reply = packet_of(station.judge(bout, {[&](const Pair& pair) { pairs.push_back(encode(pair)); }}));
    reply.update({{"pairs", pairs}, {"seconds", m_meter.now() - start}});
    return reply;
  }

  // The campaign holds versions too, and their checkouts must not be given to others meanwhile.
  Attempt<Version> held(Station& station, const Candidate& candidate, const Version& from) {
    auto version = station.lab().build(candidate, from);
    if (!version) return version;
    std::erase(m_held, version->build);
    m_held.push_back(version->build);
    if (m_held.size() > k_versions_held) m_held.pop_front();
    return version;
  }

  Packet serve(Station& station, const Packet& request) {
    std::vector<Version> versions;
    for (const Packet& candidate : request.at("versions")) {
      const auto version = held(station, decoded<Candidate>(candidate), station.original());
      if (!version) return packet_of(std::optional(version.error()));
      versions.push_back(*version);
    }
    CommandWorkload& lab = station.lab();
    const std::string verb = request.at("verb");
    const Seed seed = request.value("seed", 0);
    const Side side = request.value("side", Side::candidate);
    if (verb == "original") return {{"value", packed(*station.original().build)}, {"warnings", m_warnings}};
    if (verb == "build")
      return packet_of(held(station, decoded<Candidate>(request.at("candidate")), versions.at(0)),
                       [](const Version& built) { return packed(*built.build); });
    if (verb == "check") return packet_of(lab.check(versions.at(0), seed));
    if (verb == "run") return packet_of(lab.run(versions.at(0), seed, side, request.at("warm_up")));
    if (verb == "first_calls") {
      const auto finished = lab.run_first_calls(versions.at(0), seed, side, request.at("tool"));
      return finished ? Packet{{"value", *finished}} : Packet::object();
    }
    if (verb == "run_with_stops") {
      const auto run = lab.run_with_stops(versions.at(0), seed, request.at("stops"));
      return run ? Packet{{"value", *run}} : Packet::object();
    }
    if (verb == "lockstep") {
      const auto runs = lab.lockstep(versions.at(0), versions.at(1), seed, request.at("slices"));
      return runs ? Packet{{"value", std::vector{runs->incumbent, runs->candidate}}} : Packet::object();
    }
    if (verb == "ignores_editable_code") return {{"value", lab.ignores_editable_code(versions.at(0))}};
    if (verb == "profile") return {{"value", encode(lab.profile(versions.at(0)))}};
    if (verb == "execute")
      return {{"value", lab.execute(request.at("command"), versions.at(0), request.at("seconds"))}};
    if (verb == "execute_for_model")
      return {{"value", lab.execute_for_model(request.at("command"), versions.at(0), request.at("seconds"))}};
    if (verb == "gpus") return {{"value", lab.gpus()}};
    if (verb == "takes_args") return {{"value", lab.takes_args()}};
    if (verb == "help") return {{"value", lab.help()}};

    Servers& servers = *lab.servers();
    if (verb == "load") return packet_of(servers.load(versions.at(0), seed, side, request.at("concurrency")));
    if (verb == "fit_together") return {{"value", servers.fit_together()}};
    if (verb == "is_up") return {{"value", servers.is_up(versions.at(0), side)}};
    if (verb == "accuracy_of") return {{"value", servers.accuracy_of(versions.at(0))}};
    if (verb == "audit") return packet_of(servers.audit(versions.at(0), versions.at(1)));
    servers.renew(side);
    return Packet::object();
  }

  Project m_project;
  Header m_header;
  Spec m_spec;
  SteadyClock m_clock;
  Meter m_meter;
  fs::path m_folder;
  std::optional<Lock> m_lock;
  std::map<std::string, Station> m_stations;
  std::deque<std::shared_ptr<const Build>> m_held;
  Strings m_warnings;
};

}  // namespace

void work_on_order(const fs::path& folder) {
  const auto order = packet_in(read_user_file(folder / "order", SIZE_MAX - 1));
  if (!order)
    throw Error(Fault::usage, "{} holds no order. `arbor work` is only for the jobs that Arbor submits",
                folder.string());
  Worker worker(*order);
  worker.take_folder_of_node();
  const Packet result = worker.answer(*order);
  stop_if_interrupted();
  write_file(folder / "result", line_of(result));
}

void work_as_lab() {
  const auto say = [](const Packet& packet) { std::cout << line_of(packet) << std::endl; };
  say(Packet::object());
  std::optional<Worker> worker;
  for (std::string line; std::getline(std::cin, line);) {
    const auto request = packet_in(line);
    if (!request) throw Error(Fault::usage, "that is no request. `arbor work` is only for the jobs that Arbor submits");
    try {
      if (!worker) worker.emplace(*request);
      const Packet reply = worker->answer(*request);
      if (reply.contains("failure")) pause_for(k_seconds_to_hear);
      say(reply);
    } catch (const Error& error) {
      pause_for(k_seconds_to_hear);
      say({{"error", error.what()}, {"fault", error.fault()}});
    }
  }
}

}  // namespace arbor
