#pragma once

#include <memory>

#include "store/verdict.h"
#include "workload/server/completion.h"
#include "workload/server/serving.h"

namespace arbor {

using Questions = std::vector<Question>;

// Makes the requests of a run. One seed gives the same ones, and no two seeds share a prefix that a cache could serve.
class QuestionMaker {
 public:
  // Reads the load's dataset, if it has one. Throws a usage Error with the file and line.
  explicit QuestionMaker(const LoadSpec& load);

  [[nodiscard]] Questions make(const LoadSpec& load, Seed seed) const;
  // Whether the dataset is too short for one run.
  [[nodiscard]] bool repeats(const LoadSpec& load) const {
    return !m_dataset->empty() && std::ssize(*m_dataset) < load.requests;
  }
  // Changes with the dataset's requests, and not with how it was saved.
  [[nodiscard]] std::string fingerprint() const;

 private:
  std::shared_ptr<const Questions> m_dataset;  // `tokens` is 0 where the line gives none
};

// Fixed prompts in plain English, for the accuracy gate. Each number gives another.
std::string natural_prompt(size_t number);

}  // namespace arbor
