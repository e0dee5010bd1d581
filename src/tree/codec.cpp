#include "tree/codec.h"

#include <nlohmann/json.hpp>

#include "base/error.h"
#include "tree/constraint.h"
#include "tree/records.h"

template <typename T>
struct nlohmann::adl_serializer<std::optional<T>> {
  static void to_json(json& target, const std::optional<T>& value) { target = value ? json(*value) : json(); }
  static void from_json(const json& source, std::optional<T>& value) {
    value = source.is_null() ? std::nullopt : std::optional(source.get<T>());
  }
};

namespace arbor {

using nlohmann::json;

void to_json(json& target, Reason reason) {
  target = name_of(reason);
}

void from_json(const json& source, Reason& reason) {
  const auto known = reason_named(source.get<std::string>());
  if (!known) throw Error(Fault::machine, "the campaign has the unknown reason {}. Use a newer Arbor", source.dump());
  reason = *known;
}

// Patches are bytes in any encoding, and JSON holds only Unicode: each byte is stored as the character of its number.
struct Bytes {
  static json store(const Strings& items) {
    json stored = json::array();
    for (const std::string& item : items) {
      std::string text;
      for (const char c : item) {
        const auto byte = static_cast<unsigned char>(c);
        if (byte >= 0x80) text += static_cast<char>(0xC0 | byte >> 6);
        text += byte < 0x80 ? c : static_cast<char>(0x80 | (byte & 0x3F));
      }
      stored.push_back(text);
    }
    return stored;
  }

  static Strings load(const json& stored) {
    Strings items;
    for (const std::string& text : stored.get<Strings>()) {
      std::string& item = items.emplace_back();
      for (size_t i = 0; i < text.size(); ++i) {
        const auto byte = static_cast<unsigned char>(text[i]);
        item += byte < 0x80 ? text[i] : static_cast<char>((byte & 3) << 6 | (text[++i] & 0x3F));
      }
    }
    return items;
  }
};

// NOLINTBEGIN: the library's macros
#define ARBOR_LOAD_FIELD(field)                                                        \
  if (const auto found = nlohmann_json_j.find(#field); found != nlohmann_json_j.end()) \
    found->get_to(nlohmann_json_t.field);
#define ARBOR_FIELDS_AND(Type, store, load, ...)                             \
  void to_json(json& nlohmann_json_j, const Type& nlohmann_json_t) {         \
    NLOHMANN_JSON_EXPAND(NLOHMANN_JSON_PASTE(NLOHMANN_JSON_TO, __VA_ARGS__)) \
    store;                                                                   \
  }                                                                          \
  void from_json(const json& nlohmann_json_j, Type& nlohmann_json_t) {       \
    NLOHMANN_JSON_EXPAND(NLOHMANN_JSON_PASTE(ARBOR_LOAD_FIELD, __VA_ARGS__)) \
    load;                                                                    \
  }
#define ARBOR_FIELDS(Type, ...) ARBOR_FIELDS_AND(Type, , , __VA_ARGS__)
#define ARBOR_FIELDS_AND_PATCHES(Type, ...)                                                  \
  ARBOR_FIELDS_AND(Type, nlohmann_json_j["patches"] = Bytes::store(nlohmann_json_t.patches), \
                   nlohmann_json_t.patches = Bytes::load(nlohmann_json_j.at("patches")), __VA_ARGS__)

NLOHMANN_JSON_SERIALIZE_ENUM(Origin, {{Origin::user, "user"},
                                      {Origin::baseline, "baseline"},
                                      {Origin::playbook, "playbook"},
                                      {Origin::knob_model, "knob_model"},
                                      {Origin::retry, "retry"},
                                      {Origin::bundle, "bundle"},
                                      {Origin::critic, "critic"}})
NLOHMANN_JSON_SERIALIZE_ENUM(Depth, {{Depth::gate, "gate"},
                                     {Depth::screen, "screen"},
                                     {Depth::verified_screen, "verified_screen"}})

ARBOR_FIELDS(Setting, id, title, flags, env, preload, training_flags, merge, rebuild, ties_to_cpu)
ARBOR_FIELDS(Candidate, tree, knobs, settings)
ARBOR_FIELDS_AND_PATCHES(Change, knobs, settings)
ARBOR_FIELDS(Sample, metrics, wall, cpu)
ARBOR_FIELDS(Pair, seed, lockstep, incumbent, candidate)
ARBOR_FIELDS(Effect, value, low, high, is_difference, advantage, spread, pairs, method)
ARBOR_FIELDS(Verdict, reason, detail, log, effect, metrics, incumbent_metrics, plain_runs, verified, notes)
ARBOR_FIELDS(Action, title, category, origin, depth, change, sources)
ARBOR_FIELDS(Score, gain, cost, yield, accuracy_risk, crash_risk, urgency, bonus, total)
ARBOR_FIELDS(Node, id, parent, action, candidate, score, verdict, diagnosis, runs, seconds)
ARBOR_FIELDS(Condition, name, relation, value)
ARBOR_FIELDS(Constraint, conditions, cause, evidence)
ARBOR_FIELDS(Bottleneck, name, group, share)
ARBOR_FIELDS(Profile, source, command, bottlenecks, groups, libraries, samples, diagnosis)
ARBOR_FIELDS(Baseline, metrics, units, run_seconds, cpu_seconds, check_seconds, build_seconds, spread, noise,
             seed_spread, is_difference, exact, is_rough, same_output, follows_clock, reported_unit, broken_limits)
ARBOR_FIELDS(Share, node, effect, note)
ARBOR_FIELDS(Proof, node, effect, proven, before, after, shares, broken_limits, note)
ARBOR_FIELDS(Header, base, branch, published, config, terms, check, stop_code, stop, baseline, proof, knob_rebuilds,
             lockstep_misleads, given_seconds)
ARBOR_FIELDS(Spent, runs, seconds, tried_runs)
ARBOR_FIELDS_AND_PATCHES(Request, title, knobs, folder)
ARBOR_FIELDS(Reply, node, error)
// NOLINTEND

template <typename T>
std::string encode(const T& value) {
  return json(value).dump(-1, ' ', false, json::error_handler_t::replace);
}

template <typename T>
T decode(std::string_view text) {
  try {
    return json::parse(text).get<T>();
  } catch (const json::exception& error) {
    throw Error(Fault::machine, "the campaign's records are damaged ({}). Start again with `arbor run --fresh`",
                excerpt(error.what()));
  }
}

// NOLINTNEXTLINE(bugprone-macro-parentheses): the argument is a type
#define ARBOR_STORED(Type)                  \
  template std::string encode(const Type&); \
  template Type decode<Type>(std::string_view);
ARBOR_STORED(Strings)
ARBOR_STORED(Node)
ARBOR_STORED(Pair)
ARBOR_STORED(std::vector<Constraint>)
ARBOR_STORED(Profile)
ARBOR_STORED(Header)
ARBOR_STORED(Spent)
ARBOR_STORED(Request)
ARBOR_STORED(Reply)

}  // namespace arbor
