#pragma once

#include <cmath>
#include <span>

#include "exec/relay.h"

namespace arbor {

struct Endpoint {
  std::string url;                 // with no path
  SocketSource open_socket;        // empty: the host's network
  std::function<bool()> is_alive;  // asked several times a second; may be empty
  bool takes_extensions = true;    // to OpenAI's requests. Without ignore_eos, an answer may end early
};

// One HTTP request, and what came of it. Times are seconds from the start of perform().
struct Exchange {
  std::string path;
  std::string body;  // JSON; empty for a GET
  double due = 0;
  std::function<bool(std::string_view bytes, double moment)> on_bytes;  // false ends it
  std::function<bool()> on_end;                                         // false ends them all

  double sent = 0;
  double ended = 0;
  long status = 0;
  std::string fault;  // of the connection
};

struct Pace {
  size_t concurrency = 1;
  double seconds = INFINITY;  // for them all
  double silence = INFINITY;  // the longest wait for a byte on any of them
};

enum class Halted { no, by_caller, server_ended, timed_out };

// Sends each exchange in order, once it is due and fewer than `concurrency` are under way. It uses one thread.
Halted perform(const Endpoint& endpoint, std::span<Exchange> exchanges, const Pace& pace);

struct Page {
  long status = 0;  // 0 if there was no answer
  std::string body;
};

Page fetch(const Endpoint& endpoint, const std::string& path, double seconds, const std::string& body = "");

}  // namespace arbor
