// What Arbor has written itself, and may find damaged: stored records, a cluster's packets, exported lessons.

#include <nlohmann/json.hpp>

#include "executor/slurm/wire.h"
#include "knowledge/knowledge_base.h"
#include "parsers/targets.h"
#include "store/codec.h"

namespace arbor::parsers {
namespace {

template <typename Record>
bool stored(const std::string& input) {
  Node carrier;
  carrier.action.change.patches = {input};
  REQUIRE(unrefused([&] { return decode<Node>(encode(carrier)); }).action.change.patches == Strings{input});
  const std::string text = encode(decode<Record>(input));
  REQUIRE(unrefused([&] { return encode(decode<Record>(text)); }) == text);
  return true;
}

Node node_seed() {
  Node node{.id = 7, .parent = 3};
  node.action = {.title = "Tile", .change = {.patches = {"-a\n+\xFF\n"}}, .sources = {1, 2}};
  node.candidate.knobs = {{"BATCH", "8"}};
  node.verdict = Verdict{.reason = Reason::no_gain, .effect = Effect{}, .metrics = {{"time", 1.5}}};
  return node;
}

bool wire(const std::string& input) {
  const Packet packet = Finished{.out = input};
  const std::string line = line_of(packet);
  REQUIRE(!contains(line, "\n") && packet_in(line) == packet);
  REQUIRE(!packet_in(line.substr(0, line.size() - 1 - input.size() / 2)));
  const auto read = packet_in(input);
  if (read) REQUIRE(line_of(*read) == input);
  return true;
}

bool lessons(const std::string& input) {
  const KnowledgeBase knowledge(":memory:");
  const std::string before = knowledge.exported();
  try {
    std::ignore = knowledge.import(input, "lessons.json");
  } catch (const Error&) {
    REQUIRE(knowledge.exported() == before);  // whole or not at all
    throw;
  }
  REQUIRE(unrefused([&] { return knowledge.import(knowledge.exported(), "again.json"); }) == 0);
  return true;
}

constexpr const char* k_lessons = R"({"arbor_knowledge": 1, "campaigns": [
{"id": "c1", "fingerprint": {"name": "app", "knobs": ["BATCH"], "cores": 2},
"outcomes": [{"node": 1, "title": "t", "knobs": {"BATCH": "8"}, "value": 0.1, "runs": 12, "gain_ratio": null}],
"lessons": [{"key": "k", "kind": "failure", "text": "It crashes.", "advantage": 0.0, "checks": {"c2": 1},
"conditions": [{"name": "BATCH", "relation": ">=", "value": "64"}]}]}
]})";

}  // namespace

ParserTargets record_targets() {
  return {
      {"stored_node", stored<Node>, {encode(node_seed())}},
      {"stored_header", stored<Header>, {encode(Header{.base = "abc", .baseline = Baseline{}, .proof = Proof{}})}},
      {"wire",
       wire,
       {line_of({{"call", "run"}, {"seed", 7}, {"out", "a\\n\n\xFF"}, {"cores", {0, 1.5}}})},
       {"arbor:\x9B\x7F\xFF\xFF\xFF\xFF\xFF\xFF\xFF"}},
      {"lessons", lessons, {k_lessons}, {replace_all(k_lessons, R"("node": 1)", R"("node": 2147483647)")}},
  };
}

}  // namespace arbor::parsers
