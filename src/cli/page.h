#pragma once

#include <map>
#include <string>

namespace arbor {

// web/index.html with its styles and scripts inside.
struct HtmlPage {
  std::string html;
  std::string policy;  // its Content-Security-Policy, which the page also carries itself
};

// 128 bits that nobody can guess, in hexadecimal.
std::string new_nonce();

// It asks the server that it came from for its data.
HtmlPage live_page();

// It holds `data`, JSON texts by name, and may ask for nothing.
HtmlPage offline_page(const std::map<std::string, std::string>& data);

}  // namespace arbor
