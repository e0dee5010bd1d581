#pragma once

#include "knowledge/fingerprint.h"
#include "knowledge/lesson.h"
#include "store/database.h"

namespace arbor {

struct KnownCampaign {
  std::string id;
  Fingerprint fingerprint;
};

// What campaigns have learnt, in one SQLite file that any number of them may use at once. docs/search.md has the
// format. Each call is committed when it returns, and throws Error if it cannot be.
class KnowledgeBase {
 public:
  static constexpr int k_format = 1;
  // In $ARBOR_HOME.
  static fs::path usual_path();

  // Creates it if it is missing. Refuses a newer format.
  explicit KnowledgeBase(const fs::path& path);

  // Returns the first of the campaign's nodes that is still to be recorded.
  NodeId enrol(const KnownCampaign& campaign) const;  // NOLINT(modernize-use-nodiscard)
  // Says which repository a campaign was of, unless that is known.
  void attribute(const std::string& campaign, const std::set<std::string>& repository) const;
  void record(const std::string& campaign, const Trial& trial) const;
  // Replaces the campaign's lessons. One that was forgotten stays so.
  void teach(const std::string& campaign, const std::vector<Lesson>& lessons) const;
  // What `campaign` has found of a lesson, in place of what it found before.
  void mark(const Lesson& lesson, const std::string& campaign, Check check) const;

  // The latest first.
  [[nodiscard]] std::vector<KnownCampaign> campaigns(int64_t most) const;
  [[nodiscard]] std::vector<Trial> trials(const std::string& campaign) const;
  // Of all campaigns if `campaign` is empty.
  [[nodiscard]] std::vector<Lesson> lessons(const std::string& campaign) const;
  // The best match first. `words` is plain text.
  [[nodiscard]] std::vector<Lesson> search(const std::string& words, int64_t most) const;

  // Each returns how many lessons went.
  [[nodiscard]] int64_t forget_lesson(int64_t id) const;
  [[nodiscard]] int64_t forget_campaign(const std::string& id) const;

  [[nodiscard]] std::string exported() const;
  // Adds what is not here yet, or nothing if any of it is damaged. Returns the number of new lessons.
  [[nodiscard]] int64_t import(std::string_view text, const std::string& file) const;

 private:
  [[nodiscard]] std::vector<Lesson> lessons_where(const std::string& condition,
                                                  const std::vector<Database::Value>& values) const;
  void put(const std::string& campaign, const Lesson& lesson) const;
  [[nodiscard]] int64_t lesson_count() const;

  Database m_database;
};

// An FTS5 query for any of the words in `text`, in which nothing is an operator. Empty if it has none.
std::string any_word_query(std::string_view text);

}  // namespace arbor
