#pragma once

#include <algorithm>
#include <cmath>
#include <functional>

#include "base/clock.h"
#include "state/proof_cost.h"

namespace arbor {

// Why a campaign ended.
struct Stop {
  std::string code;
  std::string text;
};

inline Stop stopped_by_user() {
  return {"stopped", "it was told to stop"};
}

// What the work at hand may use, counted from now.
struct Allowance {
  Cost usual{INFINITY, INFINITY};
  Cost stretched = usual;  // for a candidate that looks like a winner, as stopping it would waste what it has cost
};

constexpr double k_runs_to_keep = 24;  // at the least: twelve pairs

// What a winner's check may take in all, when it is run again to show that it does not pass by chance.
inline double seconds_to_repeat_check(const BudgetSpec& budget) {
  return std::clamp(budget.seconds / 60, 6.0, 30.0);
}

// The configured time. Where starts are slow, its default has room for the baseline, some fifteen screens, three
// comparisons and the proof.
inline double configured_seconds(const BudgetSpec& budget, const Baseline& baseline) {
  constexpr double k_step = 600;
  if (budget.has_time || !baseline.has_dear_starts()) return budget.seconds;
  return std::max(budget.seconds, std::min(k_step * std::ceil(30 * baseline.pair_seconds() / k_step), 12 * 3600.0));
}

// The candidates that an executor has not answered yet.
struct Backlog {
  double candidates = 0, runs = 0;  // that they will use up
  double running = 0;               // side by side
};

// What a proposer may plan with.
struct Headroom {
  double runs = 1e18;                     // the fewer of those in the budget and those that the time allows
  double candidates = 1e18;               // before the candidates or stall budget ends the search
  double runs_per_keep = k_runs_to_keep;  // that a keep is expected to take
  double wanted = INFINITY;               // the advantage that would reach the target
  bool is_counted = false;                // `runs` is the budget's own number, and no estimate from the time
  double screens = 1e18;                  // those of `runs` that a screen may use; the rest are for a likely winner
  bool has_rivals = false;                // an earlier proposer has something to try
  bool has_writers = false;               // models are at work on patches, and need the machine for their trials

  [[nodiscard]] bool allows_a_keep() const { return candidates >= 1 && runs >= runs_per_keep; }
};

// All that a campaign may spend, and has spent. The rule: the search may use everything but what the closing proof is
// expected to need, and a likely winner may borrow half of that.
class Budget {
 public:
  // What time and runs are booked to. `try` is not limited by the budget, and a pause costs nothing.
  enum class Account { search, tried, none };

  // The references must outlive it.
  Budget(const Spec& spec, const Baseline& baseline, const Tree& tree, const Clock& clock, Spent spent = {});

  // Spending.
  // Call before each run starts, so that one which a kill cuts short is still paid for.
  void count_run();
  std::function<void()> on_run = [] {};
  void book_to(Account account);
  [[nodiscard]] int64_t runs() const { return m_spent.runs; }
  [[nodiscard]] double now() const { return m_clock.now(); }
  [[nodiscard]] Spent spent() const;
  // Of the whole budget. Runs are infinite where it sets none.
  [[nodiscard]] Cost left() const;

  // The allowance of the work at hand.
  void allow(const Allowance& allowance);
  void allow_all_but(const Cost& reserve);
  [[nodiscard]] Allowance allowance() const;
  [[nodiscard]] bool affords(int64_t runs, double seconds, bool stretch = false) const;
  [[nodiscard]] double seconds_left() const { return m_ends.stretched.seconds - now(); }

  // The search's share, in search_budget.cpp.
  [[nodiscard]] double run_seconds() const { return best_run_seconds(m_tree, m_baseline); }
  // A check gets faster with the code that it runs.
  void note_passed_check(double seconds) { m_latest_check_seconds = seconds; }
  [[nodiscard]] double check_seconds() const { return std::min(m_latest_check_seconds, m_baseline.check_seconds); }
  // What it takes to build the best version from clean, and to check it. That check may have its own caches to fill.
  [[nodiscard]] double rebuild_seconds() const {
    return clean_build_seconds(m_tree, m_baseline, m_baseline.check_seconds);
  }
  // What it takes to keep a patch, with the builds and checks of its claims.
  [[nodiscard]] double patch_seconds() const;
  [[nodiscard]] double search_seconds_left() const { return for_search(false).seconds; }
  // The limit that ends the search, if one does. Otherwise, it allows all but the proof's reserve.
  std::optional<Stop> reason_to_stop();
  // The limit that leaves too little for `action`, if one does. Otherwise, it lends it what it may borrow.
  std::optional<Stop> admit(const Action& action);
  Headroom headroom(const Backlog& backlog = {});
  // The share of the target that is still to be gained; 0 where there is none.
  [[nodiscard]] double gap() const;
  // An advantage that the first keep is all but sure to have, and that takes a shorter proof.
  void expect(double advantage) { m_promise = advantage; }
  // Names whichever of runs and time is shorter.
  Stop out_of_room();
  Stop nothing_left(bool has_writers);

 private:
  // Of the candidates that the budget binds.
  struct Tally {
    int64_t candidates = 0, since_keep = 0, failures = 0, failures_in_a_row = 0;
  };

  const Tally& tally();
  [[nodiscard]] double runs_per_keep() const;
  [[nodiscard]] Cost reserve() const;
  [[nodiscard]] Cost for_search(bool borrows) const;
  [[nodiscard]] bool may_borrow(const Action& action) const;
  [[nodiscard]] Cost least_for(const Action& action) const;
  std::optional<Stop> stop_short_of(const Cost& next, bool borrows);

  const Spec& m_spec;
  const Baseline& m_baseline;
  const Tree& m_tree;
  const Clock& m_clock;
  Spent m_spent;
  Account m_account = Account::tried;
  double m_booked_until;
  Allowance m_ends;  // as a total of runs, and a moment on the clock
  Tally m_tally;
  NodeId m_uncounted = k_root;
  double m_promise = 0;
  double m_latest_check_seconds = INFINITY;
};

// While it lives, the allowance's time ends after `seconds`, be that sooner or later than it would.
class Deadline {
 public:
  Deadline(Budget& budget, double seconds);
  Deadline(const Deadline&) = delete;
  Deadline& operator=(const Deadline&) = delete;
  ~Deadline();

 private:
  Budget& m_budget;
  Allowance m_earlier;
  Cost m_start;
};

}  // namespace arbor
