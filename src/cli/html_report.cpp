#include "cli/html_report.h"

#include <fmt/format.h>

#include "base/interrupt.h"
#include "cli/page.h"
#include "cli/page_data.h"

namespace arbor {
namespace {

// With 10,000 nodes the file then stays small enough to mail.
constexpr size_t k_bytes_of_details = 6'000'000;
constexpr size_t k_bytes_of_transcripts = 6'000'000;

// A JSON object that takes members while they fit.
class Shelf {
 public:
  explicit Shelf(size_t room) : m_room(room) {}

  // What is left could hardly hold another.
  [[nodiscard]] bool is_full() const { return m_members.size() > m_room - m_room / 20; }
  [[nodiscard]] std::string json() const { return "{" + m_members + "}"; }

  bool add(int64_t id, const Json& value) {
    const std::string text = json_text(value);
    if (m_members.size() + text.size() > m_room) return false;
    m_members += fmt::format(R"({}"{}":{})", m_members.empty() ? "" : ",", id, text);
    return true;
  }

 private:
  size_t m_room;
  std::string m_members;
};

// As a reviewer would look them up: the result and its parts, the other keeps, the way to the best, and then the rest
// by how near they came.
std::vector<const Node*> by_interest(const std::vector<Node>& nodes, const Summary& summary) {
  std::vector<int> rank(nodes.size());
  const auto raise = [&](NodeId id, int to) {
    int& own = rank.at(static_cast<size_t>(id));
    own = std::max(own, to);
  };
  std::vector<const Node*> order;
  for (const Node& node : nodes) {
    order.push_back(&node);
    const bool is_headway = node.ended(Outcome::kept) || node.ended(Reason::micro_win);
    raise(node.id, node.id == k_root || node.id == summary.best.id ? 5
                   : is_headway                                    ? 3
                   : node.ended(Reason::screened)                  ? 0
                                                                   : 1);
  }
  for (const Keep& keep : summary.keeps) raise(keep.node, 4);
  for (auto id = summary.best.parent; id; id = nodes.at(static_cast<size_t>(*id)).parent) raise(*id, 2);
  std::ranges::sort(order, std::greater(), [&](const Node* node) {
    const double advantage = node->verdict && node->verdict->effect ? node->verdict->effect->advantage : 0;
    return std::tuple(rank[static_cast<size_t>(node->id)], advantage, node->id);
  });
  return order;
}

}  // namespace

HtmlReport html_report(const Project& project) {
  PageData data(project);
  const std::vector<Node> nodes = data.unseen_nodes({});
  HtmlReport report{.nodes = static_cast<int>(nodes.size())};
  Shelf details(k_bytes_of_details);
  Shelf transcripts(k_bytes_of_transcripts);
  std::set<TaskId> tasks{0};  // a retry shares its task with the first try
  for (const Node* node : by_interest(nodes, data.summary())) {
    stop_if_interrupted();
    if (details.is_full() || !details.add(node->id, data.details(*node))) {
      ++report.details_left_out;
    } else if (const TaskId task = node->action.task; tasks.insert(task).second) {
      report.transcripts_left_out += transcripts.is_full() || !transcripts.add(task, data.transcript(task)) ? 1 : 0;
    }
  }
  Json state = data.state({}, nodes);
  state["left_out"] = {{"details", report.details_left_out}, {"transcripts", report.transcripts_left_out}};
  report.html =
      offline_page({{"state", json_text(state)}, {"nodes", details.json()}, {"tasks", transcripts.json()}}).html;
  return report;
}

bool is_html_report(const std::string& text) {
  return contains(text, R"(<script type="application/json" id="state-data">{"campaign":)");
}

bool is_report_of(const Project& project, const std::string& html) {
  return contains(html, R"(,"config":)" + json_text(project.config_option()) + ",");
}

}  // namespace arbor
