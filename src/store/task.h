#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "store/node.h"

namespace arbor {

// The agents' share of the tree: what they were asked, said, found and cost.

enum class Duty {
  plan,      // the Orchestrator proposes mandates
  write,     // a specialist makes a change
  review,    // the Critic reads a change before the gate
  diagnose,  // the Critic explains a node that was not kept
  test,      // the Critic writes and runs differential tests for a change, without seeing it
};
// "orchestrator", "specialist" or "critic".
std::string_view role_of(Duty duty);
std::string_view name_of(Duty duty);

// A writer's task passes through all of these; any other is `working` and then `closed`.
enum class Stage { proposed, working, in_review, ready, closed };
std::string_view name_of(Stage stage);

// What a specialist is to do.
struct Mandate {
  std::string title;
  std::string layer = "application";
  std::string target;  // a function of the profile, or empty
  std::string instructions;
  double share = 1;      // of the run, when it was proposed
  double speedup = 1.3;  // hoped for, of that share
  int attempt = 1;
  std::vector<NodeId> sources;     // the nodes that it repairs or refines
  std::string earlier;             // the patch of the attempt before
  std::optional<Lineage> lineage;  // of an expansion; in a subtree, `target` is the kernel
};

// One agent's work on one question.
struct Task {
  TaskId id = 0;
  Duty duty = Duty::write;
  Stage stage = Stage::proposed;
  Mandate mandate;
  NodeId base = k_root;  // the best version when it started
  std::string worker;    // the model's name, or "agent"
  int seat = 0;          // which of the racing models
  TaskId race = 0;       // the first of the tasks that race on its mandate
  TaskId about = 0;      // the task whose change it reviews
  std::optional<Score> score;
  Action action;         // what a writer came back with
  double advantage = 0;  // of that, by the writer's own measurement, which is no evidence
  std::string outcome;
  std::optional<NodeId> node;  // that its cost is charged to
  TaskId tested_by = 0;        // of a writer; of a test of a patch, the test that was begun with its writer
  std::string script;          // a differential test, of the functions that `mandate.target` lists
};

struct ToolCall {
  std::string id, name;
  std::string arguments;  // JSON, as the model wrote it
};

struct ToolResult {
  std::string id, text;
  bool is_error = false;
};

enum class Speaker { system, user, model };
enum class Finish { complete, cut_off, refused };

struct Message {
  Speaker speaker = Speaker::user;
  std::string text;
  std::vector<ToolCall> calls;
  std::vector<ToolResult> results;
  Finish finish = Finish::complete;
  std::string native;  // a reply in its API's own JSON, with the reasoning that must be sent back unchanged
  std::string prompt;  // a digest of what a reply answers
};

struct Usage {
  int64_t input = 0;  // without the two below
  int64_t cached = 0;
  int64_t cache_write = 0;
  int64_t output = 0;

  [[nodiscard]] int64_t prompt() const { return input + cached + cache_write; }
};

// What some requests to a model, or runs of an agent, have cost.
struct Bill {
  Usage usage;
  int64_t requests = 0;
  int64_t unpriced = 0;  // of those
  double known_dollars = 0;
  double feared_dollars = 0;  // what work that was cut short may have cost beyond that. Only the budget counts it

  void add(const Bill& other);
  // Nothing where a price is unknown.
  [[nodiscard]] std::optional<double> dollars() const {
    return unpriced == 0 ? std::optional(known_dollars) : std::nullopt;
  }
};

// What one agent has learnt, for the others. It binds them only if it cites nodes.
struct Finding {
  std::string author;  // "critic", "specialist", or "outside"
  std::string text;
  std::vector<NodeId> evidence;
};

}  // namespace arbor
