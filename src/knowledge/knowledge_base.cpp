#include "knowledge/knowledge_base.h"

#include <re2/re2.h>

#include <algorithm>
#include <set>

#include "base/error.h"
#include "exec/private_files.h"
#include "knowledge/playbook.h"
#include "llm/json.h"
#include "store/json_fields.h"

namespace arbor {

void to_json(nlohmann::json& target, const Condition& condition);
void from_json(const nlohmann::json& source, Condition& condition);
// NOLINTBEGIN: the library's macros
ARBOR_FIELDS(Fingerprint, name, objective, knobs, words, toolchains, hot_spots, architecture, cpu, gpu, cores,
             repository)
ARBOR_FIELDS(KnownCampaign, id, fingerprint)
ARBOR_FIELDS(Trial, node, title, category, reason, knobs, context, value, runs, gain_ratio, cost_ratio)
ARBOR_FIELDS(Lesson, key, kind, text, knobs, conditions, setting, advantage)
// NOLINTEND

namespace {

using nlohmann::json;

constexpr int64_t k_most_trials = 600;  // that are read back of one campaign

constexpr std::string_view k_schema = R"(
  CREATE TABLE campaigns (id TEXT PRIMARY KEY, at INTEGER NOT NULL, body TEXT NOT NULL) STRICT;
  CREATE TABLE outcomes (campaign TEXT NOT NULL, node INTEGER NOT NULL, body TEXT NOT NULL, PRIMARY KEY (campaign, node)) STRICT;
  CREATE TABLE lessons (id INTEGER PRIMARY KEY AUTOINCREMENT, campaign TEXT NOT NULL, key TEXT NOT NULL, body TEXT, UNIQUE (campaign, key)) STRICT;
  CREATE TABLE checks (lesson INTEGER NOT NULL, campaign TEXT NOT NULL, result INTEGER NOT NULL, PRIMARY KEY (lesson, campaign)) STRICT;
  CREATE VIRTUAL TABLE lesson_texts USING fts5 (text, tokenize = porter))";

std::string stored(const json& value) {
  return value.dump(-1, ' ', false, json::error_handler_t::replace);
}

template <typename T>
std::vector<T> each(const Strings& rows) try {
  std::vector<T> values;
  values.reserve(rows.size());
  for (const std::string& row : rows) values.push_back(json::parse(row).get<T>());
  return values;
} catch (const json::exception& error) {
  throw Error(Fault::machine, "the knowledge base is damaged ({}). Move it away, and a new one is started",
              excerpt(error.what()));
}

const fs::path& with_folder(const fs::path& path) {
  std::error_code failed;
  fs::create_directories(path.parent_path(), failed);
  if (!is_within(environment_value("HOME"), path.parent_path())) make_private(path.parent_path());
  return path;
}

}  // namespace

std::string any_word_query(std::string_view text) {
  static const RE2 any_word(R"(([\pL\pN_]*[\pL\pN][\pL\pN_]*))");  // which takes milliseconds to compile
  std::set<std::string> words;
  re2::StringPiece rest(text.data(), text.size());
  for (std::string word; words.size() < 64 && RE2::FindAndConsume(&rest, any_word, &word);)
    words.insert('"' + lower(word) + '"');
  return join({words.begin(), words.end()}, " OR ");
}

fs::path KnowledgeBase::usual_path() {
  return arbor_home() / "knowledge.db";
}

KnowledgeBase::KnowledgeBase(const fs::path& path)
    : m_database(with_folder(path), Database::IfMissing::create, "move it away, and a new one is started") {
  for (const char* ending : {"", "-wal", "-shm"}) make_private(path.string() + ending);
  m_database.lay_out({k_format, k_schema});
}

NodeId KnowledgeBase::enrol(const KnownCampaign& campaign) const {
  m_database.run("REPLACE INTO campaigns VALUES (?, strftime('%s'), ?)", {campaign.id, stored(campaign)});
  return std::stoi(
      m_database
          .run("SELECT coalesce(min(max(node) + 1, 2147483647), 0) FROM outcomes WHERE campaign = ?", {campaign.id})
          .at(0));
}

