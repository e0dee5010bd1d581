#pragma once

#include "campaign/export/export.h"
#include "campaign/summary.h"

namespace arbor {

using UnitNames = std::map<std::string, std::string>;  // by metric

// All that `show` says of one node.
struct NodeDetails {
  Node node;
  std::string diff;
  std::vector<Pair> pairs;
  std::string metric;
  Bill bill;
  UnitNames units;
};

NodeDetails details_of(const Node& node, const Store& store, const Summary& summary,
                       const std::map<NodeId, Bill>& bills);
// Of the benchmark that judged `node`.
UnitNames units_of(const Node& node, const Header& header);

std::string_view name_of(Speaker speaker);
// How to have a setting without Arbor.
std::string usage_line(const Setting& setting);
std::string metric_text(const std::string& name, double value, const UnitNames& units);
// "not checked: guards_work, work_done", with those that fail before it; empty if all six hold.
std::string reservations_of(const Claims& claims);
// All six for a version that was kept, and for any other those that were examined.
Claims claims_worth_showing(const Node& node);
// A load on a server gives some thirty numbers. --json has them all.
Metrics worth_showing(Metrics metrics, const Spec& spec);
// Of what the best version still has of `node`.
std::string title_of(const Keep& keep, const Node& node);
// With no effect where the proof has none for it.
Share share_for(const Keep& keep, const std::optional<Proof>& proof);
// What to do to have the best version without Arbor. There must be a keep.
Strings usage_lines(const Summary& summary);

// Each kept change's part of the whole gain, by the logs of their gains; nothing where it was not measured.
std::optional<double> share_of(const Share& share, const Proof& proof);

// "$0.42 (3 requests; 12,000 tokens in, 9,000 of them cached, and 800 out)", or "an unknown cost (...)".
std::string describe(const Bill& bill);

}  // namespace arbor
