#include "executor/slurm/wire.h"

#include "build/build_cache.h"

namespace arbor {
namespace {

// A job of an earlier release has another head, so that its result counts as lost.
std::string head_for(std::string_view content) {
  return "arbor2:" + digest(content);
}

}  // namespace

// NOLINTBEGIN: the library's macros
ARBOR_HAS_FIELDS(Claim)
ARBOR_HAS_FIELDS(Effect)
ARBOR_HAS_FIELDS(Roofline)
ARBOR_HAS_FIELDS(Verdict)

ARBOR_FIELDS(Cost, runs, seconds)
ARBOR_FIELDS(Allowance, usual, stretched)
ARBOR_FIELDS(Calibration, warnings, roofline)
ARBOR_FIELDS(EvalRequest, purpose, incumbent, candidate, checks, pairs, lockstep_pairs, seed, most_seconds, most_runs,
             earlier, claims, may_lockstep, incumbent_breaks_limits, screen_against, ignores_output)
ARBOR_FIELDS(FailedRun, side, failure, seed, step, by_original)
ARBOR_FIELDS(CaseResult, name, difference, effect, before, after)
ARBOR_FIELDS(Evaluation, verdict, failed, pairs, cases, contradicts_lockstep)
ARBOR_FIELDS(Finished, ending, code, wall, out, err, artifact, collected)
ARBOR_FIELDS(Gpu, device, index, id, name, memory, used, capability, architecture)
ARBOR_FIELDS_AND(Version, nlohmann_json_j["build"] = packed(*nlohmann_json_t.build),
                 nlohmann_json_t.build = std::make_shared<Build>(unpacked_build(nlohmann_json_j.at("build"))),
                 candidate)
ARBOR_FIELDS(Original, version, warnings, products, confinement, has_overlays, gpus, takes_args, repeats_prompts)
ARBOR_FIELDS(ShellCommand, text, candidate, seconds, is_models)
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

}  // namespace arbor
