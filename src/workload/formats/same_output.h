#pragma once

#include <optional>
#include <string>

#include "store/records.h"
#include "workload/formats/output_lines.h"
#include "workload/run.h"

namespace arbor {

// Two runs of the original on one seed.
struct Repeat {
  Seed seed = 0;
  Run first, second;
};

// Compares the answers of two runs: all that they print and write, but for their measurements. What differs between two
// runs of the original on one seed is a measurement too. Of standard error, and around a benchmark tool's report, only
// the lines that are known to hold an answer count.
class OutputComparer {
 public:
  OutputComparer(const Spec& spec, OutputPattern pattern, const Strings& amounts = {});

  // Nothing if they agree; else where they first differ.
  [[nodiscard]] std::optional<std::string> difference(const Run& expected, const Run& actual) const;
  // The same, for only the values that the output itself calls a checksum or an answer.
  [[nodiscard]] std::optional<std::string> difference_in_named_answers(const Run& expected, const Run& actual) const;
  // The same, for runs of different cases: either may have lines that the other lacks.
  [[nodiscard]] std::optional<std::string> difference_in_shared_lines(const Run& expected, const Run& actual) const;

  // Leaves out, from now on, what differs between two runs of the original on one seed.
  void learn_variation(const Run& first, const Run& second);
  // Finds the whole pattern. `other` is one more run, on `other_seed`.
  void learn(const std::vector<Repeat>& repeats, const Run& other, Seed other_seed);
  [[nodiscard]] const OutputPattern& pattern() const { return m_pattern; }
  // Whether `run` prints anything that is compared.
  [[nodiscard]] bool compares_some_of(const Run& run) const;
  // That part of its standard output.
  [[nodiscard]] std::string answer_of(const Run& run) const;
  // Whether that is more than a few words, such as "done".
  [[nodiscard]] bool has_answer(const Run& run) const;

 private:
  struct Channel;

  [[nodiscard]] std::vector<Channel> channels_of(const Run& run) const;
  [[nodiscard]] bool varies(const Channel& channel, const std::string& place) const;
  [[nodiscard]] std::optional<OutputLine> compared_part(const Channel& channel, std::string_view line) const;
  [[nodiscard]] Strings compared_lines(const Channel& channel) const;
  [[nodiscard]] std::optional<std::string> difference(const Channel& expected, const Channel& actual) const;
  [[nodiscard]] std::optional<std::string> difference_in_order(const Channel& expected, const Channel& actual) const;
  void learn_variation(const Channel& first, const Channel& second);
  void learn_files(const std::vector<Repeat>& repeats);
  void learn_mislabelled_answers(const std::vector<Repeat>& repeats);
  void learn_seeded_lines(const std::vector<Repeat>& repeats);

  OutputReader m_reader;
  OutputPattern m_pattern;
  std::string m_results, m_metric;
};

// With what the baseline has shown.
OutputComparer output_comparer(const Spec& spec, const Baseline& baseline);

}  // namespace arbor
