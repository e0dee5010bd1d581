#include "profile/pprof.h"

#include <algorithm>
#include <map>
#include <protozero/pbf_reader.hpp>
#include <stdexcept>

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
      if (field == k_function) functions[integer(1)] = {integer(2), integer(4)};
      if (field != k_location) continue;
      Location& location = locations[integer(1)] = {integer(2)};
      for (pbf_reader lines(bytes); lines.next(4, pbf_wire_type::length_delimited);) {
        const pbf_reader line = lines.get_message();
        location.lines.emplace_back(pprof_integer(line, 1), pprof_integer(line, 2));
      }
    }
  }

  struct Location {
    uint64_t mapping = 0;
    std::vector<std::pair<uint64_t, uint64_t>> lines;  // function and line, the innermost of those inlined first
    std::vector<FrameId> frames;                       // of them, once they are needed
  };

  const std::vector<FrameId>& frames_at(uint64_t id, CallStacks& stacks) {
    Location& location = locations[id];
    if (!location.frames.empty()) return location.frames;
    if (location.lines.empty()) location.lines.emplace_back();
    for (const auto& [function, line] : location.lines) {
      const auto [name, file] = functions[function];
      location.frames.push_back(
          stacks.frame({std::string(strings.at(name)), std::string(strings.at(files[location.mapping])),
                        std::string(strings.at(file)), static_cast<int64_t>(line)}));
    }
    return location.frames;
  }

  uint64_t default_type;
  std::vector<std::string_view> strings;
  std::vector<uint64_t> types;
  std::map<uint64_t, uint64_t> files;                           // id -> string
  std::map<uint64_t, std::pair<uint64_t, uint64_t>> functions;  // id -> the strings of its name and its source
  std::map<uint64_t, Location> locations;
};

Profile ranked_pprof(pbf_reader profile, const ProjectFiles& project) {
  PprofTables tables(profile);
  const auto chosen = std::ranges::find(tables.types, tables.default_type);
  const size_t column =
      chosen == tables.types.end() ? tables.types.size() - 1 : static_cast<size_t>(chosen - tables.types.begin());
  CallStacks stacks(project);
  while (profile.next(PprofTables::k_sample, pbf_wire_type::length_delimited)) {
    const pbf_reader sample = profile.get_message();
    const std::vector<uint64_t> values = pprof_integers(sample, 2);
    if (column >= values.size()) continue;
    std::vector<FrameId> frames;  // the leaf first
    for (const uint64_t location : pprof_integers(sample, 1)) {
      const std::vector<FrameId>& inlined = tables.frames_at(location, stacks);
      const auto count = static_cast<ptrdiff_t>(std::min(inlined.size(), k_deepest_stack - frames.size()));
      frames.insert(frames.end(), inlined.begin(), inlined.begin() + count);
    }
    stacks.add({frames.rbegin(), frames.rend()}, static_cast<double>(static_cast<int64_t>(values[column])));
  }
  return stacks.profile("a pprof profile");
}

}  // namespace

ParsedProfile read_pprof(std::string_view bytes, const ProjectFiles& project) {
  constexpr const char* k_damaged = "it is cut off, damaged or of an unknown kind; expected a pprof profile";
  try {
    Profile profile = ranked_pprof({bytes.data(), bytes.size()}, project);
    if (!profile.bottlenecks.empty()) return profile;
  } catch (const protozero::exception&) {
    return tl::unexpected<std::string>(k_damaged);
  } catch (const std::out_of_range&) {  // a name that is not among its strings
    return tl::unexpected<std::string>(k_damaged);
  }
  return tl::unexpected<std::string>("it has no samples; expected a pprof profile with some");
}

}  // namespace arbor
