#include <gmock/gmock.h>

#include "base/files.h"
#include "profile/ranking.h"
#include "profile/readers.h"

namespace arbor {
namespace {

using testing::HasSubstr;

Metrics shares(const std::string& text) {
  Metrics result;
  const Profile profile = read_profile(text).value();
  for (const Bottleneck& bottleneck : profile.bottlenecks) result[bottleneck.name] = bottleneck.share;
  return result;
}

TEST(Profile, FoldedStacksAreRankedBySelfTime) {
  const std::string text = "main;a;f(int, int) 30\r\nmain;b;f(int, int) 20\r\nmain;a 25\r\n\r\nmain;read_[k] 25\r\n";
  EXPECT_EQ(shares("\xEF\xBB\xBF" + text), (Metrics{{"f(int, int)", 0.5}, {"a", 0.25}, {"read", 0.25}}));
  EXPECT_EQ(read_profile(text)->bottlenecks[0].name, "f(int, int)");
  EXPECT_EQ(read_profile(text)->groups.at("system"), 0.25);
  EXPECT_EQ(shares("m (a.py:1);f (a.py:3) 1\nm (a.py:1);f (a.py:4) 1\n"), (Metrics{{"f (a.py)", 1}}));
}

TEST(Profile, PerfScriptIsWeighedByPeriod) {
  EXPECT_EQ(
      shares(
          "# header\nmy app 12/13 [001] 5.1: 300 cycles:u:\n\t4a5 _Z1fv+0x1c (/bin/app)\n\t4b0 main (/bin/app)\n\n"
          "my app 12/13 [001] 5.2: 100 cycles:u:\n\t7f0 [unknown] (/lib/libz.so (deleted))\n\t4b0 main (/bin/app)\n"),
      (Metrics{{"f()", 0.75}, {"[libz.so (deleted)]", 0.25}}));
  EXPECT_EQ(
      shares("   app 12 5.1: 1 cpu-clock:  4a5 g(int)+0x1 (/bin/app)\n   app 12 5.2: 3 cpu-clock:  4a9 h (/bin/app)\n"),
      (Metrics{{"g(int)", 0.25}, {"h", 0.75}}));
}

TEST(Profile, ReadsARealPerfScript) {
  const fs::path path = ARBOR_SOURCE_DIR "/../shared/samples/perf-script/simple_with_header.txt";
  if (!fs::exists(path)) GTEST_SKIP() << "the public samples are not beside the repository";
  const Metrics found = shares(read_file(path));
  EXPECT_GT(found.at("beta()"), 0.2);
  EXPECT_GT(found.at("alpha()"), 0.2);
  EXPECT_FALSE(found.contains("__libc_start_main"));
}

TEST(Profile, SaysWhatWasExpected) {
  EXPECT_THAT(read_profile("main;a 3\nmain;b").error(), HasSubstr("line 2"));
  EXPECT_THAT(read_profile("<html>").error(), HasSubstr("folded stacks"));
  EXPECT_THAT(read_profile("").error(), HasSubstr("no samples"));
  EXPECT_THAT(read_profile("PERFILE2").error(), HasSubstr("perf script"));
}

TEST(Profile, NamesFunctionsAsTheirAuthorsDo) {
  EXPECT_EQ(function_name("resize.part.0.cold"), "resize");
  EXPECT_EQ(function_name("_ZN4core3fmt5write17h0123456789abcdefE"), "core::fmt::write");
}

TEST(Profile, AnIndentedLineIsNoHeadOfAPerfSample) {
  EXPECT_THAT(read_profile("\tapp 123 1.5: cycles:\n").error(), HasSubstr("line 1 is"));
}

}  // namespace
}  // namespace arbor
