#include "cli/page.h"

#include <fmt/format.h>
#include <re2/re2.h>

#include <random>

#include "base/resources.h"
#include "base/secrets.h"
#include "base/text.h"

namespace arbor {
namespace {

// Only the page's own code runs, and Trusted Types stop even that from turning a string into markup.
std::string policy_with(const std::string& nonce, std::string_view connections) {
  return fmt::format(
      "default-src 'none'; script-src 'nonce-{0}'; style-src 'nonce-{0}'; img-src data:; connect-src {1}; "
      "base-uri 'none'; form-action 'none'; require-trusted-types-for 'script'",
      nonce, connections);
}

// In JSON a "<" can only be inside a string, where its escape means the same and cannot end the element.
std::string data_element(const std::string& name, const std::string& json) {
  std::string element = fmt::format(R"(<script type="application/json" id="{}-data">)", name);
  for (const char c : redacted(json)) c == '<' ? element += "\\u003c" : element += c;
  return element + "</script>\n";
}

HtmlPage assemble(const std::map<std::string, std::string>& data, std::string_view connections) {
  static const RE2 script(R"re(\s*<script src="(.+)"></script>)re");
  static const RE2 style(R"re(\s*<link rel="stylesheet" href="(.+)">)re");
  const std::string nonce = new_nonce();
  HtmlPage page{.policy = policy_with(nonce, connections)};
  for (const std::string_view line : lines_of(resources().at("web/index.html"))) {
    std::string file;
    if (const bool is_script = RE2::FullMatch(line, script, &file); is_script || RE2::FullMatch(line, style, &file)) {
      page.html += fmt::format("<{0} nonce=\"{1}\">\n{2}</{0}>\n", is_script ? "script" : "style", nonce,
                               resources().at("web/" + file));
    } else if (trim(line) == "<!-- policy -->") {
      page.html += fmt::format("<meta http-equiv=\"Content-Security-Policy\" content=\"{}\">\n", page.policy);
    } else if (trim(line) == "<!-- data -->") {
      for (const auto& [name, json] : data) page.html += data_element(name, json);
    } else {
      page.html.append(line).append("\n");
    }
  }
  return page;
}

}  // namespace

std::string new_nonce() {
  std::random_device random;
  return fmt::format("{:08x}{:08x}{:08x}{:08x}", random(), random(), random(), random());
}

HtmlPage live_page() {
  return assemble({}, "'self'");
}

HtmlPage offline_page(const std::map<std::string, std::string>& data) {
  return assemble(data, "'none'");
}

}  // namespace arbor
