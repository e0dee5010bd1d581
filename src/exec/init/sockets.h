#pragma once

namespace arbor::init {

// Answers one request on `channel` with a new TCP socket. A socket stays in the network where it was made, so Arbor
// reaches the sandbox's loopback with nothing in between. False once Arbor has gone.
bool hand_over_socket(int channel);

// Sends one byte, with `descriptor` unless that is negative.
bool send_descriptor(int channel, int descriptor);

}  // namespace arbor::init
