#include "store/codec.h"

#include <nlohmann/json.hpp>

#include "base/error.h"
#include "store/constraint.h"
#include "store/json_fields.h"
#include "store/records.h"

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
#define ARBOR_FIELDS_AND_PATCHES(Type, ...)                                                  \
  ARBOR_FIELDS_AND(Type, nlohmann_json_j["patches"] = Bytes::store(nlohmann_json_t.patches), \
                   nlohmann_json_t.patches = Bytes::load(nlohmann_json_j.at("patches")), __VA_ARGS__)

NLOHMANN_JSON_SERIALIZE_ENUM(Origin, {{Origin::user, "user"},
                                      {Origin::baseline, "baseline"},
                                      {Origin::playbook, "playbook"},
                                      {Origin::knob_model, "knob_model"},
                                      {Origin::retry, "retry"},
                                      {Origin::bundle, "bundle"},
                                      {Origin::critic, "critic"},
                                      {Origin::specialist, "specialist"}})
NLOHMANN_JSON_SERIALIZE_ENUM(Duty, {{Duty::write, "write"},
                                    {Duty::plan, "plan"},
                                    {Duty::review, "review"},
                                    {Duty::diagnose, "diagnose"},
                                    {Duty::test, "test"}})
NLOHMANN_JSON_SERIALIZE_ENUM(Stage, {{Stage::closed, "closed"},
                                     {Stage::proposed, "proposed"},
                                     {Stage::working, "working"},
                                     {Stage::in_review, "in_review"},
                                     {Stage::ready, "ready"}})
NLOHMANN_JSON_SERIALIZE_ENUM(Speaker, {{Speaker::user, "user"}, {Speaker::system, "system"}, {Speaker::model, "model"}})
NLOHMANN_JSON_SERIALIZE_ENUM(Finish, {{Finish::complete, "complete"},
                                      {Finish::cut_off, "cut_off"},
                                      {Finish::refused, "refused"}})
NLOHMANN_JSON_SERIALIZE_ENUM(Depth, {{Depth::gate, "gate"},
                                     {Depth::screen, "screen"},
                                     {Depth::verified_screen, "verified_screen"},
                                     {Depth::screen_then_gate, "sift"}})
NLOHMANN_JSON_SERIALIZE_ENUM(Move, {{Move::draft, "draft"},
                                    {Move::mutation, "mutation"},
                                    {Move::crossover, "crossover"},
                                    {Move::repair, "repair"}})
NLOHMANN_JSON_SERIALIZE_ENUM(MemoryMode, {{MemoryMode::clean_slate, "clean_slate"},
                                          {MemoryMode::inherit, "inherit"},
                                          {MemoryMode::compare, "compare"},
                                          {MemoryMode::combine, "combine"}})
NLOHMANN_JSON_SERIALIZE_ENUM(Order::Kind, {{Order::Kind::hint, "hint"},
                                           {Order::Kind::forget_hints, "forget_hints"},
                                           {Order::Kind::avoid, "avoid"},
                                           {Order::Kind::lift, "lift"},
                                           {Order::Kind::pause, "pause"},
                                           {Order::Kind::resume, "resume"},
                                           {Order::Kind::stop, "stop"}})
NLOHMANN_JSON_SERIALIZE_ENUM(ClaimName, {{ClaimName::faster, "faster"},
                                         {ClaimName::same_answer, "same_answer"},
                                         {ClaimName::guards_work, "guards_work"},
                                         {ClaimName::work_done, "work_done"},
                                         {ClaimName::nothing_worse, "nothing_worse"},
                                         {ClaimName::reproduces, "reproduces"}})
NLOHMANN_JSON_SERIALIZE_ENUM(Bound, {{Bound::latency, "latency"},
                                     {Bound::compute, "compute"},
                                     {Bound::memory, "memory"},
                                     {Bound::occupancy, "occupancy"}})

ARBOR_FIELDS(Setting, id, title, flags, env, preload, training_flags, merge, args, prepare, rebuild, ties_to_cpu,
             post_link)
