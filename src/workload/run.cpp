#include "workload/run.h"

#include <fmt/core.h>
#include <re2/re2.h>

#include <cstring>

#include "base/units.h"

namespace arbor {
namespace {

// The line of a log that best says what went wrong: the first error, or else the last line.
std::string telling_line(std::string_view log) {
  static const RE2 error(
      R"((?i)\berror\b *(\[\w+\])?:|\w+error:|undefined reference|panicked|assert|fatal|out of memory|^[\d.]+ E )");
  const auto lines = split(log, "\n");
  for (const auto line : lines) {
    if (RE2::PartialMatch(std::string(line), error)) return excerpt(line, 140);
  }
  return lines.empty() ? "" : excerpt(lines.back(), 140);
}

}  // namespace

bool speaks_of_no_memory(const std::string& log) {
  static const RE2 no_memory(R"((?i)out of memory|OutOfMemory|MemoryError|bad_alloc|cannot allocate memory|\bOOM\b)");
  return RE2::PartialMatch(log, no_memory);
}

std::optional<Failure> failure_of(const Finished& finished, std::string_view name, Reason reason) {
  if (finished.succeeded()) return std::nullopt;
  const std::string log(trim(last_lines(finished.out, 15) + "\n" + last_lines(finished.err, 30)));
  const auto failure = [&](Reason why, const std::string& what) {
    return Failure{why, fmt::format("{} {}", name, what), log};
  };
  switch (finished.ending) {
    case Ending::timed_out:
      return failure(Reason::timed_out,
                     fmt::format("was stopped at its timeout, after {}", format_duration(finished.wall)));
    case Ending::out_of_memory:
      return failure(Reason::out_of_memory, "went past the memory limit (memory, under [sandbox])");
    case Ending::too_many_processes:
      return failure(Reason::flooded, "started too many processes");
    case Ending::flooded:
      return failure(Reason::flooded, "went past the output limit (output, under [sandbox])");
    default:
      break;
  }
  // A shell reports its child's death by signal N as status 128 + N.
  const int signal = finished.ending == Ending::signalled ? finished.code : finished.code - 128;
  std::string what = signal > 0 && signal < 32 ? fmt::format("died of signal {} ({})", signal, strsignal(signal))
                                               : fmt::format("exited with status {}", finished.code);
  if (const std::string line = telling_line(log); !line.empty() && !contains(what, line)) what += ": " + line;
  return failure(reason == Reason::bench_failed && speaks_of_no_memory(log) ? Reason::out_of_memory : reason, what);
}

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
