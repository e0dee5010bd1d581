#pragma once

#include <optional>
#include <string>
#include <vector>

namespace arbor {

// One request to /v1/completions. It is always greedy.
struct Question {
  std::string prompt;
  int64_t tokens = 0;
  double due = 0;  // seconds from the start of the run
  bool wants_odds = false;
  bool streams = true;
};

std::string request_body(const Question& question, const std::string& model, bool with_extensions = true);

// A token, with the others that the server weighed in its place.
struct Token {
  std::string text;
  std::vector<std::pair<std::string, double>> rivals;  // each one's probability over this one's
};

// What came back. Times are seconds from the start of the run.
struct Completion {
  struct Chunk {
    size_t end = 0;  // of its part of `text`
    double moment = 0;
  };

  std::string text;
  std::vector<Chunk> chunks;  // all that had `choices`, even with no text
  std::vector<Token> tokens;  // only where odds were asked for
  int64_t input_tokens = 0;
  int64_t output_tokens = 0;
  double sent = 0;
  double ended = 0;
  std::string error;  // empty if it succeeded
};

// Reads server-sent events, or one plain JSON reply, as the bytes come.
class CompletionReader {
 public:
  explicit CompletionReader(const Question& question) : m_asked(question.tokens), m_wants_odds(question.wants_odds) {}

  // False once there is no point in reading on.
  bool take(std::string_view bytes, double moment);
  // `fault` is the connection's. A server is never credited with more tokens than were asked for.
  Completion finish(long status, const std::string& fault);

 private:
  void take_line(std::string_view line);
  void take_json(std::string_view text);

  int64_t m_asked;
  bool m_wants_odds;
  Completion m_completion;
  std::string m_unfinished_line, m_not_events;
  std::optional<int64_t> m_usage;
  int64_t m_chunks_with_text = 0;
  size_t m_bytes = 0;
  double m_moment = 0;
  bool m_is_over = false;
};

}  // namespace arbor
