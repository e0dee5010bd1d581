#include "propose/playbooks/step_fitter.h"

#include <gmock/gmock.h>

#include "exec/compilers.h"

namespace arbor {
namespace {

// Whether `setting` is left out for a build with these calls of gcc, and this benchmark.
bool is_given(const Setting& setting, const Strings& calls, const std::string& bench = "./app") {
  std::string log;
  for (const std::string& call : calls) log += "gcc\037/repo\037" + replace_all(call, " ", "\037") + "\036";
  const Compilation compilation = read_compiler_log(log, "/repo");
  const Spec spec{.workload = {.command = bench}};
  StepFitter fitter(spec, {.toolchains = compilation.toolchains,
                           .common_flags = compilation.common_flags,
                           .environment = {{"GOGC", "400"}},
                           .find_library = [](const std::string& name) { return "/lib/" + name; }});
  return fitter.fit({.setting = setting}).is_given;
}

Setting with_flags(const Strings& flags) {
  return {.flags = {{"gcc", flags}, {"clang", {"-other"}}}};
}

TEST(StepFitter, LeavesOutFlagsThatEveryCallHas) {
  EXPECT_TRUE(is_given(with_flags({"-O3"}), {"-O2 -O3 -c a.c", "-O3 -c b.c", "a.o b.o -o app"}));
  EXPECT_FALSE(is_given(with_flags({"-O3"}), {"-O3 -O2 -c a.c"}));
  EXPECT_FALSE(is_given(with_flags({"-O3"}), {"-O3 -c a.c", "-c b.c"}));
  EXPECT_TRUE(is_given(with_flags({"-flto=auto"}), {"-flto a.c"}));
  EXPECT_FALSE(is_given(with_flags({"-flto=auto"}), {"-flto -fno-lto a.c"}));
  EXPECT_TRUE(is_given(with_flags({"-march=native", "-ffp-contract=off"}), {"-march=native a.c"}));
  EXPECT_FALSE(is_given(with_flags({"-march=native", "-ffp-contract=fast"}), {"-march=native -ffp-contract=off a.c"}));
}

TEST(StepFitter, LeavesOutVariablesAndLibrariesThatTheCommandsHave) {
  EXPECT_TRUE(is_given({.env = {{"GOGC", "400"}}}, {}));
  EXPECT_FALSE(is_given({.env = {{"GOGC", "40"}}}, {}));
  EXPECT_TRUE(is_given({.env = {{"OMP_PROC_BIND", "true"}}}, {}, "OMP_PROC_BIND=true ./app"));
  EXPECT_TRUE(is_given({.preload = "libjemalloc.so.2"}, {}, "LD_PRELOAD=/opt/libjemalloc.so ./app"));
  EXPECT_FALSE(is_given({.preload = "libmimalloc.so.2"}, {}, "LD_PRELOAD=/opt/libjemalloc.so ./app"));
}

}  // namespace
}  // namespace arbor
