#include "executor/slurm/wire.h"

#include "store/codec.h"
#include "store/json_fields.h"

namespace arbor {
namespace {

std::string head_for(std::string_view content) {
  return "arbor:" + digest(content);
}

}  // namespace

// NOLINTBEGIN: the library's macros
ARBOR_FIELDS(Allowance, runs, until)
ARBOR_FIELDS_AND(Run, nlohmann_json_j["sample"] = encode(nlohmann_json_t.sample),
                 nlohmann_json_t.sample = decode<Sample>(nlohmann_json_j.at("sample").get<std::string>()), output,
                 units, form, complaint, escaped, start_seconds, accuracy_seconds, results, tool, errors, files)
ARBOR_FIELDS(Slices, incumbent, candidate, cores, first, most_seconds)
ARBOR_FIELDS(Stops, after, seconds, repeats)
ARBOR_FIELDS(Finished, ending, code, wall, out, err, artifact, collected)
ARBOR_FIELDS(Gpu, device, index, id, name, memory, used, capability, architecture)
// NOLINTEND

// CBOR, as output need not be Unicode. Its reader has no limits, so a digest keeps damaged lines from it.
std::string line_of(const Packet& packet) {
  std::string bytes;
  Packet::to_cbor(packet, bytes);
  const std::string escaped = replace_all(replace_all(std::move(bytes), "\\", "\\b"), "\n", "\\n");
  return head_for(escaped) + escaped;
}

std::optional<Packet> packet_in(std::string_view line) {
  const std::string escaped(line.substr(std::min(head_for("").size(), line.size())));
  if (!line.starts_with(head_for(escaped))) return std::nullopt;
  const std::string bytes = replace_all(replace_all(escaped, "\\n", "\n"), "\\b", "\\");
  Packet packet = Packet::from_cbor(bytes, true, false);
  return packet.is_object() ? std::optional(std::move(packet)) : std::nullopt;
}

Packet packet_of(const std::optional<Failure>& failure) {
  return failure ? Packet{{"failure", encode(*failure)}} : Packet::object();
}

std::optional<Failure> failure_in(const Packet& packet) {
  return packet.contains("failure") ? std::optional(decode<Failure>(packet["failure"].get<std::string>()))
                                    : std::nullopt;
}

Packet packet_of(const Judgement& judgement) {
  if (judgement) return {{"verdict", encode(*judgement)}};
  const FailedRun& halt = judgement.error();
  return {{"failure", encode(halt.failure)}, {"seed", halt.seed}, {"by_original", halt.by_original}};
}

Judgement judgement_in(const Packet& packet) {
  if (const auto failure = failure_in(packet))
    return tl::unexpected(FailedRun{Side::incumbent, *failure, packet.at("seed"), packet.at("by_original")});
  return decode<Verdict>(packet.at("verdict").get<std::string>());
}

}  // namespace arbor
