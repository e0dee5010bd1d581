#pragma once

#include "store/database.h"
#include "store/inbox.h"
#include "store/records.h"
#include "store/tree.h"

namespace arbor {

// A campaign on disk; docs/campaigns.md has the format. Each call is committed when it returns.
// Any process may read and use the inbox. All other writes are for the holder of the repository's lock.
class Store {
 public:
  // Makes a new campaign file, which appears whole or not at all.
  static void create(const fs::path& path, const Header& header);

  // Opens an existing one. Refuses a newer format.
  explicit Store(const fs::path& path);
  // A new one in memory, for work that leaves no campaign behind.
  explicit Store(const Header& header);

  void together(const std::function<void()>& writes) const { m_database.transaction(writes); }

  [[nodiscard]] Header header() const;
  [[nodiscard]] Spent spent() const;
  [[nodiscard]] Outlook outlook() const;
  [[nodiscard]] Tree tree(Tree::Loader load = {}) const;
  [[nodiscard]] std::vector<Constraint> constraints() const;
  [[nodiscard]] std::vector<Node> nodes_from(NodeId first) const;
  [[nodiscard]] int node_count() const;
  [[nodiscard]] std::optional<Node> node(NodeId id) const;
  [[nodiscard]] std::vector<Node> kept_nodes() const;
  [[nodiscard]] std::vector<Pair> pairs(NodeId node, const std::string& purpose) const;
  // Of the nodes from `first` to `last`, in the order that they were taken.
  [[nodiscard]] std::vector<Measurement> measurements(NodeId first, NodeId last) const;
  [[nodiscard]] std::optional<Profile> profile(NodeId node) const;
  // The texts of one kind of Event, each once.
  [[nodiscard]] Strings events(const std::string& kind) const;
  // The last `count`, oldest first.
  [[nodiscard]] std::vector<Event> latest_events(int64_t count) const;
  // The files that the build makes, which the export removes to force a rebuild.
  [[nodiscard]] Strings products() const;

  void save(const Header& header) const;
  void save(const Spent& spent) const;
  void save(const Outlook& outlook) const;
  void save(const Node& node) const;
  void save(const std::vector<Constraint>& constraints) const;
  void save(NodeId node, const std::string& purpose, const Pair& pair) const;
  void save(NodeId node, const Profile& profile) const;
  void save(const Event& event) const;
  void save_products(const Strings& paths) const;

  // The agents' work.
  // Gives a new task its id.
  void save(Task& task) const;
  [[nodiscard]] std::optional<Task> task(TaskId id) const;
  [[nodiscard]] std::vector<Task> open_tasks() const;
  // The tasks that have a script.
  [[nodiscard]] std::vector<Task> differential_tests() const;
  // The last `count`, oldest first.
  [[nodiscard]] std::vector<Task> latest_tasks(int64_t count) const;
  [[nodiscard]] int64_t task_count(Duty duty) const;
  void save(TaskId task, size_t position, const Message& message) const;
  [[nodiscard]] std::vector<Message> messages(TaskId task) const;
  void forget_messages(TaskId task) const;
  void charge(const Task& task, const Bill& bill) const;
  [[nodiscard]] std::map<std::string, Bill> bills_by_role() const;
  [[nodiscard]] Bill bill_of_task(TaskId task) const;
  [[nodiscard]] std::map<NodeId, Bill> bills_by_node() const;
  void save(const Finding& finding) const;
  [[nodiscard]] std::vector<Finding> latest_findings(int64_t count) const;

  // An executor's stored queue. A new one gets an id that no other has had.
  void save(QueuedNode& queued) const;
  [[nodiscard]] std::vector<QueuedNode> queued_nodes() const;
  void forget_queued(int64_t id) const;

  // It is good for as long as this object stays where it is.
  [[nodiscard]] Inbox inbox() const { return Inbox(m_database); }

 private:
  Database m_database;
};

}  // namespace arbor
