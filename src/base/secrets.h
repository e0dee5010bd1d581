#pragma once

#include <string>
#include <string_view>

namespace arbor {

// From now on, redacted() hides `value`. A placeholder such as "none" is too common a word to hide, and is ignored.
void keep_secret(const std::string& value);

// `text` with "[secret]" in place of each secret. All that Arbor stores, prints or sends passes through this.
std::string redacted(std::string text);
bool holds_secret(std::string_view text);

}  // namespace arbor
