#include "base/secrets.h"

#include <algorithm>
#include <cctype>
#include <mutex>
#include <set>

#include "base/text.h"

namespace arbor {
namespace {

std::mutex g_mutex;
std::set<std::string, std::greater<>> g_secrets;  // one that begins another comes after it

}  // namespace

void keep_secret(const std::string& value) {
  const auto letters =
      static_cast<size_t>(std::ranges::count_if(value, [](unsigned char c) { return std::isalpha(c) != 0; }));
  if (value.size() < (letters > 0 && letters < value.size() ? 7 : 20)) return;
  const std::lock_guard lock(g_mutex);
  g_secrets.insert(value);
}

std::string redacted(std::string text) {
  const std::lock_guard lock(g_mutex);
  for (const std::string& secret : g_secrets) {
    if (contains(text, secret)) text = replace_all(std::move(text), secret, "[secret]");
  }
  return text;
}

bool holds_secret(std::string_view text) {
  const std::lock_guard lock(g_mutex);
  return std::ranges::any_of(g_secrets, [&](const std::string& secret) { return contains(text, secret); });
}

}  // namespace arbor
