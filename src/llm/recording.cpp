#include "llm/recording.h"

#include <algorithm>

#include "base/error.h"
#include "llm/dialect.h"

namespace arbor {
namespace {

constexpr int k_format = 1;
constexpr size_t k_largest = 200'000'000;

}  // namespace

std::string recording_text(const std::string& label, const std::vector<RecordedReply>& replies) {
  std::string text = json_text({{"arbor_recording", k_format}, {"label", label}}) + "\n";
  for (const auto& [subject, turn, message] : replies) {
    Json line{{"subject", subject},
              {"turn", turn},
              {"prompt_digest", message.prompt},
              {"text", message.text},
              {"calls", Json::array()}};
    for (const ToolCall& call : message.calls)
      line["calls"].push_back({{"name", call.name}, {"arguments", arguments_object(call)}});
    if (message.finish != Finish::complete) line["finish"] = message.finish == Finish::cut_off ? "cut_off" : "refused";
    text += json_text(line) + "\n";
  }
  return text;
}

RecordedModel::RecordedModel(const fs::path& file) {
  const std::string text = read_user_text(file, k_largest);
  int number = 0;
  for (const std::string_view line : lines_of(text)) {
    ++number;
    if (trim(line).empty()) continue;
    const Json entry = parse_json(line);
    if (m_label.empty() && count_field(entry, "arbor_recording") == k_format) {
      m_label = excerpt(text_field(entry, "label"), 300);
      if (m_label.empty()) m_label = "unlabelled";
      continue;
    }
    if (m_label.empty() || !entry.contains("subject")) {
      throw Error(
          Fault::usage,
          "{}:{}: this is not a line of a recording that this Arbor reads. `arbor tasks --record FILE` writes one",
          file.string(), number);
    }
    const int64_t turn = count_field(entry, "turn");
    const std::string finish = text_field(entry, "finish");
    Message message{.speaker = Speaker::model,
                    .text = text_field(entry, "text"),
                    .finish = finish.empty()        ? Finish::complete
                              : finish == "refused" ? Finish::refused
                                                    : Finish::cut_off};
    for (const Json& call : items(entry, "calls"))
      message.calls.push_back({fmt::format("call_{}_{}", turn, message.calls.size()), text_field(call, "name"),
                               json_text(field(call, "arguments"))});
    m_replies.emplace(std::pair(text_field(entry, "subject"), turn), message);
  }
  if (m_label.empty())
    throw Error(Fault::usage, "{} is empty. `arbor tasks --record FILE` writes a recording", file.string());
}

Strings RecordedModel::subjects() const {
  Strings subjects;
  for (const auto& [key, reply] : m_replies) {
    if (key.second == 1) subjects.push_back(key.first);
  }
  return subjects;
}

tl::expected<Message, ModelFailure> RecordedModel::answer(const Prompt& prompt,
                                                          const std::function<void(const Charge&)>& charge) {
  const auto reply =
      m_replies.find({prompt.subject, std::ranges::count(prompt.messages, Speaker::model, &Message::speaker) + 1});
  if (reply == m_replies.end())
    return tl::unexpected(ModelFailure{ModelFailure::Kind::unrecorded, "the recording has no reply to this"});
  charge({.dollars = 0});
  return reply->second;
}

}  // namespace arbor
