#pragma once

#include <optional>
#include <string>

#include "base/files.h"
#include "base/text.h"
#include "store/candidate.h"

namespace arbor {

// A program of the host's that Arbor talks to in lines. It is asked to end when this object does, or Arbor.
class Channel {
 public:
  // Its standard error goes to `log`.
  Channel(Strings words, const Environment& environment, const fs::path& log);
  Channel(const Channel&) = delete;
  Channel& operator=(const Channel&) = delete;
  ~Channel();

  // False if it has gone.
  bool send(const std::string& line);
  // The next line; nothing once it has gone. Throws Error when the user interrupts.
  std::optional<std::string> receive();
  // Whether it says something, or goes, within that time.
  [[nodiscard]] bool speaks_within(double seconds) const;
  // Closes its input, and gives it that long to end by itself. An interrupt does not shorten this.
  void await_end(double seconds);

 private:
  Descriptor m_socket;
  std::string m_received;
  int m_pid = 0;
};

}  // namespace arbor
