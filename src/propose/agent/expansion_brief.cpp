#include "propose/agent/expansion_brief.h"

#include "propose/agent/brief_parts.h"
#include "propose/agent/briefs.h"
#include "propose/agent/history.h"
#include "propose/agent/prompts.h"

namespace arbor {
namespace {

constexpr size_t k_most_files = 12;

const KernelSpec* kernel_of(const Spec& spec, const Mandate& mandate) {
  const auto named = std::ranges::find(spec.program_kernels, mandate.target, &KernelSpec::name);
  if (named != spec.program_kernels.end()) return &*named;
  return spec.kernel ? &*spec.kernel : nullptr;
}

// Those with hot spots come first.
Strings sources_for(const BriefContext& context, const Mandate& mandate) {
  if (const KernelSpec* kernel = kernel_of(context.spec, mandate)) return {kernel->source};
  Strings paths;
  for (const FileChange& file : context.repository.files(context.tree.at(mandate.lineage->parent).candidate.tree)) {
    if (file.mode.starts_with("100") && context.spec.is_editable(file.path)) paths.push_back(file.path);
  }
  std::stable_partition(paths.begin(), paths.end(), [&](const std::string& path) {
    return std::ranges::any_of(context.hot_spots,
                               [&](const HotSpot& spot) { return spot.is_editable && spot.definition->path == path; });
  });
  return paths;
}

std::string sources_text(const BriefContext& context, const Node& node, const Strings& paths, size_t bytes) {
  std::string text;
  Strings left_out;
  for (size_t i = 0; i < paths.size(); ++i) {
    const std::string name = node.candidate.tree + ":" + paths[i];
    const bool is_read = i < k_most_files && context.repository.resolve(name);
    const std::string content = is_read ? context.repository.blob(name) : "";
    const bool fits = is_read && content.find('\0') == std::string::npos && text.size() + content.size() + 200 < bytes;
    if (fits) text += as_data(paths[i], printable(content));
    if (!fits) left_out.push_back(paths[i]);
  }
  return text + (left_out.empty() ? "" : "Not shown here: " + excerpt(join(left_out, " "), 1000) + "\n");
}

std::string result_text(const Node& node, const std::string& metric) {
  const Verdict& verdict = *node.verdict;
  std::string text = outcome_line(node) + "\n";
  if (verdict.effect && verdict.metrics.contains(metric))
    text += fmt::format("{} was {:.6g}. The gain is over the best version of that time.\n", metric,
                        verdict.metrics.at(metric));
  if (verdict.roofline) text += "It is " + describe(*verdict.roofline) + ".\n";
  return text;
}

std::string parent_text(const Node& parent, const Spec& spec, const std::string& metric) {
  const Verdict& verdict = *parent.verdict;
  if (verdict.metrics.empty() || parent.failed()) return failure_text(parent);
  std::string text = result_text(parent, metric);
  for (const std::string& line : verdict.roofline ? verdict.roofline->details : Strings()) text += "- " + line + "\n";
  if (verdict.feedback.empty() || verdict.roofline || spec.kernel) return text;
  return text + as_data("the end of its benchmark's output", verdict.feedback);
}

std::string recalled_text(const BriefContext& context, const std::vector<NodeId>& nodes, const std::string& metric,
                          size_t bytes) {
  std::string text;
  for (const NodeId id : nodes) {
    const Node& node = context.tree.at(id);
    std::string entry = result_text(node, metric);
    if (!node.action.summary.empty()) entry += "Its author said: " + excerpt(node.action.summary, 600) + "\n";
    // A keep's own patch is of the best version before it, which may be another than its parent.
    const std::string patch =
        node.ended(Outcome::kept) && node.rival
            ? context.repository.diff(context.tree.at(*node.parent).candidate.tree, node.candidate.tree)
            : join(node.action.change.patches, "");
    // Half of one would mislead.
    if (!patch.empty() && entry.size() + patch.size() + 100 < bytes / nodes.size())
      entry += as_data("its patch", printable(patch));
    text += entry + "\n";
  }
  return text;
}

std::string notes_for(const KernelSpec& kernel, const std::optional<Roofline>& roofline, const Skills& skills,
                      size_t bytes) {
  const bool is_for_gpu = is_among(kernel.language(), {"cuda", "hip"}) || (roofline && roofline->source == "ncu");
  Strings audiences{kernel.language() + "-kernel"};
  if (roofline) audiences.push_back((is_for_gpu ? "gpu-" : "cpu-") + name_of(roofline->bound));
  return skills.for_audience(audiences, bytes);
}

std::vector<Lesson> lessons_for(const BriefContext& context, const Library& library,
                                const std::optional<Roofline>& roofline) {
  std::vector<Lesson> lessons = roofline ? library.find_lessons(name_of(roofline->bound)) : context.lessons;
  std::erase_if(lessons, [&](const Lesson& lesson) {
    // This campaign's own would go round the memory mode.
    return lesson.campaign == context.campaign || (roofline && !contains(lesson.text, name_of(roofline->bound)));
  });
  lessons.resize(std::min<size_t>(lessons.size(), 6));
  return lessons;
}

}  // namespace

std::string sole_source(const BriefContext& context, const Mandate& mandate) {
  const Strings paths = sources_for(context, mandate);
  return paths.size() == 1 ? paths[0] : "";
}

std::string expansion_brief(const BriefContext& context, const Library& library, const Mandate& mandate, size_t bytes) {
  const Lineage& lineage = *mandate.lineage;
  const Tree& tree = context.tree;
  const Node& parent = tree.at(lineage.parent);
  const KernelSpec* kernel = kernel_of(context.spec, mandate);
  const bool is_in_subtree = lineage.root != k_root;
  const std::string metric = is_in_subtree ? micro_objective().metric : context.spec.objective.metric;
  const Strings paths = sources_for(context, mandate);
  const auto& roofline = parent.verdict->roofline;

  Brief brief(bytes);
  brief.add("Your move", 0.02,
            fmt::format("Expansion {}, a {}\n{}", lineage.number, name_of(lineage.move),
                        prompt_text("moves/" + name_of(lineage.move))));
  brief.add("The program", 0.06, program_text(context) + (is_in_subtree ? kernel_text(*kernel) : ""));
  brief.add_whole("The task", context.statement);
  brief.add_whole("The user's hints, the latest last", join(context.hints, "\n"));
  brief.add("The parent's result", 0.07, parent_text(parent, context.spec, metric));
  // Whatever else has to give way, the sources come whole.
  const std::string sources = sources_text(context, parent, paths, bytes * 3 / 5);
  brief.add("The parent's sources",
            std::max(0.3, 1.1 * static_cast<double>(sources.size()) / static_cast<double>(bytes)), sources);
  if (kernel != nullptr && !kernel->reference.empty())
    brief.add("The reference, which is frozen", 0.05,
              sources_text(context, parent, {kernel->reference}, brief.room(0.05)));
  if (const Node* mate = lineage.mate ? &tree.at(*lineage.mate) : nullptr)
    brief.add("The other parent", 0.3,
              result_text(*mate, metric) + sources_text(context, *mate, paths, brief.room(0.3) - 200));
  brief.add("The steps that led to the parent", 0.12,
            recalled_text(context, lineage.trajectory, metric, brief.room(0.12) / 2));
  brief.add("Other children of the parent", 0.12,
            recalled_text(context, lineage.siblings, metric, brief.room(0.12) / 2));
  if (kernel == nullptr && !context.hot_spots.empty())
    brief.add("The best version's profile", 0.02,
              profile_with_code(context.profile, 5, context.repository, context.tree.best().candidate.tree));
  if (kernel != nullptr) brief.add("Notes", 0.1, notes_for(*kernel, roofline, context.skills, brief.room(0.1)));
  brief.add("Lessons from other campaigns", 0.04, lesson_lines(lessons_for(context, library, roofline)));
  const std::string words = (kernel == nullptr ? excerpt(context.statement, 500) : kernel->name) + " " +
                            (roofline ? name_of(roofline->bound) : "");
  brief.add("From the user's manuals", 0.04, context.skills.look_up(words, true, brief.room(0.04)));
  return brief.text();
}

}  // namespace arbor
