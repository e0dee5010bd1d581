#pragma once

#include "propose/agent/brief_context.h"

namespace arbor {

// The functions that a differential test must cover, and a version in which each of them can be broken.
struct TestSubject {
  struct Function {
    std::vector<int> faults;  // by number. A test must notice one of them
    std::string code;
  };

  Candidate base, draft;
  Candidate broken;  // the base, with those faults
  std::map<std::string, Function> functions;
};

// The functions of `base` that `draft` changes; or, if it changes none yet, those that `mandate` names. It leaves out
// those that one of `tests` was written for.
TestSubject test_subject(const BriefContext& context, const Candidate& base, const Candidate& draft,
                         const Mandate& mandate, const std::vector<Task>& tests);

}  // namespace arbor
