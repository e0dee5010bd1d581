#include "propose/agent/model_specialist.h"

#include "base/clock.h"
#include "base/error.h"
#include "base/units.h"
#include "propose/agent/prompts.h"

namespace arbor {
namespace {

struct Measured {
  std::string name;
  Change change;
  Effect effect;
};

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
    const Strings tools{"read",  "search", "lookup", "edit",    "write", "generate", "reapply",
                        "build", "check",  "bench",  "profile", "run",   "submit"};
    Script script{system, brief, tools, m_model_task.client.spec.turns};
    script.recall = [this](const std::string& tool) { std::ignore = tool == "bench" ? name_draft() : ""; };
    if (!m_workbench.earlier_tree.empty()) m_drafts[""] = m_workbench.earlier_tree;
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
    if (was_cut_short && submit_unasked() && failure->kind != out_of_money) m_report.failure.reset();
    return m_report;
  }

  bool submit_unasked() {
    if (const auto best = fastest(); best && hand_in(best->change, Json::object())) return true;
    return m_draft.is_edited() && submit(Json::object());
  }

  ToolText use(const std::string& tool, const Json& arguments) {
    const std::string path = text_field(arguments, "path");
    if (tool == "edit" || tool == "write") m_latest_edit_is_rewrite = arguments.contains("is_rewrite");
    if (tool == "write" && arguments.contains("is_rewrite"))
      return m_draft.rewrite(path, m_usual_path, text_field(arguments, "content"));
    if (tool == "edit" || tool == "write") return revise(tool, arguments, m_draft);
    if (tool == "reapply") return reapply(text_field(arguments, "draft"));
    if (tool == "submit") return submit(arguments);
    if (is_among(tool, {"read", "search", "lookup"}))
      return consult(tool, arguments, m_draft, m_library, m_model_task.client.brief_bytes() / 2 - 100);
    return change_with(arguments).and_then([&](const Change& change) -> ToolText {
      if (tool == "bench") return bench(change);
      ToolText result = experiment(tool, change, text_field(arguments, "command")).text;
      if (result && tool == "generate") return m_draft.write(path, *result);
      return result && tool == "check" ? difference_text(difference_in(change)) + *result : result;
    });
  }

  std::string name_draft() {
    const std::string tree = m_draft.tree();
    return m_drafts.insert_or_assign(tree.substr(0, 7), tree).first->first;
  }

  ToolText reapply(const std::string& name) {
    if (!m_drafts.contains(name)) return tl::unexpected<std::string>("Give as `draft` a name that `bench` has given.");
    return m_draft.start_from(m_drafts.at(name));
  }

  ToolText bench(const Change& change) {
    const std::string name = name_draft();
    const auto [text, effect] = experiment("bench", change);
    if (!text) return text;
    const std::string difference = difference_in(change);
    std::string advice = fmt::format("This is draft {}.", name);
    if (const auto best = fastest(); effect && best && best->name != name && effect->high < best->effect.value)
      advice +=
          fmt::format(" Draft {} was faster, at {}: `reapply` goes back to it.", best->name, describe(best->effect));
    if (effect && difference.empty() && !change.patches.empty()) rate(change, Measured{name, change, *effect});
    const double left = m_started_at + m_workbench.seconds - SteadyClock().now();
    advice +=
        left < m_longest_turn ? " Your time is up: submit." : fmt::format(" You have {} left.", format_duration(left));
    return fmt::format("{}{}\n[{}]", difference_text(difference), *text, advice);
  }

  [[nodiscard]] std::optional<Measured> fastest() const {
    const auto best =
        std::ranges::max_element(m_measured, {}, [](const Measured& one) { return one.effect.advantage; });
    const bool gains =
        best != m_measured.end() && best->effect.advantage >= std::log1p(m_library.spec.objective.min_gain);
    return gains ? std::optional(*best) : std::nullopt;
  }

  // With no measurement, for a draft that has turned out wrong.
  void rate(const Change& change, const std::optional<Measured>& measured) {
    std::erase_if(m_measured, [&](const Measured& one) { return one.change == change; });
    if (measured) m_measured.push_back(*measured);
    const auto best = fastest();
    m_workbench.fastest->set(
        best ? std::optional(Report{.outcome = "ran out of time, and its fastest draft was handed in",
                                    .action = {.change = best->change},
                                    .advantage = best->effect.advantage})
             : std::nullopt);
  }

  static std::string difference_text(const std::string& found) {
    return found.empty() ? "" : fmt::format("Your draft behaves otherwise than the old code: {}\n", found);
  }

  std::string difference_in(const Change& change) {
    std::string found = m_workbench.find_difference ? m_workbench.find_difference(change) : "";
    if (!found.empty()) rate(change, std::nullopt);
    return found;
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

  Observation experiment(const std::string& kind, const Change& change, const std::string& command = "") {
    const bool skips_check = kind == "bench" && m_workbench.has_slow_check;
    m_longest_turn = std::max(m_longest_turn, SteadyClock().now() - m_answered_at);
    Observation result = m_workbench.run_experiment({kind, m_model_task.task.base, change, command, skips_check});
    m_answered_at = SteadyClock().now();
    const bool is_trial = kind == "check" || kind == "bench";
    if (is_trial && result.text && !skips_check) m_checked = change;
    if (is_trial && !result.text) rate(change, std::nullopt);
    return result;
  }

  ToolText submit(const Json& arguments) {
    return change_with(arguments).and_then([&](const Change& change) { return hand_in(change, arguments); });
  }

  ToolText hand_in(const Change& change, const Json& arguments) {
    const std::string summary = excerpt(text_field(arguments, "summary"), 1500);
    const bool gives_up = text_field(arguments, "give_up") == "true";
    if (!gives_up && change.patches.empty())
      return tl::unexpected<std::string>(
          "You have changed nothing. Edit first; or, if this leads nowhere, set give_up.");
    if (!gives_up && m_workbench.run_experiment && m_checked != change) {
      if (ToolText checked = experiment("check", change).text; !checked) return checked;
    }
    if (const std::string difference = gives_up ? "" : difference_in(change); !difference.empty())
      return tl::unexpected(difference_text(difference));
    m_report.escalation = excerpt(text_field(arguments, "escalate"), 500);
    m_report.outcome = gives_up ? "gave up: " + summary : "wrote a change";
    if (!gives_up)
      m_report.action = {.title = excerpt(text_field(arguments, "title"), 120), .change = change, .summary = summary};
    // What was edited after its last measurement is taken to be as fast as the fastest draft.
    const auto own = std::ranges::find(m_measured, change, &Measured::change);
    if (const auto measured = own == m_measured.end() ? fastest() : *own)
      m_report.advantage = measured->effect.advantage;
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
  std::map<std::string, std::string> m_drafts;  // their trees, by name. The attempt before this one has none
  std::vector<Measured> m_measured;
  double m_started_at = SteadyClock().now();
  double m_answered_at = m_started_at;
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
