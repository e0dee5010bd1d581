#pragma once

#include <functional>
#include <tl/expected.hpp>

#include "store/task.h"

namespace arbor {

struct Tool {
  std::string name, description;
  std::string parameters;  // a JSON Schema
};

struct Prompt {
  std::vector<Message> messages;  // the system's first
  std::vector<Tool> tools;
  int64_t max_tokens = 0;
  std::string subject;                                    // names the task, for recordings
  std::function<bool()> may_retry = [] { return true; };  // false once failed requests have used up the budget
  bool caches_for_an_hour = false;                        // and not for five minutes, where the provider asks which
};

struct ModelFailure {
  enum class Kind {
    unavailable,   // the provider is down, even after the retries
    overflow,      // the prompt is too long for this model
    no_tools,      // it cannot call tools
    rejected,      // it will not take this request
    out_of_money,  // under [budget]
    unrecorded,    // a recording has no such reply
    refused,       // it declines the work
    unusable,      // its replies led nowhere
  };
  Kind kind = Kind::rejected;
  std::string detail;
  std::optional<int64_t> context;  // in tokens, where an overflow names it
};

// What one request used. A provider may say what it charged.
struct Charge {
  Usage usage;
  std::optional<double> dollars;
  bool is_partial = false;  // the reply broke off, so more may have been used unseen
};

// Threads may share one.
class Model {
 public:
  virtual ~Model() = default;
  // Calls `charge` for each request that costs something, also for one that fails half way.
  // Throws a usage Error for what only the user can put right: the key, the credit, the model's name.
  virtual tl::expected<Message, ModelFailure> answer(const Prompt& prompt,
                                                     const std::function<void(const Charge&)>& charge) = 0;
};

// A generous guess at the tokens in `prompt`.
int64_t tokens_in(const Prompt& prompt);
// Stands for the text of `messages`.
std::string digest_of(const std::vector<Message>& messages);

}  // namespace arbor
