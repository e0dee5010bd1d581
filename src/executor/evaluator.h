#pragma once

#include "evaluate/evaluate.h"

namespace arbor {

// How much of the baseline to measure.
enum class Scope {
  campaign,  // the check, the noise and the output, and whether the editable code is run at all
  checked,   // all but the last
  unchecked,
  output,  // for a campaign whose baseline was measured without that
};

struct Calibration {
  Strings warnings;
  std::optional<Roofline> roofline;  // of the original
};

struct ShellCommand {
  std::string text;
  Candidate candidate;  // in whose build it runs
  double seconds = 60;
  bool is_models = false;  // then it sees none of the user's private files
};

// One benchmark, wherever it runs: the campaign's own, or a kernel's micro-benchmark. All that builds or runs a version
// is asked of this, and each call blocks until it is done.
class Evaluator {
 public:
  // `kernel` is one of the program's, or empty. Throws a usage Error if `program` no longer has it. The baseline is
  // kept in `header`. The references must outlive it.
  Evaluator(const Spec& program, const std::string& kernel, Header& header);
  Evaluator(const Evaluator&) = delete;
  Evaluator& operator=(const Evaluator&) = delete;
  virtual ~Evaluator() = default;

  [[nodiscard]] const Spec& spec() const { return m_spec; }
  [[nodiscard]] Baseline& baseline() const { return m_baseline; }
  // It is built at the first call, which throws a baseline Error if that fails.
  const Original& original();

  // Fills in the baseline.
  virtual Calibration calibrate(Scope scope) = 0;
  virtual Evaluation evaluate(const EvalRequest& request, const OnPair& on_pair) = 0;
  Evaluation evaluate(const EvalRequest& request) { return evaluate(request, {}); }
  // Its checkout stays as it is until another version is the incumbent, and later builds start from it.
  virtual Attempt<Version> build(const Candidate& incumbent) = 0;
  virtual Attempt<Profile> profile(const Candidate& candidate) = 0;
  virtual Attempt<Finished> execute(const ShellCommand& command) = 0;
  // See Workload::help().
  virtual std::string help() = 0;
  // The checkouts, as this process sees them.
  virtual Commands& commands() = 0;

 protected:
  virtual Original build_original() = 0;

  Header& m_header;

 private:
  std::optional<Spec> m_micro;
  const Spec& m_spec;
  Baseline& m_baseline;
  std::optional<Original> m_original;
};

// Inside a campaign's folder, the one for a benchmark's checkouts.
inline std::string checkouts_name(const std::string& kernel) {
  return kernel.empty() ? "work" : "work-" + kernel;
}

}  // namespace arbor
