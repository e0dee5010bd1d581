#include "exec/failure.h"

#include <fmt/format.h>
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

}  // namespace arbor
