#pragma once

#include <functional>
#include <optional>

#include "base/error.h"
#include "base/text.h"

namespace arbor {

enum class Health { good, warning, failed };

// One thing that `arbor doctor` found.
struct Diagnostic {
  std::string part;  // "build", "noise", "model", ...
  Health health = Health::good;
  std::string text;  // unless it is good, it ends with the remedy
};

// The smallest gain that one comparison of plain runs can prove in some time.
struct Provable {
  double seconds = 0;
  double gain = 0;
};

struct DoctorReport {
  std::vector<Diagnostic> diagnostics;
  std::optional<double> noise;  // how much two runs differ, as a fraction
  std::vector<Provable> provable;
  std::optional<bool> lockstep;
  std::optional<bool> check_reaches_code, bench_reaches_code;
  std::optional<Error> error;  // the first that would end a campaign
  std::function<void(const Diagnostic&)> on_finding = [](const Diagnostic& /*finding*/) {};

  void add(const Diagnostic& finding) { on_finding(diagnostics.emplace_back(finding)); }
  void good(const std::string& part, const std::string& text) { add({part, Health::good, text}); }
  void warn(const std::string& part, const std::string& text) { add({part, Health::warning, text}); }
  // False if `examine` threw, which is then a symptom of `part`. An interrupt goes through.
  bool survives(const std::string& part, const std::function<void()>& examine) {
    try {
      examine();
      return true;
    } catch (const Error& thrown) {
      if (thrown.fault() == Fault::interrupted) throw;
      add({part, Health::failed, thrown.what()});
      if (!error) error = thrown;
      return false;
    }
  }
};

}  // namespace arbor
