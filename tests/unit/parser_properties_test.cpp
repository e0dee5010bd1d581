#include <gtest/gtest.h>

#include "parsers/mutation.h"
#include "parsers/targets.h"

namespace arbor::parsers {
namespace {

constexpr int k_mutants = 200;  // for each parser

class Parser : public testing::TestWithParam<size_t> {
 protected:
  // Whether it was read. A broken property fails the test, and shows the input.
  [[nodiscard]] bool reads(const std::string& input) const try {
    return check(target, input);
  } catch (const std::exception& error) {
    ADD_FAILURE() << error.what() << "\nfor " << testing::PrintToString(input);
    return false;
  }

  const ParserTarget& target = all_targets().at(GetParam());
};

TEST_P(Parser, KeepsItsPropertiesOnSeedsAndTheirMutants) {
  for (const std::string& seed : target.seeds) EXPECT_TRUE(reads(seed)) << seed;
  for (const std::string& input : target.regressions) std::ignore = reads(input);
  std::ignore = reads("");

  std::mt19937_64 random(1);
  int read = 0;
  for (int i = 0; i < k_mutants && !HasFailure(); ++i) {
    std::string input = target.seeds[random() % target.seeds.size()];
    for (int changes = 0; changes <= i % 3; ++changes) input = mutated(input, target.seeds, random);
    read += reads(input) ? 1 : 0;
  }
  // Most properties speak of what is read, and would hold of a parser that refused everything.
  EXPECT_TRUE(read > 0 || HasFailure());
}

INSTANTIATE_TEST_SUITE_P(Each, Parser, testing::Range<size_t>(0, all_targets().size()),
                         [](const auto& row) { return all_targets().at(row.param).name; });

}  // namespace
}  // namespace arbor::parsers
