#include "profile/pprof.h"

#include <algorithm>
#include <map>
#include <protozero/pbf_reader.hpp>
#include <stdexcept>

#include "profile/ranking.h"

namespace arbor {
namespace {

using protozero::pbf_reader;
using protozero::pbf_wire_type;

// The values of a message's integer field, which may be repeated, and then packed or not.
std::vector<uint64_t> pprof_integers(pbf_reader message, uint32_t field) {
  std::vector<uint64_t> values;
  while (message.next(field)) {
    if (message.wire_type() == pbf_wire_type::varint) {
      values.push_back(message.get_uint64());
    } else if (message.wire_type() == pbf_wire_type::length_delimited) {
      for (const uint64_t value : message.get_packed_uint64()) values.push_back(value);
    } else {
      message.skip();
    }
  }
  return values;
}

// Of a field that has one value; 0 if it is absent.
uint64_t pprof_integer(pbf_reader message, uint32_t field) {
  return message.next(field, pbf_wire_type::varint) ? message.get_uint64() : 0;
}

// The numbers are those of profile.proto.
struct PprofTables {
  enum Field : uint8_t {
    k_sample_type = 1,
    k_sample,
    k_mapping,
    k_location,
    k_function,
    k_string,
    k_default_type = 14
  };

  explicit PprofTables(pbf_reader profile) : default_type(pprof_integer(profile, k_default_type)) {
    while (profile.next()) {
      if (profile.wire_type() != pbf_wire_type::length_delimited) {
        profile.skip();
        continue;
      }
      const uint32_t field = profile.tag();
      const protozero::data_view bytes = profile.get_view();
      const auto integer = [&](uint32_t inner) { return pprof_integer(pbf_reader(bytes), inner); };
      if (field == k_string) strings.emplace_back(bytes.data(), bytes.size());
      if (field == k_sample_type) types.push_back(integer(1));
      if (field == k_mapping) files[integer(1)] = integer(5);
      if (field == k_function) functions[integer(1)] = integer(2);
      if (field != k_location) continue;
      pbf_reader lines(bytes);  // the first is the innermost of those inlined
      const bool has_line = lines.next(4, pbf_wire_type::length_delimited);
      locations[integer(1)] = {has_line ? pprof_integer(lines.get_message(), 1) : 0, integer(2)};
    }
  }

  uint64_t default_type;
  std::vector<std::string_view> strings;
  std::vector<uint64_t> types;
  std::map<uint64_t, uint64_t> files, functions;                // id -> string
  std::map<uint64_t, std::pair<uint64_t, uint64_t>> locations;  // id -> function, mapping
};

Profile ranked_pprof(pbf_reader profile) {
  PprofTables tables(profile);
  const auto chosen = std::ranges::find(tables.types, tables.default_type);
  const size_t column =
      chosen == tables.types.end() ? tables.types.size() - 1 : static_cast<size_t>(chosen - tables.types.begin());
  std::map<uint64_t, double> leaves;
  while (profile.next(PprofTables::k_sample, pbf_wire_type::length_delimited)) {
    const pbf_reader sample = profile.get_message();
    const std::vector<uint64_t> stack = pprof_integers(sample, 1);  // leaf first
    const std::vector<uint64_t> values = pprof_integers(sample, 2);
    if (!stack.empty() && column < values.size())
      leaves[stack[0]] += static_cast<double>(static_cast<int64_t>(values[column]));
  }
  Ranking ranking;
  for (const auto& [location, weight] : leaves) {
    const auto [function, mapping] = tables.locations[location];
    ranking.add(tables.strings.at(tables.functions[function]), tables.strings.at(tables.files[mapping]), weight);
  }
  return ranking.profile("a pprof profile");
}

}  // namespace

ParsedProfile read_pprof(std::string_view bytes) {
  constexpr const char* k_damaged = "it is cut off, damaged or of an unknown kind; expected a pprof profile";
  try {
    Profile profile = ranked_pprof({bytes.data(), bytes.size()});
    if (!profile.bottlenecks.empty()) return profile;
  } catch (const protozero::exception&) {
    return tl::unexpected<std::string>(k_damaged);
  } catch (const std::out_of_range&) {  // a name that is not among its strings
    return tl::unexpected<std::string>(k_damaged);
  }
  return tl::unexpected<std::string>("it has no samples; expected a pprof profile with some");
}

}  // namespace arbor
