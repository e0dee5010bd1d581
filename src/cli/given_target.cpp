#include "cli/given_target.h"

#include "base/error.h"
#include "setup/init/config_text.h"
#include "setup/init/patterns.h"
#include "setup/init/take_survey.h"
#include "store/store.h"

namespace arbor {
namespace {

std::string checked(const char* option, const std::string& text) {
  const std::string plain = rewritten(text, R"([\x00-\x1f\x7f])", " ");
  if (printable(plain) != plain) {
    throw Error(Fault::usage,
                R"({} holds bytes that are not UTF-8, which TOML cannot store. In a command, write such a name as )"
                R"x("$(printf 'a\377b')"; in a glob, write ? for the byte)x",
                option);
  }
  return std::string(trim(text));
}

std::string options_in(const Answers& answers) {
  Strings names;
  if (answers.bench) names.emplace_back("--bench");
  if (answers.build) names.emplace_back("--build");
  if (answers.check) names.emplace_back("--check");
  if (answers.edit) names.emplace_back("--edit");
  return join(names, ", ");
}

// Whether the campaign has measured that benchmark, so that its other settings must not be guessed anew.
bool goes_on_with(const Project& project, const std::string& stored, const Answers& answers) {
  return !answers.bench || (project.parse_config(stored, {}).target.bench == *answers.bench &&
                            Store(project.database()).node_count() > 0);
}

std::string guessed_config(const Project& project, const Answers& answers, Strings& notes) {
  const ConfigProposal proposal = propose_config(take_survey(project.repository()), answers, Guessing::carefully);
  notes.push_back(
      fmt::format("There is no {}, so this campaign uses:\n{}--build, --check and --edit change these; "
                  "`arbor init` writes them to a file",
                  project.config_path().filename().string(), proposal_rows(proposal)));
  if (!proposal.unused_check.empty())
    notes.push_back("To have the tests guard each change too, add --check " + shell_quote(proposal.unused_check));
  for (const std::string& note : proposal.notes) notes.push_back("Note: " + note);
  return config_text(proposal);
}

// A mistake of the file's own is reported from the file itself, where the line is right.
std::string overridden_config(const Project& project, const std::string& text, const Answers& answers) {
  std::string merged = with_answers(text, project.config_path().filename(), answers);
  try {
    std::ignore = project.parse_config(merged, {});
  } catch (const Error&) {
    try {
      std::ignore = project.parse_config(text, {});
    } catch (const Error& own) {
      if (!contains(own.what(), "target.bench is") || !answers.bench) throw;
    }
  }
  return merged;
}

}  // namespace

Answers answers_of(const Arguments& arguments) {
  Answers answers;
  if (arguments.bench) answers.bench = checked("--bench", *arguments.bench);
  if (arguments.build) answers.build = checked("--build", *arguments.build);
  if (arguments.check) answers.check = checked("--check", *arguments.check);
  if (!arguments.edit.empty()) answers.edit.emplace();
  for (const std::string& glob : arguments.edit) {
    if (!trim(glob).empty()) answers.edit->push_back(checked("--edit", glob));
  }
  if (answers.bench == "") throw Error(Fault::usage, R"(--bench is empty. Give the command to time: --bench "./app")");
  return answers;
}

void check_made_config(const Project& project, const std::string& text) try {
  std::ignore = project.parse_config(text, {});
} catch (const Error& error) {
  // Its lines are those of no file that the user has.
  throw Error(Fault::usage, "{}",
              rewritten(rewritten(error.what(), R"(^.*?:\d+: )", ""), R"(^target\.edit)", "--edit"));
}

std::string proposal_rows(const ConfigProposal& proposal) {
  std::string text;
  const auto row = [&](const char* key, const std::string& value, const char* absent = nullptr) {
    if (!value.empty() || absent != nullptr)
      text += fmt::format("  {:<7} {}\n", key, value.empty() ? absent : excerpt(value, 400));
  };
  const Benchmark& bench = proposal.bench;
  row("setup", proposal.setup);
  row("build", proposal.build, is_among("build", proposal.missing) ? "(none found)" : nullptr);
  if (proposal.server) {
    row("serve", proposal.server->command);
    row("edit", join(proposal.edit, " "));
    return text;
  }
  row("check", proposal.check, bench.metric == "time" ? "(none; bench must print what the original prints)" : "(none)");
  row("bench", bench.command, "(none found)");
  row("metric", fmt::format("{} ({})", bench.metric, bench.goal));
  row("edit", join(proposal.edit, " "), "(nothing; only settings are tuned)");
  row("env", join(proposal.env, " "));
  return text;
}

Project configured_for_run(Project project, const Arguments& arguments, Strings& notes) {
  const Answers answers = answers_of(arguments);
  const std::string name = project.config_path().filename();
  const std::optional<std::string> file = project.read_config_file();
  std::optional<std::string> stored = project.stored_stand_in();
  if (stored && ((arguments.fresh && (file || answers.bench)) || !goes_on_with(project, *stored, answers)))
    stored.reset();

  if (!answers.any()) {
    if (stored && file)
      notes.push_back(
          fmt::format("The options of an earlier run still replace their keys in {}; --fresh drops them", name));
    // Fixed now, as --fresh is about to move the stored one away.
    project.fix_config(stored ? *stored : file ? *file : project.read_config());
    return project;
  }
  if (!stored && !file && !answers.bench)
    throw Error(Fault::usage, "{} needs --bench too, as there is no {}. Add it, or run `arbor init`",
                options_in(answers), name);

  const std::string text = stored ? with_answers(*stored, name, answers)
                           : file ? overridden_config(project, *file, answers)
                                  : guessed_config(project, answers, notes);
  check_made_config(project, text);
  if (file) {
    notes.push_back(
        fmt::format("Using {0} with {1} in place of its own. The file is left as it is, and counts again once "
                    "you edit it or use --fresh",
                    name, options_in(answers)));
  }
  project.stand_in(text);
  return project;
}

Project configured_for_compare(Project project, const Arguments& arguments, Strings& notes) {
  const Answers answers = answers_of(arguments);
  const std::string name = project.config_path().filename();
  const std::optional<std::string> file = project.read_config_file();
  if (!file && !answers.bench)
    throw Error(Fault::usage,
                R"(there is no {}, so give the command to time: arbor compare {} --bench "./your-benchmark")", name,
                shell_quote(arguments.base));
  std::string text = file.value_or("");
  if (!file) {
    const ConfigProposal proposal = propose_config(take_survey(project.repository()), answers, Guessing::carefully);
    if (!answers.build && !proposal.build.empty())
      notes.push_back("Building with: " + proposal.build + " (--build changes that)");
    text = config_text(proposal);
  } else if (answers.any()) {
    text = overridden_config(project, text, answers);
  }
  if (answers.any()) check_made_config(project, text);
  project.fix_config(text);
  return project;
}

}  // namespace arbor
