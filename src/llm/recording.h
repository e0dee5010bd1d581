#pragma once

#include <map>

#include "base/files.h"
#include "llm/model.h"

namespace arbor {

// A model's replies, kept without the prompts, which quote the user's code. docs/use-a-model.md has the format.

struct RecordedReply {
  std::string subject;
  int64_t turn = 0;
  Message message;
};

std::string recording_text(const std::string& label, const std::vector<RecordedReply>& replies);

// Answers from a recording, by the task's subject and turn: prompts hold measurements, and so never repeat exactly.
class RecordedModel final : public Model {
 public:
  // Throws a usage Error if the file is not a recording.
  explicit RecordedModel(const fs::path& file);

  tl::expected<Message, ModelFailure> answer(const Prompt& prompt,
                                             const std::function<void(const Charge&)>& charge) override;
  [[nodiscard]] const std::string& label() const { return m_label; }
  [[nodiscard]] Strings subjects() const;

 private:
  std::string m_label;
  std::map<std::pair<std::string, int64_t>, Message> m_replies;
};

}  // namespace arbor
