#pragma once
#include <stop_token>

namespace arbor {

// From now on SIGINT, SIGTERM and SIGHUP ask for a clean stop. The third ends the process at once.
void catch_interrupts();

// Throws Error(Fault::interrupted) once a stop has been asked for.
void stop_if_interrupted();
bool is_interrupted();

// From now on, a stop of `token` interrupts the calling thread as a signal would.
void interrupt_this_thread_on(std::stop_token token);

// Sleeps, unless it is interrupted.
void pause_for(double seconds);

}  // namespace arbor
