#pragma once

namespace arbor {

// From now on SIGINT, SIGTERM and SIGHUP ask for a clean stop. The third ends the process at once.
void catch_interrupts();

// Throws Error(Fault::interrupted) once a stop has been asked for.
void stop_if_interrupted();

}  // namespace arbor
