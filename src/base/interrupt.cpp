#include "base/interrupt.h"

#include <unistd.h>

#include <atomic>
#include <csignal>
#include <thread>

#include "base/clock.h"
#include "base/error.h"

namespace arbor {
namespace {

std::atomic<int> g_interrupts = 0;
thread_local std::stop_token g_thread_stop;

void on_signal(int /*signal*/) {
  // Launchers such as `timeout` deliver one Ctrl-C twice, so only a third means that the clean stop is stuck.
  if (++g_interrupts > 2) _exit(130);
}

}  // namespace

void catch_interrupts() {
  struct sigaction action {};
  action.sa_handler = on_signal;
  action.sa_flags = SA_RESTART;
  for (const int signal : {SIGINT, SIGTERM}) sigaction(signal, &action, nullptr);
  struct sigaction hangup {};
  sigaction(SIGHUP, nullptr, &hangup);
  if (hangup.sa_handler != SIG_IGN) sigaction(SIGHUP, &action, nullptr);  // respects nohup
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
}

bool is_interrupted() {
  return g_interrupts != 0 || g_thread_stop.stop_requested();
}

void stop_if_interrupted() {
  if (is_interrupted()) throw Error(Fault::interrupted, "interrupted");
}

void interrupt_this_thread_on(std::stop_token token) {
  g_thread_stop = std::move(token);
}

void pause_for(double seconds) {
  const SteadyClock clock;
  for (const double until = clock.now() + seconds; clock.now() < until; stop_if_interrupted()) {
    std::this_thread::sleep_for(std::chrono::duration<double>(std::min(until - clock.now(), 0.05)));
  }
}

}  // namespace arbor
