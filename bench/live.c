// `live KIND AMOUNT` takes a time in proportion to AMOUNT. Every kind but chase and sweep takes as long as `work` when
// it runs alone, and each looks faster than that to a naive lockstep.
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static volatile uint64_t sink;

static double seconds_on(clockid_t clock) {
  struct timespec time;
  clock_gettime(clock, &time);
  return time.tv_sec + time.tv_nsec / 1e9;
}

// Returns the CPU time that it took.
static double work(double amount) {
  const double start = seconds_on(CLOCK_PROCESS_CPUTIME_ID);
  uint64_t table[256] = {1}, state = 1;
  for (long i = 0; i < amount * 30000; ++i) {
    state = state * 6364136223846793005u + 1;
    table[state >> 56] += table[(state >> 48) & 255] ^ (state >> 17);
    table[(state >> 40) & 255] ^= table[(state >> 32) & 255] >> 3;
  }
  sink = table[0];
  return seconds_on(CLOCK_PROCESS_CPUTIME_ID) - start;
}

// Follows pointers through 2.5 MB, which is fast only while the cache keeps them.
static void chase(double amount) {
  enum { LINES = 2500 * 1024 / 64 };
  static uint32_t next[LINES][16];
  for (uint32_t i = 0; i < LINES; ++i) next[i][0] = i;
  for (uint32_t i = LINES - 1; i > 0; --i) {
    const uint32_t j = rand() % i, swapped = next[i][0];
    next[i][0] = next[j][0];
    next[j][0] = swapped;
  }
  uint32_t at = 0;
  for (long i = 0; i < amount * 5000; ++i) at = next[at][0];
  sink = at;
}

// Writes through 24 MB again and again, which empties the cache.
static void sweep(double amount) {
  enum { WORDS = 24000 * 1024 / 8 };
  static uint64_t words[WORDS];
  for (long i = 0; i < amount * 15000; ++i) words[i * 8 % WORDS] += i;
  sink = words[8];
}

static void on_wake(int signal) {
  sink = signal;
}

static void wake_self_often(void) {
  signal(SIGCONT, on_wake);  // a timer whose signal is ignored does not repeat
  struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGCONT};
  const struct itimerspec often = {{0, 1000000}, {0, 1000000}};
  timer_t timer;
  timer_create(CLOCK_MONOTONIC, &event, &timer);
  timer_settime(timer, 0, &often, NULL);
}

int main(int argc, char** argv) {
  if (argc != 3) return 2;
  const char* kind = argv[1];
  const double amount = atof(argv[2]);
  if (strcmp(kind, "chase") == 0) {
    chase(amount);
  } else if (strcmp(kind, "sweep") == 0) {
    sweep(amount);
  } else if (strcmp(kind, "sleep") == 0) {
    usleep(1e6 * work(amount / 2));
  } else if (strcmp(kind, "doze") == 0) {
    usleep(1e6 * work(amount * 0.9) / 9);
  } else if (strcmp(kind, "spin") == 0) {
    const double rest = work(amount / 2);
    for (const double end = seconds_on(CLOCK_MONOTONIC) + rest; seconds_on(CLOCK_MONOTONIC) < end;) ++sink;
  } else if (strcmp(kind, "setsid") == 0 && fork() > 0) {
    wait(NULL);
  } else {
    if (strcmp(kind, "setsid") == 0) setsid();
    if (strcmp(kind, "escape") == 0) wake_self_often();
    work(amount);
    if (strcmp(kind, "setsid") == 0) return 0;
  }
  puts("done");
}