void KnowledgeBase::attribute(const std::string& campaign, const std::set<std::string>& repository) const {
  m_database.run(
      "UPDATE campaigns SET body = json_set(body, '$.fingerprint.repository', json(?)) WHERE id = ? AND "
      "NOT coalesce(json_array_length(body, '$.fingerprint.repository'), 0)",
      {stored(repository), campaign});
}

void KnowledgeBase::record(const std::string& campaign, const Trial& trial) const {
  m_database.run("REPLACE INTO outcomes VALUES (?, ?, ?)", {campaign, trial.node, stored(trial)});
}

// A forgotten lesson has no body, and is not written again.
void KnowledgeBase::put(const std::string& campaign, const Lesson& lesson) const {
  const std::string body = stored(lesson);
  Strings ids =
      m_database.run("UPDATE lessons SET body = ? WHERE campaign = ? AND key = ? AND body NOT NULL RETURNING id",
                     {body, campaign, lesson.key});
  if (ids.empty())
    ids = m_database.run("INSERT OR IGNORE INTO lessons (campaign, key, body) VALUES (?, ?, ?) RETURNING id",
                         {campaign, lesson.key, body});
  for (const std::string& id : ids)
    m_database.run("REPLACE INTO lesson_texts (rowid, text) VALUES (?, ?)",
                   {std::stoll(id), lesson.kind + " " + lesson.text});
}

void KnowledgeBase::teach(const std::string& campaign, const std::vector<Lesson>& lessons) const {
  m_database.transaction([&] {
    for (const Lesson& old : this->lessons(campaign)) {
      if (std::ranges::find(lessons, old.key, &Lesson::key) != lessons.end()) continue;
      std::ignore = forget_lesson(old.id);
      m_database.run("DELETE FROM lessons WHERE id = ?", {old.id});
    }
    for (const Lesson& lesson : lessons) put(campaign, lesson);
  });
}

void KnowledgeBase::mark(const Lesson& lesson, const std::string& campaign, Check check) const {
  m_database.run("REPLACE INTO checks VALUES (?, ?, ?)", {lesson.id, campaign, static_cast<int64_t>(check)});
}

std::vector<KnownCampaign> KnowledgeBase::campaigns(int64_t most) const {
  return each<KnownCampaign>(m_database.run("SELECT body FROM campaigns ORDER BY at DESC, rowid DESC LIMIT ?", {most}));
}

// The first ones cover the space, and the last ones the best part of it.
std::vector<Trial> KnowledgeBase::trials(const std::string& campaign) const {
  return each<Trial>(
      m_database.run("SELECT body FROM outcomes WHERE campaign = ?1 AND (node < ?2 OR node > (SELECT max(node) FROM "
                     "outcomes WHERE campaign = ?1) - ?2) ORDER BY node",
                     {campaign, k_most_trials / 2}));
}

std::vector<Lesson> KnowledgeBase::lessons_where(const std::string& condition,
                                                 const std::vector<Database::Value>& values) const {
  const std::string query =
      "SELECT json_array(lessons.id, json(lessons.body), json(campaigns.body), (SELECT json_group_array(result) FROM "
      "checks WHERE lesson = lessons.id)) "
      "FROM lesson_texts JOIN lessons ON lessons.id = lesson_texts.rowid JOIN campaigns ON campaigns.id = campaign "
      "WHERE " +
      condition;
  std::vector<Lesson> lessons;
  for (auto& [id, lesson, campaign, checks] :
       each<std::tuple<int64_t, Lesson, KnownCampaign, std::vector<Check>>>(m_database.run(query.c_str(), values))) {
    const Fingerprint& where = campaign.fingerprint;
    lesson.id = id;
    lesson.campaign = campaign.id;
    lesson.repository = where.repository;
    lesson.source =
        fmt::format("{} ({}) on {}", where.name, where.objective, where.gpu.empty() ? where.cpu : where.gpu);
    lesson.confirmed = static_cast<int>(std::ranges::count(checks, Check::confirmed));
    lesson.refuted = static_cast<int>(std::ranges::count(checks, Check::refuted));
    lesson.unchecked = static_cast<int>(std::ranges::count(checks, Check::unchecked));
    lessons.push_back(std::move(lesson));
  }
  return lessons;
}

