#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "config/spec.h"

namespace re2 {
class RE2;
}

namespace arbor {

// A line of a benchmark's output, taken apart. A value is a word with a digit in it.
struct OutputLine {
  std::string kind;                       // the line with "#" for each value
  Strings values;                         // each is empty for a measurement
  std::map<size_t, std::string> guessed;  // the measurements that only their label gives away, by their index
  bool is_exact = true;                   // it holds no measurement, so that even its spacing counts

  [[nodiscard]] std::string label() const { return kind.substr(0, kind.find_first_of(" :=")); }
};

// Tells the measurements in a benchmark's output from the rest.
class OutputReader {
 public:
  // `amounts` are the names of numbers that count the work done, which have a guard of their own.
  OutputReader(const Spec& spec, const Strings& amounts);

  // Whether ignore_output lists this line, or this path.
  [[nodiscard]] bool ignores(std::string_view text) const;
  [[nodiscard]] const Strings& metrics() const { return m_metrics; }
  [[nodiscard]] OutputLine read(std::string_view line) const;
  // The values that `text` itself calls a checksum or an answer, each after that name.
  [[nodiscard]] Strings named_answers(std::string_view text) const;

 private:
  std::vector<std::shared_ptr<const re2::RE2>> m_ignored;
  Strings m_metrics;
  bool m_guesses;       // at measurements that no key of the configuration names
  bool m_times_itself;  // the benchmark reports the metric, so that it is likely to report others
};

}  // namespace arbor
