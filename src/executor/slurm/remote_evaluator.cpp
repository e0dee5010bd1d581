#include "executor/slurm/remote_evaluator.h"

#include "build/build_cache.h"
#include "executor/slurm/wire.h"
#include "store/codec.h"

namespace arbor {
namespace {

Attempt<Run> run_in(const Packet& reply) {
  if (const auto failure = failure_in(reply)) return tl::unexpected(*failure);
  return reply.at("value").get<Run>();
}

Attempt<Version> version_in(const Packet& reply, const Candidate& candidate) {
  if (const auto failure = failure_in(reply)) return tl::unexpected(*failure);
  return Version{candidate, std::make_shared<Build>(unpacked_build(reply.at("value")))};
}

}  // namespace

RemoteLab::RemoteLab(const Spec& spec, const Repository& repository, const fs::path& folder, Meter& meter,
                     const Baseline& baseline, std::map<std::string, bool>& knob_rebuilds, Allocation& allocation,
                     std::string kernel)
    : CommandWorkload(spec, repository, folder, meter, baseline, knob_rebuilds),
      m_allocation(allocation),
      m_kernel(std::move(kernel)) {}

Packet RemoteLab::ask(const char* verb, const std::vector<const Version*>& versions, Packet more) const {
  more["verb"] = verb;
  more["kernel"] = m_kernel;
  more["versions"] = Packet::array();
  for (const Version* version : versions) more["versions"].push_back(encode(version->candidate));
  return m_allocation.ask(more);
}

Attempt<Version> RemoteLab::build_original(const BaseRevision& revision, Strings& warnings) {
  const Packet reply = ask("original", {}, {});
  warnings = reply.at("warnings");
  return version_in(reply, {.tree = revision.tree});
}

Attempt<Version> RemoteLab::build(const Candidate& candidate, const Version& from) {
  if (candidate == from.candidate) return from;
  return version_in(ask("build", {&from}, {{"candidate", encode(candidate)}}), candidate);
}

std::optional<Failure> RemoteLab::check(const Version& version, Seed seed) {
  return failure_in(ask("check", {&version}, {{"seed", seed}}));
}

Attempt<Run> RemoteLab::run(const Version& version, Seed seed, Side side, bool warm_up) {
  return run_in(ask("run", {&version}, {{"seed", seed}, {"side", side}, {"warm_up", warm_up}}));
}

std::optional<Finished> RemoteLab::run_first_calls(const Version& version, Seed seed, Side side,
                                                   const std::string& tool) {
  const Packet reply = ask("first_calls", {&version}, {{"seed", seed}, {"side", side}, {"tool", tool}});
  return reply.contains("value") ? std::optional(reply["value"].get<Finished>()) : std::nullopt;
}

std::optional<RunPair> RemoteLab::lockstep(const Version& incumbent, const Version& candidate, Seed seed,
                                           const Slices& slices) {
  const Packet reply = ask("lockstep", {&incumbent, &candidate}, {{"seed", seed}, {"slices", slices}});
  return reply.contains("value") ? std::optional(RunPair{reply["value"].at(0), reply["value"].at(1)}) : std::nullopt;
}

std::optional<Run> RemoteLab::run_with_stops(const Version& version, Seed seed, const Stops& stops) {
  const Packet reply = ask("run_with_stops", {&version}, {{"seed", seed}, {"stops", stops}});
  return reply.contains("value") ? std::optional(reply["value"].get<Run>()) : std::nullopt;
}

bool RemoteLab::ignores_editable_code(const Version& original) {
  return ask("ignores_editable_code", {&original}, {}).value("value", false);
}

Profile RemoteLab::profile(const Version& version) {
  const Packet reply = ask("profile", {&version}, {});
  return reply.contains("value") ? decode<Profile>(reply["value"].get<std::string>()) : Profile{};
}

Finished RemoteLab::execute(const std::string& command, const Version& version, double seconds) {
  return ask("execute", {&version}, {{"command", command}, {"seconds", seconds}}).value("value", Finished{});
}

Finished RemoteLab::execute_for_model(const std::string& command, const Version& version, double seconds) {
  return ask("execute_for_model", {&version}, {{"command", command}, {"seconds", seconds}}).value("value", Finished{});
}

std::vector<Gpu> RemoteLab::gpus() const {
  return workshop().spec.serve ? ask("gpus", {}, {}).at("value").get<std::vector<Gpu>>() : std::vector<Gpu>();
}

bool RemoteLab::takes_args() const {
  return workshop().spec.serve && ask("takes_args", {}, {}).at("value");
}

std::string RemoteLab::help() {
  return ask("help", {}, {}).at("value");
}

Attempt<Run> RemoteLab::load(const Version& version, Seed seed, Side side, int64_t concurrency) {
  return run_in(ask("load", {&version}, {{"seed", seed}, {"side", side}, {"concurrency", concurrency}}));
}

void RemoteLab::renew(Side side) {
  ask("renew", {}, {{"side", side}});
}

bool RemoteLab::fit_together() const {
  return ask("fit_together", {}, {}).at("value");
}

bool RemoteLab::is_up(const Version& version, Side side) const {
  return ask("is_up", {&version}, {{"side", side}}).value("value", false);
}

double RemoteLab::accuracy_of(const Version& version) {
  return ask("accuracy_of", {&version}, {}).value("value", 0.0);
}

std::optional<Failure> RemoteLab::audit(const Version& incumbent, const Version& candidate) {
  return failure_in(ask("audit", {&incumbent, &candidate}, {}));
}

}  // namespace arbor
