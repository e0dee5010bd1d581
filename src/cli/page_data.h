#pragma once

#include "campaign/summary.h"
#include "llm/json.h"

// What the page of the dashboard and the report is drawn from; docs/campaigns.md has the routes.
namespace arbor {

// What a live page has already, and need not be sent again.
struct Seen {
  std::string campaign;
  NodeId nodes = 0;       // with a verdict, which never change
  int64_t requests = -1;  // to models
};

// The campaign as it stands now. Throws as read_campaign() does.
class PageData {
 public:
  explicit PageData(const Project& project);

  [[nodiscard]] const Summary& summary() const { return m_summary; }
  [[nodiscard]] const Store& store() const { return m_store; }

  // The nodes that a page lacks: all, if it has another campaign's. Throws a machine Error unless they form a tree.
  [[nodiscard]] std::vector<Node> unseen_nodes(const Seen& seen) const;
  // All but the details. `nodes` are from unseen_nodes().
  [[nodiscard]] Json state(const Seen& seen, const std::vector<Node>& nodes);
  [[nodiscard]] Json details(const Node& node);
  // Null if there is no such task.
  [[nodiscard]] Json transcript(TaskId id) const;

 private:
  [[nodiscard]] NodeId first_unseen(const Seen& seen) const;
  const std::map<NodeId, Bill>& bills();

  const Project& m_project;
  Summary m_summary;
  Store m_store;
  std::optional<std::map<NodeId, Bill>> m_bills;  // dear to read, and seldom needed by a poll
};

}  // namespace arbor