std::vector<Lesson> KnowledgeBase::lessons(const std::string& campaign) const {
  return campaign.empty() ? lessons_where("true ORDER BY lessons.id", {})
                          : lessons_where("campaign = ? ORDER BY lessons.id", {campaign});
}

std::vector<Lesson> KnowledgeBase::search(const std::string& words, int64_t most) const {
  const std::string query = any_word_query(words);
  return query.empty() ? std::vector<Lesson>()
                       : lessons_where("lesson_texts MATCH ? ORDER BY rank LIMIT ?", {query, most});
}

int64_t KnowledgeBase::forget_lesson(int64_t id) const {
  bool was_there = false;
  m_database.transaction([&] {
    was_there =
        !m_database.run("UPDATE lessons SET body = NULL WHERE id = ? AND body NOT NULL RETURNING id", {id}).empty();
    m_database.run("DELETE FROM lesson_texts WHERE rowid = ?", {id});
    m_database.run("DELETE FROM checks WHERE lesson = ?", {id});
  });
  return was_there ? 1 : 0;
}

int64_t KnowledgeBase::forget_campaign(const std::string& id) const {
  int64_t count = 0;
  m_database.transaction([&] {
    const std::vector<Lesson> own = id.empty() ? std::vector<Lesson>() : lessons(id);
    if (m_database.run("DELETE FROM campaigns WHERE id = ? RETURNING id", {id}).empty()) return;
    for (const Lesson& lesson : own) std::ignore = forget_lesson(lesson.id);
    m_database.run("DELETE FROM lessons WHERE campaign = ?", {id});
    m_database.run("DELETE FROM outcomes WHERE campaign = ?", {id});
    count = static_cast<int64_t>(own.size());
  });
  return count;
}

int64_t KnowledgeBase::lesson_count() const {
  return std::stoll(m_database.run("SELECT count(body) FROM lessons").at(0));
}

std::string KnowledgeBase::exported() const {
  json all = json::array();
  for (const KnownCampaign& campaign : campaigns(INT32_MAX)) {
    json entry = campaign;
    entry["outcomes"] =
        each<json>(m_database.run("SELECT body FROM outcomes WHERE campaign = ? ORDER BY node", {campaign.id}));
    entry["lessons"] = json::array();
    for (const Lesson& lesson : lessons(campaign.id)) {
      entry["lessons"].push_back(lesson);
      entry["lessons"].back()["checks"] = json::parse(
          m_database.run("SELECT json_group_object(campaign, result) FROM checks WHERE lesson = ?", {lesson.id}).at(0));
    }
    all.insert(all.begin(), entry);
  }
  return stored({{"arbor_knowledge", k_format}, {"campaigns", all}}) + "\n";
}

int64_t KnowledgeBase::import(std::string_view text, const std::string& file) const try {
  const json document = parse_json(decode_text(text));
  if (document.at("arbor_knowledge").get<int>() > k_format)
    throw Error(Fault::usage, "{} is from a newer Arbor. Use that one", file);
  int64_t added = 0;
  m_database.transaction([&] {
    const int64_t before = lesson_count();
    for (const json& entry : document.at("campaigns")) {
      const KnownCampaign campaign{entry.at("id"), entry.at("fingerprint")};
      enrol(campaign);
      for (const json& trial : entry.at("outcomes")) record(campaign.id, trial);
      for (const json& item : entry.at("lessons")) {
        const std::string key = item.at("key");
        m_database.run("DELETE FROM lessons WHERE campaign = ? AND key = ? AND body IS NULL", {campaign.id, key});
        put(campaign.id, item);
        for (const auto& [by, result] : item.value("checks", std::map<std::string, int64_t>()))
          m_database.run("INSERT OR IGNORE INTO checks SELECT id, ?, ? FROM lessons WHERE campaign = ? AND key = ?",
                         {by, result, campaign.id, key});
      }
    }
    added = lesson_count() - before;
  });
  return added;
} catch (const json::exception&) {
  throw Error(Fault::usage,
              "{} is not a whole export of a knowledge base, and nothing was imported. Write it again with `arbor kb "
              "export FILE`",
              file);
}

}  // namespace arbor
