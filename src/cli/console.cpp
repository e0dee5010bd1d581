#include "cli/console.h"

#include <fmt/core.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/files.h"
#include "base/secrets.h"
#include "cli/text_views.h"

namespace arbor {
namespace {

constexpr std::string_view k_clear_line = "\r\x1b[K";
constexpr int k_red = 31;
constexpr int k_green = 32;
constexpr int k_yellow = 33;

// A closed terminal or pipe is no reason to stop a campaign.
void write_now(std::string_view text, std::FILE* stream = stderr) {
  const std::string safe = redacted(std::string(text));
  std::fwrite(safe.data(), 1, safe.size(), stream);
  std::fflush(stream);
}

}  // namespace

Console::Console(bool shows_users_nodes)
    : m_shows_users_nodes(shows_users_nodes),
      m_is_terminal(isatty(STDERR_FILENO) != 0 && environment_value("TERM") != "dumb"),
      m_has_colour(m_is_terminal && environment_value("NO_COLOR").empty()) {
  if (!m_is_terminal) return;
  m_ticker = std::jthread([this](const std::stop_token& stop) {
    std::unique_lock lock(m_mutex);
    while (!m_wake.wait_for(lock, stop, std::chrono::seconds(1), [&] { return stop.stop_requested(); })) draw_bar();
  });
}

Console::~Console() {
  if (!m_is_terminal) return;
  m_ticker.request_stop();
  m_ticker.join();
  write_now(k_clear_line);
}

std::string Console::coloured(std::string_view text, int colour) const {
  return m_has_colour ? fmt::format("\x1b[{}m{}\x1b[0m", colour, text) : std::string(text);
}

void Console::draw_bar() const {
  if (m_bar.empty()) return;
  winsize size{};
  const size_t width = ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 20 ? size.ws_col : 80;
  const auto seconds =
      std::chrono::duration_cast<std::chrono::seconds>(std::chrono::steady_clock::now() - m_since).count();
  write_now(fmt::format("{}{}{}", k_clear_line, excerpt(m_bar, width - 14),
                        seconds > 1 ? fmt::format(" ({} s)", seconds) : ""));
}

void Console::print(const std::string& line, std::FILE* stream) {
  const std::lock_guard lock(m_mutex);
  if (m_is_terminal) write_now(k_clear_line);
  write_now(line + "\n", stream);
  draw_bar();
}

void Console::on_note(const std::string& text) {
  print(printable(text));
}

void Console::on_warning(const std::string& text) {
  print(coloured("warning: ", k_yellow) + printable(text));
}

void Console::on_verdict(const Node& node) {
  if (!m_shows_users_nodes && node.action.origin == Origin::user && !node.ended(Reason::voided)) return;
  const std::string line = node_line(node);
  print(node.ended(Outcome::reverted) || !node.parent ? line
                                                      : coloured(line, node.ended(Outcome::kept) ? k_green : k_red));
}

void Console::on_progress(const std::string& activity, std::optional<double> used, const std::string& left) {
  if (!m_is_terminal && logs_activities && !activity.empty() && std::exchange(m_logged, activity) != activity)
    print(activity + "...");
  if (!m_is_terminal) return;
  constexpr size_t k_cells = 16;
  const std::lock_guard lock(m_mutex);
  m_bar = !used ? activity
                : fmt::format("[{:-<{}}] {} | {}", std::string(static_cast<size_t>(*used * k_cells), '#'), k_cells,
                              left, activity);
  m_since = std::chrono::steady_clock::now();
  draw_bar();
}

}  // namespace arbor
