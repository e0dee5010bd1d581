#include "propose/agent/model_specialist.h"

#include "base/clock.h"
#include "base/error.h"
#include "propose/agent/prompts.h"

namespace arbor {
namespace {

class Specialist {
 public:
  Specialist(const ModelTask& model_task, const Library& library, Workbench workbench, const std::string& tree)
      : m_model_task(model_task),
        m_library(library),
        m_workbench(std::move(workbench)),
        m_draft(library.repository, library.spec, tree) {}

  // With no testbed: the tree search measures what comes back, and has what is broken repaired.
  Report expand(const std::string& brief, const std::string& usual_path) {
    m_usual_path = usual_path;
    const std::string system = system_text("expansion", {}, m_library.skills, m_model_task.client.brief_bytes()) +
                               prompt_text("expansion-answer");
    return converse({.system = system,
                     .brief = brief,
                     .tools = {"read", "search", "lookup", "edit", "write", "submit"},
                     .turns = std::min<int64_t>(m_model_task.client.spec.turns, 8),
                     .takes_rewrites = true});
  }

  Report work(const std::string& brief) {
    const std::string system = system_text("specialist", {"specialist", m_model_task.task.mandate.layer},
                                           m_library.skills, m_model_task.client.brief_bytes());
    Strings tools{"read", "search", "lookup", "edit", "write", "build", "check", "bench", "profile", "run", "submit"};
    if (!m_workbench.earlier_tree.empty()) tools.insert(tools.begin(), "reapply");
    Script script{system, brief, tools, m_model_task.client.spec.turns};
    // After an edit of another kind, code in its prose is a quotation.
    script.is_whole_file = [this](const Json& write) {
      const auto file = m_draft.is_edited() && !m_latest_edit_is_rewrite
                            ? std::nullopt
                            : m_draft.file_rewritten_by(text_field(write, "path"), text_field(write, "content"));
      m_usual_path = file.value_or(m_usual_path);
      return file.has_value();
    };
    return converse(script);
  }

 private:
  Report converse(Script script) {
    script.use = [this](const std::string& tool, const Json& arguments) { return use(tool, arguments); };
    script.has_result = [this] { return m_draft.is_edited(); };
    m_report.failure = Conversation(m_model_task, script).run();
    // Work that was paid for and is sound still gets its verdict.
    using enum ModelFailure::Kind;
    const auto& failure = m_report.failure;
    const bool was_cut_short =
        failure && (failure->kind == unusable || failure->kind == overflow || failure->kind == out_of_money);
    if (was_cut_short && m_draft.is_edited() && submit(Json::object()) && failure->kind != out_of_money)
      m_report.failure.reset();
    return m_report;
  }

  ToolText use(const std::string& tool, const Json& arguments) {
    const std::string path = text_field(arguments, "path");
    if (tool == "edit" || tool == "write") m_latest_edit_is_rewrite = arguments.contains("is_rewrite");
    if (tool == "edit" && field(arguments, "new").is_null())
      return tl::unexpected<std::string>("Give `new`. It may be empty, to delete the passage.");
    if (tool == "edit")
      return m_draft.edit(path,
                          {text_field(arguments, "old"), text_field(arguments, "until"), text_field(arguments, "new")});
    if (tool == "write" && text_field(arguments, "remove") == "true") return m_draft.write(path, std::nullopt);
    if (tool == "write" && !field(arguments, "content").is_string())
      return tl::unexpected<std::string>("Give `content`, or `remove`.");
    if (tool == "write" && arguments.contains("is_new") && m_draft.read(path, 1, 1, 100))
      return tl::unexpected<std::string>("That file is there already. To add lines, quote a neighbour and repeat it.");
    if (tool == "write" && arguments.contains("is_rewrite"))
      return m_draft.rewrite(path, m_usual_path, text_field(arguments, "content"));
    if (tool == "write") return m_draft.write(path, text_field(arguments, "content"));
    if (tool == "reapply") return m_draft.start_from(m_workbench.earlier_tree);
    if (tool == "submit") return submit(arguments);
    if (is_among(tool, {"read", "search", "lookup"}))
      return consult(tool, arguments, m_draft, m_library, m_model_task.client.brief_bytes() / 2 - 100);
    return change_with(arguments).and_then([&](const Change& change) {
      return experiment(tool, change, arguments).map([&](const std::string& text) {
        return tool == "check" || tool == "bench" ? difference_in(change) + text : text;
      });
    });
  }

