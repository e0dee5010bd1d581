#pragma once

#include <map>

#include "campaign/project.h"

// What the dashboard answers to each request, apart from any socket.
namespace arbor {

struct WebRequest {
  std::string method, host, path;
  std::map<std::string, std::string> query;
};

struct WebReply {
  int status = 200;
  std::string body;
  std::string type = "application/json";
  std::string policy = "default-src 'none'";
};

// Reads the campaign afresh, and keeps nothing open. What is wrong with it is a reply too. Callable from any thread.
// Every route lies under "/TOKEN". A cookie would not do, as browsers send those to every port of a host.
WebReply reply_to(WebRequest request, const Project& project, const std::string& token);

}  // namespace arbor
