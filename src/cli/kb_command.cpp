#include "cli/kb_command.h"

#include "base/error.h"
#include "cli/json_parts.h"
#include "cli/output_file.h"
#include "knowledge/knowledge_base.h"
#include "knowledge/playbook.h"

namespace arbor {
namespace {

constexpr size_t k_largest_import = 500'000'000;
constexpr int64_t k_most_found = 30;

Answer listed(const std::vector<Lesson>& lessons, const Arguments& arguments, const char* if_none) {
  std::string text;
  std::string campaign;
  for (const Lesson& lesson : lessons) {
    if (std::exchange(campaign, lesson.campaign) != lesson.campaign)
      text += fmt::format("Campaign {}: {}\n", excerpt(campaign), excerpt(lesson.source, 200));
    text += fmt::format("{:>5} {:<9} {}{}\n", lesson.id, excerpt(lesson.kind), excerpt(lesson.text, 600),
                        lesson.weight() < 1 ? fmt::format(" (faded to {:.2f})", lesson.weight()) : "");
  }
  return {arguments.json ? printed({{"lessons", lessons_json(lessons)}}) : text.empty() ? if_none : text};
}

Answer counted(const char* key, int64_t count, const Arguments& arguments, const char* verb) {
  return {arguments.json ? printed({{key, count}}) : fmt::format("{} {}.\n", verb, count_of(count, "lesson"))};
}

Answer forget(const KnowledgeBase& knowledge, const Arguments& arguments) {
  if (arguments.words.empty() != arguments.all)
    throw Error(Fault::usage, "say what to forget: lessons' numbers or campaigns' ids, from `arbor kb list`; or --all");
  Strings campaigns;
  Strings lessons;
  for (const KnownCampaign& campaign : knowledge.campaigns(INT32_MAX)) campaigns.push_back(campaign.id);
  for (const Lesson& lesson : knowledge.lessons("")) lessons.push_back(std::to_string(lesson.id));
  for (const std::string& word : arguments.words) {
    if (!is_among(word, campaigns) && !is_among(word, lessons))
      throw Error(Fault::usage,
                  "there is no lesson or campaign \"{}\", and nothing was forgotten. `arbor kb list` lists them",
                  excerpt(word));
  }
  int64_t count = 0;
  for (const std::string& word : arguments.all ? campaigns : arguments.words)
    count += is_among(word, campaigns) ? knowledge.forget_campaign(word) : knowledge.forget_lesson(std::stoll(word));
  return counted("forgotten", count, arguments, "Forgot");
}

}  // namespace

Json lessons_json(const std::vector<Lesson>& lessons) {
  Json all = Json::array();
  for (const Lesson& lesson : lessons) {
    all.push_back({{"id", lesson.id},
                   {"kind", lesson.kind},
                   {"text", lesson.text},
                   {"campaign", lesson.campaign},
                   {"source", lesson.source},
                   {"weight", lesson.weight()},
                   {"confirmed", lesson.confirmed},
                   {"refuted", lesson.refuted}});
  }
  return all;
}

Answer kb_command(const Arguments& arguments) {
  const Strings verbs{"list", "search", "forget", "export", "import"};
  const std::string verb = arguments.verb.empty() ? "list" : lower(arguments.verb);
  if (!is_among(verb, verbs))
    throw Error(Fault::usage, R"(kb cannot "{}". Did you mean "{}"? It can {})", excerpt(verb), nearest(verb, verbs),
                join(verbs, ", "));
  const Strings& words = arguments.words;
  if (verb == "search" && words.empty()) throw Error(Fault::usage, "say what to look for: arbor kb search WORDS");
  if ((verb == "import" && words.size() != 1) || (verb == "export" && words.size() > 1))
    throw Error(Fault::usage, "name one file: arbor kb {} FILE", verb);
  const KnowledgeBase knowledge(KnowledgeBase::usual_path());
  if (verb == "list")
    return listed(knowledge.lessons(""), arguments, "There are no lessons yet. Each campaign leaves some.\n");
  if (verb == "search")
    return listed(knowledge.search(join(words, " "), k_most_found), arguments, "No lesson matches.\n");
  if (verb == "forget") return forget(knowledge, arguments);
  if (verb == "import")
    return counted(
        "imported",
        knowledge.import(read_user_file(words[0] == "-" ? "/dev/stdin" : words[0], k_largest_import), words[0]),
        arguments, "Imported");
  if (words.empty() || words[0] == "-") return {knowledge.exported()};
  const auto is_export = [](const std::string& text) { return text.starts_with(R"({"arbor_knowledge":)"); };
  OutputFile(words[0], "lessons.json", is_export).write(knowledge.exported(), arbor_home());
  return counted("exported", static_cast<int64_t>(knowledge.lessons("").size()), arguments, "Exported");
}

}  // namespace arbor
