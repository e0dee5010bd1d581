#pragma once

#include <memory>
#include <optional>

#include "spec/spec.h"

namespace re2 {
class RE2;
}

namespace arbor {

// Compares what two runs printed, without the lines of ignore_output and the values of measured metrics.
class OutputComparer {
 public:
  explicit OutputComparer(const Spec& spec);

  // Nothing if they agree; else where they first differ.
  [[nodiscard]] std::optional<std::string> difference(std::string_view expected, std::string_view actual) const;

 private:
  // Takes the next line that counts, with its line end.
  std::string_view next_line(std::string_view& text, int& number) const;

  std::vector<std::shared_ptr<const re2::RE2>> m_ignored;
  Strings m_metrics;
};

}  // namespace arbor
