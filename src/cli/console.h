#pragma once

#include <condition_variable>
#include <cstdio>
#include <mutex>
#include <thread>

#include "state/observer.h"

namespace arbor {

// Progress on standard error: a line for each verdict and, on a terminal, a bar below them.
class Console final : public Observer {
 public:
  // Without `shows_users_nodes`, the verdict on a user's own candidate is left to the command's answer.
  explicit Console(bool shows_users_nodes = true);
  ~Console() override;

  void on_note(const std::string& text) override;
  void on_warning(const std::string& text) override;
  void on_verdict(const Node& node) override;
  void on_progress(const std::string& activity, std::optional<double> used, const std::string& left) override;
  void print(const std::string& line, std::FILE* stream = stderr);

  bool logs_activities = false;  // a line for each, where there is no terminal for the bar

 private:
  void draw_bar() const;
  [[nodiscard]] std::string coloured(std::string_view text, int colour) const;

  bool m_shows_users_nodes;
  bool m_is_terminal;
  bool m_has_colour;
  std::mutex m_mutex;
  std::string m_bar, m_logged;
  std::chrono::steady_clock::time_point m_since;  // when the bar's text was set
  std::condition_variable_any m_wake;
  std::jthread m_ticker;  // shows that a long build is alive
};

}  // namespace arbor
