#include "profile/pprof.h"

#include <algorithm>
#include <map>

#include "profile/ranking.h"

namespace arbor {
namespace {

// The fields of one protobuf message, in turn.
class Fields {
 public:
  // `is_damaged` is set where the bytes are no message.
  Fields(std::string_view message, bool& is_damaged) : m_rest(message), m_is_damaged(is_damaged) {}

  bool next() {
    if (m_rest.empty() || m_is_damaged) return false;
    const uint64_t key = varint(m_rest);
    const uint64_t kind = key & 7;
    number = key >> 3;
    value = kind == 0 ? varint(m_rest) : 0;
    const uint64_t length = kind == 2 ? varint(m_rest) : kind == 1 ? 8 : kind == 5 ? 4 : 0;
    m_is_damaged = m_is_damaged || length > m_rest.size() || number == 0 || (kind > 2 && kind != 5);
    m_is_packed = kind == 2;
    bytes = m_rest.substr(0, length);
    m_rest.remove_prefix(bytes.size());
    return !m_is_damaged;
  }

  [[nodiscard]] Fields inner() const { return {bytes, m_is_damaged}; }

  // A repeated integer may be packed or not.
  void append_to(std::vector<uint64_t>& values) {
    if (!m_is_packed) values.push_back(value);
    for (std::string_view rest = bytes; m_is_packed && !rest.empty() && !m_is_damaged;) values.push_back(varint(rest));
  }

  // The first value of an integer field of this field's message; 0 if it has none.
  [[nodiscard]] uint64_t integer(uint64_t wanted) const {
    for (Fields field = inner(); field.next();) {
      if (field.number == wanted) return field.value;
    }
    return 0;
  }

  uint64_t number = 0;
  uint64_t value = 0;
  std::string_view bytes;

 private:
  uint64_t varint(std::string_view& text) {
    uint64_t result = 0;
    for (int shift = 0; shift < 64 && !text.empty(); shift += 7) {
      const auto byte = static_cast<unsigned char>(text[0]);
      text.remove_prefix(1);
      result |= static_cast<uint64_t>(byte & 0x7F) << shift;
      if (byte < 0x80) return result;
    }
    m_is_damaged = true;
    return 0;
  }

  std::string_view m_rest;
  bool& m_is_damaged;
  bool m_is_packed = false;
};

// The numbers of profile.proto.
enum Field {
  k_sample_type = 1,
  k_sample = 2,
  k_mapping = 3,
  k_location = 4,
  k_function = 5,
  k_string = 6,
  k_default_type = 14
};

struct Tables {
  std::vector<std::string_view> strings;
  std::vector<uint64_t> types;
  uint64_t default_type = 0;
  std::map<uint64_t, uint64_t> files, functions;                // id -> string
  std::map<uint64_t, std::pair<uint64_t, uint64_t>> locations;  // id -> function, mapping

  void add(const Fields& field) {
    if (field.number == k_string) strings.push_back(field.bytes);
    if (field.number == k_sample_type) types.push_back(field.integer(1));
    if (field.number == k_default_type) default_type = field.value;
    if (field.number == k_mapping) files[field.integer(1)] = field.integer(5);
    if (field.number == k_function) functions[field.integer(1)] = field.integer(2);
    if (field.number != k_location) return;
    uint64_t function = 0;  // of the first line, which is the innermost of those inlined
    for (Fields line = field.inner(); function == 0 && line.next();) function = line.number == 4 ? line.integer(1) : 0;
    locations[field.integer(1)] = {function, field.integer(2)};
  }
};

}  // namespace

ParsedProfile read_pprof(std::string_view bytes) {
  bool is_damaged = false;
  Tables tables;
  for (Fields field(bytes, is_damaged); field.next();) tables.add(field);
  const auto chosen = std::ranges::find(tables.types, tables.default_type);
  const size_t column =
      chosen == tables.types.end() ? tables.types.size() - 1 : static_cast<size_t>(chosen - tables.types.begin());
  std::map<uint64_t, double> leaves;
  for (Fields field(bytes, is_damaged); field.next();) {
    if (field.number != k_sample) continue;
    std::array<std::vector<uint64_t>, 2> lists;  // the stack, leaf first; and the values
    for (Fields part = field.inner(); part.next();) {
      if (part.number <= 2) part.append_to(lists.at(part.number - 1));
    }
    if (!lists[0].empty() && column < lists[1].size())
      leaves[lists[0][0]] += static_cast<double>(static_cast<int64_t>(lists[1][column]));
  }
  Ranking ranking;
  for (const auto& [location, weight] : leaves) {
    const auto [function, mapping] = tables.locations[location];
    const uint64_t name = tables.functions[function];
    const uint64_t file = tables.files[mapping];
    is_damaged = is_damaged || std::max(name, file) >= tables.strings.size();
    if (!is_damaged) ranking.add(tables.strings[name], tables.strings[file], weight);
  }
  if (is_damaged)
    return tl::unexpected<std::string>("it is cut off, damaged or of an unknown kind; expected a pprof profile");
  Profile profile = ranking.profile("a pprof profile");
  if (profile.bottlenecks.empty())
    return tl::unexpected<std::string>("it has no samples; expected a pprof profile with some");
  return profile;
}

}  // namespace arbor
