#include "propose/agent/briefs.h"

#include <re2/re2.h>

#include <algorithm>
#include <climits>
#include <span>

#include "base/error.h"
#include "base/units.h"
#include "profile/profile_text.h"
#include "propose/agent/brief_parts.h"
#include "propose/agent/edit.h"
#include "propose/agent/history.h"
#include "propose/agent/patches.h"
#include "store/traits.h"

namespace arbor {
namespace {

constexpr const char* k_goes_on = "[it goes on]\n";

std::string source_of(const BriefContext& context, const std::string& path, size_t first, size_t last, size_t bytes) {
  const std::string content = context.repository.blob(fmt::format("{}:{}", context.tree.best().candidate.tree, path));
  if (content.find('\0') != std::string::npos) return "";
  std::string lines = numbered_lines(content, first, last);
  if (lines.size() > bytes) lines = lines.substr(0, lines.rfind('\n', bytes) + 1) + k_goes_on;
  return as_data(path + (context.spec.is_editable(path) ? "" : ", frozen"), lines);
}

// The frozen files that the commands name, that lie beside the benchmark, or whose tool the build runs.
// The benchmark's come first.
Strings named_files(const BriefContext& context) {
  static const std::map<std::string, std::string> tools{
      {"Makefile", "make"}, {"CMakeLists.txt", "cmake"}, {"Cargo.toml", "cargo"}};
  const Spec& spec = context.spec;
  const std::string commands = join({spec.workload.command, spec.target.build, spec.target.check}, " ");
  Strings paths;
  for (const FileChange& file : context.repository.files(context.tree.best().candidate.tree)) {
    const std::string folder = fs::path(file.path).parent_path();
    const bool is_named = contains(commands, file.path) ||
                          (!folder.empty() && contains(spec.workload.command, folder + "/")) ||
                          (tools.contains(file.path) && RE2::PartialMatch(commands, R"(\b)" + tools.at(file.path)));
    if (is_named && file.mode.starts_with("100") && !spec.is_editable(file.path)) paths.push_back(file.path);
  }
  std::ranges::stable_sort(paths, {}, [&](const std::string& path) { return commands.find(path); });
  return paths;
}

// Those that fit.
std::string whole_files(const BriefContext& context, const Strings& paths, size_t bytes) {
  constexpr size_t k_most_read = 40;
  std::string text;
  for (const std::string& path : std::span(paths).first(std::min(paths.size(), k_most_read))) {
    const std::string source = source_of(context, path, 1, SIZE_MAX, bytes);
    if (text.size() + source.size() <= bytes && !contains(source, k_goes_on)) text += source;
  }
  return text;
}

// What is timed, and how often, decides every design.
std::string benchmark_text(const BriefContext& context, size_t bytes) {
  const Strings paths = named_files(context);
  return paths.empty() ? "" : source_of(context, paths[0], 1, SIZE_MAX, bytes / 8);
}

Strings editable_files(const BriefContext& context) {
  Strings editable;
  for (const FileChange& file : context.repository.files(context.tree.best().candidate.tree)) {
    if (file.mode.starts_with("100") && context.spec.is_editable(file.path)) editable.push_back(file.path);
  }
  return editable;
}

// The editable files, and the text of the named ones. With no hot spot to go by, small editable ones come first.
std::string files_text(const BriefContext& context, const std::string& shown, size_t bytes) {
  const Strings editable = editable_files(context);
  const std::string text = clipped(fmt::format("Editable: {}\n", join(editable, " ")), bytes / 4);
  Strings paths = named_files(context);
  if (!paths.empty()) paths.erase(paths.begin());  // see benchmark_text()
  if (shown.empty() && editable.size() <= 30) paths.insert(paths.begin(), editable.begin(), editable.end());
  const auto is_header_of_shown = [&](fs::path path) {
    return path.extension().string().starts_with(".h") && !contains(shown, fmt::format("from=\"{}\"", path.string())) &&
           contains(shown, fmt::format("from=\"{}.c", path.replace_extension().string()));
  };
  std::ranges::copy_if(editable, std::inserter(paths, paths.begin()), is_header_of_shown);
  return text + whole_files(context, paths, bytes - text.size());
}

// By their own time, as callers have much time in all and little to show. Inlined code may lie in another file.
std::vector<Definition> hottest_definitions(const BriefContext& context) {
  constexpr size_t k_around = 40;  // lines
  std::vector<HotSpot> spots = context.hot_spots;
  std::ranges::stable_sort(spots, std::greater(), [](const HotSpot& spot) { return spot.bottleneck.share; });
  std::vector<Definition> definitions;
  for (const HotSpot& spot : spots) {
    if (!spot.is_editable || definitions.size() >= 14) continue;
    definitions.push_back(*spot.definition);
    for (const auto& [file, line, share] : spot.bottleneck.lines) {
      const auto at = static_cast<size_t>(line);
      if (share >= 0.02 && std::ranges::count(definitions, file, &Definition::path) == 0 &&
          is_among(file, editable_files(context)))
        definitions.push_back({file, std::max(at, k_around + 1) - k_around, at + k_around});
    }
  }
  return definitions;
}

// Each function gets its room first. What is left goes to whole files, as they have the types and the constants.
std::string sources_of(const BriefContext& context, const std::vector<Definition>& definitions, size_t bytes) {
  Strings paths;
  std::map<std::string, std::string> shown;  // by path
  size_t left = bytes;
  for (size_t i = 0; i < definitions.size(); ++i) {
    const auto& [path, first, last] = definitions[i];
    const size_t share = left / std::min<size_t>(definitions.size() - i, 2);
    if (share <= 400) continue;
    if (!is_among(path, paths)) paths.push_back(path);
    const std::string source = source_of(context, path, first, last, share - 200);
    shown[path] += source;
    left -= std::min(left, source.size());
  }
  std::string text;
  for (const std::string& path : paths) {
    const std::string whole = whole_files(context, {path}, left + shown[path].size());
    if (!whole.empty()) left = left + shown[path].size() - whole.size();
    text += whole.empty() ? shown[path] : whole;
  }
  return text;
}

std::string profile_text(const BriefContext& context, size_t most = 16) {
  if (context.hot_spots.empty()) return "There is no usable profile. Work from the sources.";
  std::string places;
  for (const auto& [bottleneck, definition, is_editable] : context.hot_spots) {
    if (definition)
      places += fmt::format("{} is at {}:{}-{}{}\n", identifier_in(bottleneck.name), definition->path,
                            definition->first_line, definition->last_line, is_editable ? "" : ", frozen");
  }
  const Profile& profile = context.profile;
  const double first = context.first_profile.seconds;
  return fmt::format(
      "Of the best version, from {:.0f} samples.{}\n{}\n{}", profile.samples,
      context.tree.keeps().empty() || first == 0 || profile.seconds == 0
          ? ""
          : fmt::format(" A run takes {} of CPU time, and took {} at first.", format_duration(profile.seconds),
                        format_duration(first)),
      as_data("the profile", profile_with_code(profile, most, context.repository, context.tree.best().candidate.tree)),
      places);
}

std::string tasks_text(const BriefContext& context, const std::string& own_title) {
  std::string text;
  for (const Task& task : context.tasks) {
    if (task.duty != Duty::write || (task.mandate.title == own_title && task.stage != Stage::closed)) continue;
    text += fmt::format("- {}{}: {}\n", excerpt(task.mandate.title, 140),
                        task.mandate.target.empty() ? "" : ", in " + excerpt(task.mandate.target, 60),
                        task.stage == Stage::closed     ? "came to nothing: " + excerpt(task.outcome, 400)
                        : task.stage == Stage::proposed ? "queued"
                                                        : "under way");
  }
  return text;
}

std::string lessons_text(const BriefContext& context, const std::string& target) {
  std::vector<Lesson> lessons = context.lessons;
  std::stable_partition(lessons.begin(), lessons.end(),
                        [&](const Lesson& lesson) { return !target.empty() && contains(lesson.text, target); });
  lessons.resize(std::min<size_t>(lessons.size(), 10));
  return lesson_lines(lessons);
}

}  // namespace

std::string profile_with_code(const Profile& profile, size_t most, const Repository& repository,
                              const std::string& tree) {
  return describe(profile, most, [&](const std::string& file, int64_t line) -> std::string {
    const auto blob =
        fs::path(file).is_relative() && !file.starts_with('.') ? repository.resolve(tree + ":" + file) : std::nullopt;
    const std::string text = blob ? repository.blob(*blob) : "";
    const auto lines = lines_of(text);
    return line > 0 && line <= std::ssize(lines) ? std::string(lines[static_cast<size_t>(line) - 1]) : "";
  });
}

std::vector<Definition> definitions_for(const BriefContext& context, const Mandate& mandate) {
  constexpr size_t k_most_names = 24;
  static const RE2 word(R"((`?)([A-Za-z_][\w.:]*\w)(\(?))");
  static const RE2 compound(R"(\w_\w|[a-z][A-Z])");
  Strings names{mandate.target};
  const auto add = [&](const std::string& name) {
    if (names.size() < k_most_names && !is_among(name, names)) names.push_back(name);
  };
  re2::StringPiece rest(mandate.instructions);
  for (std::string quote, name, bracket; RE2::FindAndConsume(&rest, word, &quote, &name, &bracket);) {
    const auto is_it = [&](const HotSpot& spot) { return identifier_in(spot.bottleneck.name) == identifier_in(name); };
    const auto hot = std::ranges::find_if(context.hot_spots, is_it);
    if (hot != context.hot_spots.end()) {
      add(hot->bottleneck.name);
    } else if (!quote.empty() || !bracket.empty() || RE2::PartialMatch(name, compound)) {
      add(name);
    }
  }
  int depth = INT_MAX;  // of the target, while the calls are below it
  for (const CallNode& call : context.profile.calls) {
    if (call.depth <= depth) depth = INT_MAX;
    if (call.depth > depth && call.share >= 0.02) add(call.name);
    if (depth == INT_MAX && identifier_in(call.name) == identifier_in(mandate.target)) depth = call.depth;
  }
  std::vector<Definition> definitions;
  for (const std::string& name : names) {
    const auto found =
        find_definition(name, context.repository, context.tree.best().candidate.tree, context.spec, context.profile);
    if (found && std::ranges::find(definitions, *found) == definitions.end()) definitions.push_back(*found);
  }
  return definitions;
}

std::string lesson_lines(const std::vector<Lesson>& lessons) {
  std::string text;
  for (const Lesson& lesson : lessons)
    text += fmt::format("- {} [{}; weight {:.1f}]\n", excerpt(lesson.text, 700), excerpt(lesson.source),
                        lesson.weight() * lesson.similarity);
  return text;
}

std::string plan_brief(const BriefContext& context, size_t wanted, size_t bytes) {
  Brief brief(bytes);
  brief.add("The program", 0.08, program_text(context));
  brief.add_whole("The task", context.statement);
  brief.add_whole("The user's hints, the latest last", join(context.hints, "\n"));
  brief.add_whole("The first file that the commands name", benchmark_text(context, bytes));
  brief.add("Profile", 0.12, profile_text(context, 20));
  brief.add("The campaign so far", 0.1, history_text(context.tree));
  brief.add("Specialists' other work", 0.05, tasks_text(context, ""));
  brief.add("Constraints and findings", 0.07, constraints_text(context.tree, context.findings));
  brief.add("Lessons from other campaigns", 0.06, lessons_text(context, ""));
  const std::string sources = sources_of(context, hottest_definitions(context), brief.room(0.37));
  brief.add("The hot spots' sources", 0.37, sources);
  brief.add("Files", 0.14,
            files_text(context, sources, std::min(brief.room(0.14), sources.empty() ? bytes : bytes / 3)));
  brief.add(
      "Now", 0.01,
      fmt::format("Propose up to {} actions. The search has {} left.", wanted, format_duration(context.seconds_left)));
  return brief.text();
}

std::string writer_brief(const BriefContext& context, const Mandate& mandate, size_t bytes) {
  std::string earlier;
  for (const NodeId source : mandate.sources) earlier += failure_text(context.tree.at(source));
  if (!mandate.earlier.empty())
    earlier += "Its patch, which is not in your sources:\n" + as_data("the earlier patch", mandate.earlier);
  Brief brief(bytes);
  brief.add("Your mandate", 0.09,
            fmt::format("{}\nLayer: {}{}\n\n{}", mandate.title, mandate.layer,
                        mandate.target.empty() ? "" : "\nHot path: " + mandate.target, mandate.instructions));
  if (context.writers_seconds > 0)
    brief.add("Time", 0, fmt::format("You have {}.", format_duration(context.writers_seconds)));
  brief.add("The program", 0.08, program_text(context));
  brief.add_whole("The task", context.statement);
  brief.add_whole("The user's hints, the latest last", join(context.hints, "\n"));
  brief.add_whole("The first file that the commands name", benchmark_text(context, bytes));
  brief.add("Profile", 0.09, profile_text(context));
  brief.add("Constraints and findings", 0.06, constraints_text(context.tree, context.findings));
  brief.add("Earlier attempts here", 0.06, attempts_text(context.tree, mandate.target));
  brief.add("Specialists' other work", 0.03, tasks_text(context, mandate.title));
  brief.add("Lessons from other campaigns", 0.04, lessons_text(context, mandate.target));
  brief.add("From the user's manuals", 0.05,
            context.skills.look_up(mandate.title + " " + mandate.instructions, true, bytes / 20));
  brief.add("The attempt before this one", 0.1, earlier);
  std::vector<Definition> wanted = definitions_for(context, mandate);
  for (const std::string& path : editable_files(context)) {
    if (contains(mandate.instructions, path) && std::ranges::count(wanted, path, &Definition::path) == 0)
      wanted.push_back({path, 1, SIZE_MAX});
  }
  const std::string sources = sources_of(context, wanted, brief.room(0.35));
  brief.add("Source", 0.35, sources);
  brief.add("Files", 0.05,
            files_text(context, sources, std::min(brief.room(0.05), sources.empty() ? bytes : bytes / 3)));
  return brief.text();
}

std::string project_brief(const BriefContext& context, size_t bytes) {
  Brief brief(bytes);
  brief.add("The project's commands, which run in its root", 0.2, commands_text(context.spec));
  // A library's callers include its headers, so those come first.
  const Strings callers = named_files(context);
  Strings paths = editable_files(context);
  const std::string first_caller = callers.empty() ? "" : source_of(context, callers[0], 1, SIZE_MAX, bytes);
  std::erase_if(paths, [&](const fs::path& path) {
    return !path.extension().string().starts_with(".h") || !contains(first_caller, path.filename().string());
  });
  paths.insert(paths.end(), callers.begin(), callers.end());
  brief.add("How others call it", 0.8, whole_files(context, paths, brief.room(0.8)));
  return brief.text();
}

// No comment, log or unchanged line is in it, so that text in the repository cannot speak to the reviewer.
std::string review_brief(const BriefContext& context, const Action& action, size_t bytes) {
  Brief brief(bytes);
  brief.add("The program", 0.1, program_text(context));
  brief.add_whole("The task", context.statement);  // which says how exact an answer must be
  brief.add("The lines that the patch removes (-) and adds (+)", 0.9,
            as_data("the patch", changed_code(action.change)));
  return brief.text();
}

std::string diagnosis_brief(const BriefContext& context, const Node& node, size_t bytes) {
  const auto versioned = [&](const Node& one) {
    const std::string traits = excerpt(describe(traits_of(one.candidate, context.spec)), 400);
    return traits.empty() ? "" : "With: " + traits;
  };
  std::string others;
  int count = 0;
  for (auto other = context.tree.nodes().rbegin(); other != context.tree.nodes().rend() && count < 8; ++other) {
    if (other->id == node.id || !other->failed()) continue;
    others += fmt::format("- {} {}\n", outcome_line(*other), versioned(*other));
    ++count;
  }
  Brief brief(bytes);
  brief.add("The node", 0.15,
            fmt::format("{}{}\nIts author said: {}", failure_text(node), versioned(node),
                        excerpt(node.action.summary, 1000)));
  brief.add("The program", 0.08, program_text(context));
  brief.add("Profile", 0.05, profile_text(context, 6));
  brief.add("Other failures", 0.1, others);
  brief.add("The campaign so far", 0.12, history_text(context.tree));
  brief.add("Constraints and findings", 0.07, constraints_text(context.tree, context.findings));
  brief.add("Its patch", 0.43,
            node.action.change.patches.empty() ? "" : as_data("the patch", join(node.action.change.patches, "")));
  return brief.text();
}

}  // namespace arbor
