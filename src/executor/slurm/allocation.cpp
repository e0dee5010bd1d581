#include "executor/slurm/allocation.h"

#include <re2/re2.h>

#include "base/error.h"
#include "base/interrupt.h"
#include "base/units.h"

namespace arbor {
namespace {

constexpr int k_most_failures_in_a_row = 6;
constexpr double k_least_patience = 60;
constexpr double k_idle_seconds = 10;

}  // namespace

Allocation::Allocation(CampaignState& state, const Repository& repository, const fs::path& folder)
    : m_repository(repository),
      m_folder(folder),
      m_state(state),
      m_slurm(*state.spec().cluster, state.header().id, state.spec().sandbox.withheld),
      m_command{fs::read_symlink("/proc/self/exe"), "work"},
      m_log(folder / "allocation.log") {
  m_slurm.cancel_interactive();  // one that a kill left behind would share its checkouts
}

void Allocation::release() {
  if (m_channel && !is_interrupted()) m_channel->await_end(5);
  m_channel.reset();
}

void Allocation::release_if_idle() {
  if (m_state.budget().now() - m_used_at > k_idle_seconds) release();
}

void Allocation::await_node() {
  const double patience = m_patience.value_or(
      m_state.is_budgeted() ? std::max(m_state.budget().left().seconds, k_least_patience) : INFINITY);
  for (const double start = m_state.budget().now(); !m_channel->speaks_within(0.5); m_state.save()) {
    // With a keep, a stop needs the node for its proof.
    if (m_state.tree().keeps().empty() && m_state.is_told_to_stop())
      throw Error(Fault::interrupted, "it was told to stop while it waited for a node");
    if (m_state.budget().now() - start > patience)
      throw Error(Fault::machine,
                  "the cluster gave no node in {}. See `squeue`, and choose another partition or a longer time under "
                  "[budget]. Nothing is lost",
                  format_duration(patience));
  }
}

Packet Allocation::completed(Packet request) const {
  Header header = m_state.header();
  header.proof.reset();
  request.update({{"repository", m_repository.root().string()},
                  {"folder", m_folder.string()},
                  {"file", m_state.spec().file},
                  {"replay", m_state.spec().team.replay},
                  {"header", header}});
  request.emplace("allowance", m_state.budget().allowance());
  return request;
}

void Allocation::learn_from(const Packet& reply) {
  Header& header = m_state.header();
  header.knob_rebuilds.merge(reply.at("knob_rebuilds").get<std::map<std::string, bool>>());
  header.lockstep_misleads = header.lockstep_misleads || reply.at("lockstep_misleads");
}

std::optional<Packet> Allocation::exchange(Packet& request, const OnPair& on_pair) {
  const auto next_packet = [&]() -> std::optional<Packet> {
    while (const auto line = m_channel->receive()) {
      auto packet = packet_in(*line);
      if (packet && packet->contains("run")) {
        m_state.budget().count_run();
      } else if (packet && packet->contains("pair")) {
        request["request"]["earlier"].push_back(packet->at("pair"));
        if (on_pair) on_pair(packet->at("pair").get<Pair>());
      } else if (packet) {
        return packet;
      }
    }
    return std::nullopt;
  };
  if (!m_channel) {
    m_state.set_activity("waiting for a node of the cluster");
    m_channel = m_slurm.interact(m_command, m_log);
    await_node();
    if (!next_packet()) return std::nullopt;  // its greeting
    m_state.set_activity("working on a node of the cluster");
  }
  return m_channel->send(line_of(completed(request))) ? next_packet() : std::nullopt;
}

Packet Allocation::ask(Packet request, const OnPair& on_pair) {
  for (int failures = 0;;) {
    const auto pairs_so_far = [&] {
      return request.value(Packet::json_pointer("/request/earlier"), Packet::array()).size();
    };
    const size_t pairs_before = pairs_so_far();
    if (const auto reply = exchange(request, on_pair)) {
      if (reply->contains("error")) throw Error(reply->at("fault"), "{}", reply->at("error").get<std::string>());
      learn_from(*reply);
      m_used_at = m_state.budget().now();
      return *reply;
    }
    release();
    const std::string log = read_file(m_log);
    Slurm::refuse_if_hopeless(log);
    const bool was_taken_away = RE2::PartialMatch(log, "(?i)node fail|preempt|revoked");
    if (pairs_so_far() > pairs_before) failures = 0;  // a long evaluation may outlast a job's time limit
    if (!was_taken_away && ++failures == k_most_failures_in_a_row) {
      throw Error(Fault::machine,
                  "Arbor cannot work on the cluster:\n{}\nIts nodes must see {} and the repository, and time under "
                  "[cluster] must "
                  "be enough for a build. Nothing is lost: `arbor run` goes on",
                  last_lines(log, 6), m_command[0]);
    }
    m_state.observer().on_note("The cluster's node is gone, so another is taken: " + excerpt(last_lines(log, 1)));
    pause_for(std::min(failures * failures, 10));
  }
}

}  // namespace arbor