  [[nodiscard]] std::string difference_in(const Change& change) const {
    const std::string found = m_workbench.find_difference ? m_workbench.find_difference(change) : "";
    return found.empty() ? "" : fmt::format("Your draft behaves otherwise than the old code: {}\n", found);
  }

  [[nodiscard]] tl::expected<Change, std::string> change_with(const Json& arguments) const {
    Change change;
    if (std::string patch = m_draft.patch(); !patch.empty()) change.patches.push_back(std::move(patch));
    const Json& knobs = field(arguments, "knobs");
    for (auto entry = knobs.begin(); knobs.is_object() && entry != knobs.end(); ++entry) {
      const Knob* knob = m_library.spec.find_knob(entry.key());
      const auto value = knob == nullptr ? std::nullopt : knob->accept(text_field(knobs, entry.key().c_str()));
      if (!value)
        return tl::unexpected(fmt::format("The knob {} {}.", excerpt(entry.key()),
                                          knob == nullptr ? "does not exist" : "must be " + knob->describe()));
      change.knobs[knob->name] = *value;
    }
    return change;
  }

  ToolText experiment(const std::string& kind, const Change& change, const Json& arguments) {
    const bool skips_check = kind == "bench" && text_field(arguments, "skip_check") == "true";
    m_longest_turn = std::max(m_longest_turn, SteadyClock().now() - m_answered_at);
    ToolText result = m_workbench.run_experiment(
        {kind, m_model_task.task.base, change, text_field(arguments, "command"), skips_check, m_longest_turn});
    m_answered_at = SteadyClock().now();
    if (result && (kind == "check" || kind == "bench") && !skips_check) m_checked = change;
    return result;
  }

  ToolText submit(const Json& arguments) {
    const auto change = change_with(arguments);
    if (!change) return tl::unexpected(change.error());
    const std::string summary = excerpt(text_field(arguments, "summary"), 1500);
    const bool gives_up = text_field(arguments, "give_up") == "true";
    if (!gives_up && change->patches.empty())
      return tl::unexpected<std::string>(
          "You have changed nothing. Edit first; or, if this leads nowhere, set give_up.");
    if (!gives_up && m_workbench.run_experiment && m_checked != *change) {
      if (ToolText checked = experiment("check", *change, Json::object()); !checked) return checked;
    }
    if (const std::string difference = gives_up ? "" : difference_in(*change); !difference.empty())
      return tl::unexpected(difference);
    m_report.escalation = excerpt(text_field(arguments, "escalate"), 500);
    m_report.outcome = gives_up ? "gave up: " + summary : "wrote a change";
    if (!gives_up)
      m_report.action = {.title = excerpt(text_field(arguments, "title"), 120), .change = *change, .summary = summary};
    if (const std::string finding = excerpt(text_field(arguments, "finding"), 500); !finding.empty())
      m_report.findings = {{"specialist", finding}};
    return "";
  }

  const ModelTask& m_model_task;
  const Library& m_library;
  Workbench m_workbench;
  Draft m_draft;
  std::string m_usual_path;
  bool m_latest_edit_is_rewrite = false;
  std::optional<Change> m_checked;
  double m_answered_at = SteadyClock().now();
  double m_longest_turn = 0;
  Report m_report;
};

}  // namespace

Report write_with_model(const ModelTask& model_task, const Library& library, const Workbench& workbench,
                        const std::string& tree, const std::string& brief) {
  return Specialist(model_task, library, workbench, tree).work(brief);
}

Report expand_with_model(const ModelTask& model_task, const Library& library, const std::string& tree,
                         const std::string& brief, const std::string& usual_path) {
  return Specialist(model_task, library, {}, tree).expand(brief, usual_path);
}

}  // namespace arbor
