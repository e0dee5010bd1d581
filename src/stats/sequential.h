#pragma once

#include <span>
#include <vector>

namespace arbor {

// The functions here take one advantage for each pair of runs: the log of how many times better the candidate was.

enum class Decision { more, gain, no_gain, loss, inconclusive };

// Fixed before the first pair is run.
struct Rule {
  double min_gain = 0.0198;
  int min_pairs = 11;  // for a gain; a loser may go sooner
  int max_pairs = 150;
  double usual_spread = 0;      // of one advantage in earlier comparisons; 0 for a metric that never varied
  bool has_dear_pairs = false;  // too dear to wait for the bets, which cannot win in under ten
  int obvious_pairs = 1000;     // that a gain far beyond the noise needs, in place of `min_pairs`
};

// An advantage that noise seldom gives one pair, and never four in a row.
double obvious_advantage(double usual_spread);

// The wealth of a gambler who started with 1 and bet on each advantage being positive. With pairs in random order and
// no real gain, every bet is fair, so the wealth ever reaches 1/p with probability at most p (Ville's inequality).
// That holds however often it is looked at, and for any noise.
double evidence_of_gain(std::span<const double> advantages);

// Call after each pair.
Decision decide(std::span<const double> advantages, const Rule& rule);

// Whether the candidate is far behind by each side's two best runs, which spikes spare. One lucky run is not enough.
// The values are logs, with higher better, of the same four or more seeds.
bool trails_when_undisturbed(std::vector<double> incumbent, std::vector<double> candidate);

// The fixed number of pairs after which a 95% interval excludes zero nineteen times in twenty.
int pairs_to_prove(double advantage, double spread);

}  // namespace arbor
