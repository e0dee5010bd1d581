#include "exec/process.h"

#include <gmock/gmock.h>

#include <thread>

#include "exec/sandbox.h"
#include "support/in_folder.h"

namespace arbor {
namespace {

using namespace std::chrono_literals;

class InSandbox : public InFolder {
 protected:
  [[nodiscard]] Job job(const std::string& command) const {
    Job made = sandbox.job(command, {});
    made.folder = folder / "shared";
    return made;
  }
  [[nodiscard]] uintmax_t ticks() const {
    return fs::exists(folder / "shared/ticks") ? fs::file_size(folder / "shared/ticks") : 0;
  }

  Sandbox sandbox{SandboxSpec{.writable = {folder / "shared"}}, folder / "scratch"};
};

TEST_F(InSandbox, AStopReachesAChildInANewSession) {
  Process process(job("setsid sh -c 'while :; do echo >>ticks; done' | cat"));
  while (ticks() == 0) ASSERT_TRUE(process.advance(0.01));
  std::this_thread::sleep_for(200ms);  // for a write that was under way
  const uintmax_t when_stopped = ticks();
  std::this_thread::sleep_for(100ms);
  EXPECT_EQ(ticks(), when_stopped);
  while (ticks() == when_stopped) ASSERT_TRUE(process.advance(0.01));
}

TEST_F(InSandbox, AProgramThatWakesItselfIsSeenToEscape) {
  write_file(folder / "shared/wake.c", R"(
    #include <signal.h>
    #include <stdio.h>
    #include <time.h>
    #include <unistd.h>
    static void on_wake(int signal) {}
    int main(void) {
      timer_t timer;
      signal(SIGCONT, on_wake);
      timer_create(CLOCK_MONOTONIC, &(struct sigevent){.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGCONT}, &timer);
      timer_settime(timer, 0, &(struct itimerspec){{0, 30000000}, {0, 30000000}}, NULL);
      FILE* ticks = fopen("ticks", "w");
      for (int done = 0; access("enough", F_OK) != 0; fflush(ticks)) {
        if (clock() > done * 10000) done += fputc('.', ticks) > 0;
      }
    })");
  ASSERT_TRUE(run(job("cc wake.c -o wake")).succeeded());
  Process process(job("exec ./wake"));
  while (ticks() == 0) process.advance(0.01);
  for (const uintmax_t before = ticks(); ticks() < before + 30;)
    std::this_thread::sleep_for(10ms);  // 0.3 s of its CPU time
  process.advance(0.01);
  write_file(folder / "shared/enough", "");
  EXPECT_TRUE(process.finish().escaped);
}

TEST_F(InSandbox, PagesThatForkedWorkersShareCountOnce) {
  Job forks = job("python3 -c 'import os, time\nheld = b\"x\" * 100_000_000\nos.fork(); os.fork(); time.sleep(0.5)'");
  forks.environment["PATH"] = "/usr/bin:" + forks.environment["PATH"];
  forks.memory = 330e6;
  const Finished finished = run(forks);
  EXPECT_TRUE(finished.succeeded());
  EXPECT_THAT(finished.peak_memory, testing::AllOf(testing::Gt(100e6), testing::Lt(330e6)));
}

}  // namespace
}  // namespace arbor
