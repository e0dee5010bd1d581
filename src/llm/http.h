#pragma once

#include <map>
#include <string>

#include "base/text.h"

namespace arbor {

struct HttpRequest {
  std::string url;
  Strings headers;
  std::string body;      // empty: a GET
  double silence = 600;  // seconds without a byte, after which it fails
};

struct HttpResponse {
  int status = 0;                              // 0 if none came
  std::map<std::string, std::string> headers;  // by lower-case name
  std::string body;                            // as far as it came
  std::string fault;                           // why it did not come whole
};

// The network, and waiting for it. Threads may share it.
class Network {
 public:
  virtual ~Network() = default;
  // An interrupt cuts it short, as a fault.
  virtual HttpResponse send(const HttpRequest& request) = 0;
  virtual void wait(double seconds) = 0;
};

class CurlNetwork final : public Network {
 public:
  HttpResponse send(const HttpRequest& request) override;
  void wait(double seconds) override;
};

// An HTTP date, in seconds from now; below zero if it is not one.
double seconds_until(const std::string& date);

}  // namespace arbor