ARBOR_FIELDS(Candidate, tree, knobs, settings, padding, from_clean, revision, fault)
ARBOR_FIELDS_AND_PATCHES(Change, knobs, settings)
ARBOR_FIELDS(Sample, metrics, wall, cpu)
ARBOR_FIELDS(Pair, seed, lockstep, incumbent, candidate)
ARBOR_FIELDS(Effect, value, low, high, is_difference, advantage, spread, pairs, method)
ARBOR_FIELDS(OperatingPoint, concurrency, before, after, effect, loss)
ARBOR_FIELDS(Claim, name, holds, evidence, metric)
ARBOR_FIELDS(OutputPattern, varying, answers, folders, has_answer, follows_seed)
ARBOR_FIELDS(Failure, reason, detail, log, remedy)
ARBOR_FIELDS(Roofline, bound, share, source, details)
ARBOR_FIELDS(Lineage, root, number, move, parent, mate, memory, trajectory, siblings, value, bonus, code)
ARBOR_FIELDS(Verdict, reason, detail, log, effect, metrics, incumbent_metrics, plain_runs, verified, notes, frontier,
             roofline, feedback, claims)
ARBOR_FIELDS(Action, title, category, origin, depth, change, sources, task, target, summary, veto, lineage, kernel,
             difference)
ARBOR_FIELDS(Score, gain, cost, yield, accuracy_risk, crash_risk, urgency, bonus, total)
ARBOR_FIELDS(Node, id, parent, rival, action, candidate, score, verdict, diagnosis, runs, seconds, ended_at)
ARBOR_FIELDS(Condition, name, relation, value)
ARBOR_FIELDS(Constraint, conditions, cause, evidence, is_users)
ARBOR_FIELDS(Caller, name, share)
ARBOR_FIELDS(HotLine, file, line, share)
ARBOR_FIELDS(CallNode, name, depth, share)
ARBOR_FIELDS(Bottleneck, name, group, share, launches, inclusive, is_harness, callers, lines)
ARBOR_FIELDS(Profile, source, command, bottlenecks, groups, libraries, samples, diagnosis, launches, idle, roofline,
             by_source, calls, harness, seconds)
ARBOR_FIELDS(Baseline, metrics, units, run_seconds, cpu_seconds, check_seconds, build_seconds, spread, noise,
             seed_spread, is_difference, exact, is_rough, same_output, follows_clock, reported_unit, workload,
             broken_limits, floors, runs_per_start, start_seconds, accuracy_seconds, output, fills_caches,
             takes_extensions, can_forget)
ARBOR_FIELDS(Share, node, effect, note)
ARBOR_FIELDS(Proof, node, effect, proven, before, after, shares, broken_limits, note, frontier, claims)
ARBOR_FIELDS(RootHistory, base, published)
ARBOR_FIELDS(Header, base, branch, config_path, published, config, terms, check, stop_code, stop, baseline, proof,
             knob_rebuilds, lockstep_misleads, given_seconds, given_model, id, was_replayed, roots, micro_baselines,
             left_out, hints, pardoned)
ARBOR_FIELDS(QueuedNode, id, attempt, node, allowed_runs)
ARBOR_FIELDS(Spent, runs, seconds, tried_runs, tried_seconds)
ARBOR_FIELDS(Mandate, title, layer, target, instructions, share, speedup, attempt, sources, earlier, lineage)
ARBOR_FIELDS(Task, id, duty, stage, mandate, base, worker, seat, race, about, score, action, outcome, node, tested_by,
             script, advantage)
ARBOR_FIELDS(ToolCall, id, name, arguments)
ARBOR_FIELDS(ToolResult, id, text, is_error)
ARBOR_FIELDS(Message, speaker, text, calls, results, finish, native, prompt)
ARBOR_FIELDS(Usage, input, cached, cache_write, output)
ARBOR_FIELDS(Bill, usage, requests, unpriced, known_dollars, feared_dollars)
ARBOR_FIELDS(Finding, author, text, evidence)
ARBOR_FIELDS(Prospect, title, category, score)
ARBOR_FIELDS(Outlook, activity, is_paused, prospects)
ARBOR_FIELDS(Order, kind, text, conditions)
ARBOR_FIELDS_AND_PATCHES(Request, title, knobs, folder, finding, target, order)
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
ARBOR_STORED(Candidate)
ARBOR_STORED(Node)
ARBOR_STORED(Pair)
ARBOR_STORED(std::vector<Constraint>)
ARBOR_STORED(Profile)
ARBOR_STORED(Header)
ARBOR_STORED(Spent)
ARBOR_STORED(Outlook)
ARBOR_STORED(Request)
ARBOR_STORED(Reply)
ARBOR_STORED(Task)
ARBOR_STORED(Message)
ARBOR_STORED(Bill)
ARBOR_STORED(Finding)
ARBOR_STORED(QueuedNode)
ARBOR_STORED(Baseline)

}  // namespace arbor
