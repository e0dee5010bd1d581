#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace arbor {

// A call from frozen code into editable code. The watchers in workload/command/watch log each as a line:
// "PROCESS FUNCTION SITE CONTENT NANOSECONDS".
struct WatchedCall {
  // Where it stands among the run's calls, in terms that are the same for another version, even one that is called
  // more often: its process, its site, and how many calls that site has had.
  std::string place;
  size_t content = 0;  // equal for two calls of one process with the same function, arguments and result
  double seconds = 0;
};

// In the order of each process's calls, one process after another. Lines of another form are skipped.
std::vector<WatchedCall> read_call_log(std::string_view log);

// What the editable modules took to load, from the log's lines "loading NANOSECONDS".
double seconds_of_loading(std::string_view log);

// What one input takes in one version, the first time and when it comes again.
struct CallTimes {
  double first = 0, repeat = 0;
};

struct RepeatedCase {
  CallTimes incumbent, candidate;
};

using RepeatedCases = std::map<std::string, RepeatedCase>;

// A stretch of a log in which the same calls are made round after round, as a harness makes them. Inputs that merely
// recur, as words do in a text, form none that matters.
struct Loop {
  size_t start = 0, period = 0, rounds = 0;
};

// Those that take a share of the time that is worth examining.
std::vector<Loop> loops_in(const std::vector<WatchedCall>& calls);

// The time of a round of each loop in `incumbent`. One whose calls the candidate's log lacks has times of zero there.
RepeatedCases rounds_of(const std::vector<WatchedCall>& incumbent, const std::vector<WatchedCall>& candidate);

// What a candidate saves, in seconds.
struct Savings {
  double in_loops = 0, elsewhere = 0;

  [[nodiscard]] bool lie_elsewhere() const { return elsewhere > 0 && elsewhere > in_loops; }
};
Savings savings_of(const std::vector<WatchedCall>& incumbent, const std::vector<WatchedCall>& candidate);

}  // namespace arbor
