#include "evaluate/call_log.h"

#include <fmt/core.h>
#include <gmock/gmock.h>

#include <set>
#include <tuple>

#include "workload/command/first_call_job.h"

namespace arbor {
namespace {

// A call for each letter of `inputs`, of a millisecond. One that `remembers` takes a microsecond for a known input.
std::vector<WatchedCall> calls_on(std::string_view inputs, bool remembers = false) {
  std::string log = "a line of something else\n";
  std::set<char> known;
  for (const char input : inputs)
    log += fmt::format("7 f {0} {0} {1}\n", input, !known.insert(input).second && remembers ? 1'000 : 1'000'000);
  return read_call_log(log);
}

TEST(CallLog, FindsEachLoopWithItsWholeRound) {
  const auto loops = loops_in(calls_on("xaabaabaabyzzzz"));
  ASSERT_EQ(loops.size(), 2U);
  EXPECT_EQ(std::tuple(loops[0].start, loops[0].period, loops[0].rounds), std::tuple(1U, 3U, 3U));
  EXPECT_EQ(std::tuple(loops[1].start, loops[1].period, loops[1].rounds), std::tuple(11U, 1U, 4U));
  EXPECT_TRUE(loops_in(calls_on("abacbbacca")).empty());
}

TEST(CallLog, CountsAWarmUpAsTheFirstCallAndARecurrenceWithinARoundAsAGain) {
  const auto cases = rounds_of(calls_on("axaabaabaab"), calls_on("axaabaabaabaabaab", true));
  ASSERT_EQ(cases.size(), 1U);
  const auto& [before, after] = cases.begin()->second;
  EXPECT_NEAR(before.first, 3e-3, 1e-9);
  EXPECT_NEAR(after.first, 2.001e-3, 1e-9);
  EXPECT_NEAR(after.repeat, 3e-6, 1e-9);
}

TEST(CallLog, LeavesALoopThatCarriesLittleOfTheGain) {
  constexpr std::string_view k_inputs = "abacbbaccazzz";
  EXPECT_TRUE(savings_of(calls_on(k_inputs), calls_on(k_inputs, true)).lie_elsewhere());
}

TEST(NativeFunctions, AreTheDefinitionsWithTheRegistersOfTheirArguments) {
  EXPECT_THAT(native_functions("a.cpp",
                               "int declared(int);\nstatic long sum(const double* x, int n, float scale) {\n"
                               "  if (n) { call(n); }\n}\nint Table::size() const { return 1; }\n"),
              testing::ElementsAre("sum 2 1", "size 1 0"));
  EXPECT_THAT(native_functions("a.rs", "pub fn mean<T>(all: &Map<T, T>, by: f64) -> f64 { 0.0 }"),
              testing::ElementsAre("mean 1 1"));
  EXPECT_THAT(native_functions("a.c", "API(int) each(double (*f)(double, int), float by) {}\n"),
              testing::ElementsAre("each 1 1"));
  EXPECT_THAT(native_functions("a.cpp",
                               "struct Box {\n  Box(int x) : m_x(x) {}\n  bool operator<(Box) {}\n"
                               "  int at(vector<pair<float, int>> all) {}\n};\n"),
              testing::ElementsAre("at 2 0"));
}

TEST(CallLog, ASavingInCallsThatDoNotRepeatIsToldFromOneInALoop) {
  const auto calls = [](double repeated, double fresh) {
    std::vector<WatchedCall> log;
    for (size_t i = 0; i < 20; ++i) log.push_back({std::to_string(i), i < 10 ? 0 : i, i < 10 ? repeated : fresh});
    return log;
  };
  EXPECT_NEAR(savings_of(calls(1, 3), calls(1, 1)).elsewhere, 20, 1e-9);
  EXPECT_NEAR(savings_of(calls(1, 3), calls(0.01, 3)).elsewhere, 0, 1e-9);
}

}  // namespace
}  // namespace arbor
