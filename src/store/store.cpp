#include "store/store.h"

#include "base/error.h"
#include "store/codec.h"

namespace arbor {
namespace {

constexpr Schema k_schema{1, R"(
  CREATE TABLE campaign (key TEXT PRIMARY KEY, body TEXT NOT NULL) STRICT;
  CREATE TABLE nodes (id INTEGER PRIMARY KEY, outcome TEXT NOT NULL, body TEXT NOT NULL) STRICT;
  CREATE INDEX kept_nodes ON nodes (id) WHERE outcome = 'kept';
  CREATE TABLE pairs (id INTEGER PRIMARY KEY, node INTEGER NOT NULL, purpose TEXT NOT NULL, body TEXT NOT NULL) STRICT;
  CREATE INDEX pairs_by_node ON pairs (node);
  CREATE TABLE profiles (node INTEGER PRIMARY KEY, body TEXT NOT NULL) STRICT;
  CREATE TABLE events (id INTEGER PRIMARY KEY, at INTEGER NOT NULL, kind TEXT NOT NULL, text TEXT NOT NULL) STRICT;
  CREATE TABLE tasks (id INTEGER PRIMARY KEY, duty TEXT NOT NULL, stage TEXT NOT NULL, node INTEGER, body TEXT NOT NULL) STRICT;
  CREATE INDEX open_tasks ON tasks (id) WHERE stage != 'closed';
  CREATE TABLE messages (task INTEGER NOT NULL, position INTEGER NOT NULL, body TEXT NOT NULL, PRIMARY KEY (task, position)) STRICT;
  CREATE TABLE bills (task INTEGER PRIMARY KEY, role TEXT NOT NULL, body TEXT NOT NULL) STRICT;
  CREATE TABLE findings (id INTEGER PRIMARY KEY, body TEXT NOT NULL UNIQUE) STRICT;
  CREATE TABLE evaluations (id INTEGER PRIMARY KEY AUTOINCREMENT, body TEXT NOT NULL) STRICT;
  CREATE TABLE inbox (id INTEGER PRIMARY KEY AUTOINCREMENT, request TEXT NOT NULL, reply TEXT) STRICT;)"};

template <typename T>
std::optional<T> first(const Strings& rows) {
  return rows.empty() ? std::nullopt : std::optional(decode<T>(rows[0]));
}

template <typename T>
std::vector<T> each(const Strings& rows) {
  std::vector<T> values;
  for (const std::string& row : rows) values.push_back(decode<T>(row));
  return values;
}

template <typename T>
T get(const Database& database, const std::string& key) {
  return first<T>(database.run("SELECT body FROM campaign WHERE key = ?", {key})).value_or(T{});
}

template <typename T>
void set(const Database& database, const std::string& key, const T& value) {
  database.run("REPLACE INTO campaign VALUES (?, ?)", {key, encode(value)});
}

}  // namespace

void Store::create(const fs::path& path, const Header& header) {
  const std::string draft = path.string() + ".new";
  fs::create_directories(path.parent_path());
  for (const char* ending : {"", "-wal", "-shm", "-journal"}) {
    fs::remove(draft + ending);
    fs::remove(path.string() + ending);
  }
  {
    const Database database(draft, Database::IfMissing::create);
    database.lay_out(k_schema);
    set(database, "header", header);
    database.run("PRAGMA wal_checkpoint(TRUNCATE)");
  }
  fs::rename(draft, path);
}

Store::Store(const fs::path& path) : m_database(path, Database::IfMissing::fail) {
  if (!m_database.has(k_schema)) {
    throw Error(Fault::machine, "{} is damaged. `arbor run --fresh` sets it aside and starts again", path.string());
  }
}

Store::Store(const Header& header) : m_database(":memory:", Database::IfMissing::create) {
  m_database.lay_out(k_schema);
  save(header);
}

Header Store::header() const {
  return get<Header>(m_database, "header");
}

Spent Store::spent() const {
  return get<Spent>(m_database, "spent");
}

Tree Store::tree(Tree::Loader load) const {
  Tree tree(std::move(load));
  // Constraints first: any node that they cite is then already stored.
  tree.set_constraints(constraints());
  for (Strings rows;
       !(rows = m_database.run("SELECT body FROM nodes WHERE id >= ? ORDER BY id LIMIT 200", {tree.next_id()}))
            .empty();) {
    for (const std::string& row : rows) tree.put(decode<Node>(row));
  }
  return tree;
}

Outlook Store::outlook() const {
  return get<Outlook>(m_database, "outlook");
}

std::vector<Constraint> Store::constraints() const {
  return get<std::vector<Constraint>>(m_database, "constraints");
}

std::vector<Node> Store::nodes_from(NodeId first) const {
  return each<Node>(m_database.run("SELECT body FROM nodes WHERE id >= ? ORDER BY id", {first}));
}

int Store::node_count() const {
  return std::stoi(m_database.run("SELECT coalesce(max(id) + 1, 0) FROM nodes").at(0));
}

std::optional<Node> Store::node(NodeId id) const {
  return first<Node>(m_database.run("SELECT body FROM nodes WHERE id = ?", {id}));
}

std::vector<Node> Store::kept_nodes() const {
  return each<Node>(m_database.run("SELECT body FROM nodes WHERE outcome = 'kept' ORDER BY id"));
}

std::vector<Pair> Store::pairs(NodeId node, const std::string& purpose) const {
  return each<Pair>(
      m_database.run("SELECT body FROM pairs WHERE node = ? AND purpose = ? ORDER BY id", {node, purpose}));
}

std::vector<Measurement> Store::measurements(NodeId first, NodeId last) const {
  std::vector<Measurement> all;
  for (const Strings& row :
       m_database.rows("SELECT node, purpose, body FROM pairs WHERE node BETWEEN ? AND ? ORDER BY id", {first, last}))
    all.push_back({std::stoi(row[0]), row[1], decode<Pair>(row[2])});
  return all;
}

std::optional<Profile> Store::profile(NodeId node) const {
  return first<Profile>(m_database.run("SELECT body FROM profiles WHERE node = ?", {node}));
}

Strings Store::events(const std::string& kind) const {
  return m_database.run("SELECT text FROM events WHERE kind = ? GROUP BY text ORDER BY min(id)", {kind});
}

std::vector<Event> Store::latest_events(int64_t count) const {
  std::vector<Event> events;
  for (const Strings& row : m_database.rows(
           "SELECT kind, text, at FROM (SELECT * FROM events ORDER BY id DESC LIMIT ?) ORDER BY id", {count}))
    events.push_back({row[0], row[1], std::stoll(row[2])});
  return events;
}

Strings Store::products() const {
  return get<Strings>(m_database, "products");
}

void Store::save_products(const Strings& paths) const {
  set(m_database, "products", paths);
}

void Store::save(const Header& header) const {
  set(m_database, "header", header);
}

void Store::save(const Spent& spent) const {
  set(m_database, "spent", spent);
}

void Store::save(const Outlook& outlook) const {
  set(m_database, "outlook", outlook);
}

void Store::save(const std::vector<Constraint>& constraints) const {
  set(m_database, "constraints", constraints);
}

void Store::save(const Node& node) const {
  const std::string outcome(node.verdict ? name_of(node.verdict->outcome()) : "");
  m_database.run("REPLACE INTO nodes VALUES (?, ?, ?)", {node.id, outcome, encode(node)});
}

void Store::save(NodeId node, const std::string& purpose, const Pair& pair) const {
  m_database.run("INSERT INTO pairs (node, purpose, body) VALUES (?, ?, ?)", {node, purpose, encode(pair)});
}

void Store::save(NodeId node, const Profile& profile) const {
  m_database.run("REPLACE INTO profiles VALUES (?, ?)", {node, encode(profile)});
}

void Store::save(const Event& event) const {
  m_database.run("INSERT INTO events (at, kind, text) VALUES (strftime('%s'), ?, ?)", {event.kind, event.text});
}

void Store::save(Task& task) const {
  together([&] {
    if (task.id == 0) task.id = std::stoll(m_database.run("SELECT coalesce(max(id), 0) + 1 FROM tasks").at(0));
    m_database.run("REPLACE INTO tasks VALUES (?, ?, ?, nullif(?, -1), ?)",
                   {task.id, std::string(name_of(task.duty)), std::string(name_of(task.stage)), task.node.value_or(-1),
                    encode(task)});
  });
}

std::optional<Task> Store::task(TaskId id) const {
  return first<Task>(m_database.run("SELECT body FROM tasks WHERE id = ?", {id}));
}

std::vector<Task> Store::open_tasks() const {
  return each<Task>(m_database.run("SELECT body FROM tasks WHERE stage != 'closed' ORDER BY id"));
}

std::vector<Task> Store::differential_tests() const {
  return each<Task>(
      m_database.run("SELECT body FROM tasks WHERE duty = 'test' AND body ->> 'script' != '' ORDER BY id"));
}

std::vector<Task> Store::latest_tasks(int64_t count) const {
  return each<Task>(
      m_database.run("SELECT body FROM (SELECT * FROM tasks ORDER BY id DESC LIMIT ?) ORDER BY id", {count}));
}

int64_t Store::task_count(Duty duty) const {
  return std::stoll(m_database.run("SELECT count(*) FROM tasks WHERE duty = ?", {std::string(name_of(duty))}).at(0));
}

void Store::save(TaskId task, size_t position, const Message& message) const {
  m_database.run("REPLACE INTO messages VALUES (?, ?, ?)", {task, static_cast<int64_t>(position), encode(message)});
}

std::vector<Message> Store::messages(TaskId task) const {
  return each<Message>(m_database.run("SELECT body FROM messages WHERE task = ? ORDER BY position", {task}));
}

void Store::forget_messages(TaskId task) const {
  m_database.run("DELETE FROM messages WHERE task = ?", {task});
}

void Store::charge(const Task& task, const Bill& bill) const {
  together([&] {
    Bill sum = bill_of_task(task.id);
    sum.add(bill);
    m_database.run("REPLACE INTO bills VALUES (?, ?, ?)", {task.id, std::string(role_of(task.duty)), encode(sum)});
  });
}

Bill Store::bill_of_task(TaskId task) const {
  return first<Bill>(m_database.run("SELECT body FROM bills WHERE task = ?", {task})).value_or(Bill{});
}

std::map<std::string, Bill> Store::bills_by_role() const {
  std::map<std::string, Bill> sums;
  for (const Strings& row : m_database.rows("SELECT role, body FROM bills")) sums[row[0]].add(decode<Bill>(row[1]));
  return sums;
}

std::map<NodeId, Bill> Store::bills_by_node() const {
  std::map<NodeId, Bill> sums;
  for (const Strings& row :
       m_database.rows("SELECT node, bills.body FROM bills JOIN tasks ON task = id WHERE node NOT NULL"))
    sums[std::stoi(row[0])].add(decode<Bill>(row[1]));
  return sums;
}

void Store::save(const Finding& finding) const {
  m_database.run("INSERT OR IGNORE INTO findings (body) VALUES (?)", {encode(finding)});
}

std::vector<Finding> Store::latest_findings(int64_t count) const {
  return each<Finding>(
      m_database.run("SELECT body FROM (SELECT * FROM findings ORDER BY id DESC LIMIT ?) ORDER BY id", {count}));
}

void Store::save(QueuedNode& queued) const {
  together([&] {
    if (queued.id == 0)
      queued.id = std::stoll(m_database.run("INSERT INTO evaluations (body) VALUES ('') RETURNING id").at(0));
    m_database.run("REPLACE INTO evaluations VALUES (?, ?)", {queued.id, encode(queued)});
  });
}

std::vector<QueuedNode> Store::queued_nodes() const {
  return each<QueuedNode>(m_database.run("SELECT body FROM evaluations ORDER BY id"));
}

void Store::forget_queued(int64_t id) const {
  m_database.run("DELETE FROM evaluations WHERE id = ?", {id});
}

}  // namespace arbor
