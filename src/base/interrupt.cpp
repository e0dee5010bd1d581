#include "base/interrupt.h"

#include <unistd.h>

#include <csignal>

#include "base/error.h"

namespace arbor {
namespace {

volatile std::sig_atomic_t g_interrupts = 0;

void on_signal(int /*signal*/) {
  // Launchers such as `timeout` deliver one Ctrl-C twice, so only a third means that the clean stop is stuck.
  g_interrupts = g_interrupts + 1;
  if (g_interrupts > 2) _exit(130);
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

void stop_if_interrupted() {
  if (g_interrupts != 0) throw Error(Fault::interrupted, "interrupted");
}

}  // namespace arbor
