#pragma once

#include <curl/curl.h>

#include <string>

namespace arbor {

// Makes the transfer one of HTTP/1.1 to `url`, which trusts the host's certificates.
void aim(CURL* transfer, const std::string& url);

}  // namespace arbor
