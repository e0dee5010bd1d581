#include "workload/run.h"

#include <fmt/core.h>

#include "base/units.h"

namespace arbor {

Attempt<Run> read_run(Finished finished, const Spec& spec, const Units& units) {
  if (const auto failure = failure_of(finished, "bench", Reason::bench_failed)) return tl::unexpected(*failure);
  const bool from_file = !spec.target.results.empty();
  auto reported = read_metrics(from_file ? finished.artifact : finished.out, spec.needed_metrics(), units, spec.knobs);
  if (!reported) {
    Failure failure = reported.error();
    failure.log = last_lines(from_file && finished.collected ? finished.artifact : finished.out);
    if (from_file && !finished.collected) {
      failure.detail =
          fmt::format("\"{}\" is missing, as bench did not write {}", spec.objective.metric, spec.target.results);
    } else if (!from_file && read_metrics(finished.err, spec.needed_metrics(), units) &&
               contains(failure.detail, "missing")) {
      failure.detail += ". It is on standard error; add 2>&1 to bench";
    }
    return tl::unexpected(failure);
  }
  for (const std::string* stream : {&finished.out, &finished.err, &finished.artifact}) {
    if (reported->complaint.empty()) reported->complaint = complaint_in(*stream);
  }
  Run run{.sample = {std::move(reported->metrics), finished.wall, finished.cpu},
          .output = std::move(finished.out),
          .units = std::move(reported->units),
          .form = std::move(reported->form),
          .complaint = std::move(reported->complaint),
          .escaped = finished.escaped,
          .results = from_file ? std::string(without_bom(unpacked(finished.artifact).value_or(""))) : "",
          .tool = std::move(reported->tool),
          .errors = std::move(finished.err),
          .files = std::move(finished.written)};
  run.sample.metrics["time"] = finished.wall;
  run.sample.metrics["peak_memory"] = finished.peak_memory;
  run.units.insert({{"time", "s"}, {"peak_memory", "B"}});
  return run;
}

}  // namespace arbor
