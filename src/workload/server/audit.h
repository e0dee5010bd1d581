#pragma once

#include <deque>

#include "workload/server/accuracy.h"

namespace arbor {

// Holds a candidate's timed answers to the incumbent's. The accuracy gate's prompts are fixed, and a server could tell
// them from the load.
class Audit {
 public:
  // The references must outlive it.
  Audit(const Spec& spec, const QuestionMaker& questions, AccuracyGate& accuracy)
      : m_spec(spec), m_questions(questions), m_accuracy(accuracy) {}

  void remember(const Candidate& candidate, Seed seed, Completions answers);
  // Answers that differ are asked of the incumbent again, for its odds.
  std::optional<Failure> examine(const Version& incumbent, const Version& candidate);

 private:
  struct Timed {
    Candidate candidate;
    Seed seed = 0;
    Completions answers;
  };
  struct Twins {
    Question question;
    const Completion& incumbent;
    const Completion& candidate;
  };

  [[nodiscard]] std::vector<Twins> twins_of(const Candidate& incumbent, const Candidate& candidate) const;
  [[nodiscard]] std::optional<Failure> flaw_in_form(const std::vector<Twins>& all) const;

  const Spec& m_spec;
  const QuestionMaker& m_questions;
  AccuracyGate& m_accuracy;
  std::deque<Timed> m_timed;  // the latest
};

}  // namespace arbor
