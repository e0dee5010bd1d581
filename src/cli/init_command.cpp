#include "cli/init_command.h"

#include <poll.h>
#include <unistd.h>

#include <memory>
#include <sstream>

#include "base/error.h"
#include "base/interrupt.h"
#include "base/resources.h"
#include "cli/console.h"
#include "cli/given_target.h"
#include "cli/json_parts.h"
#include "config/table.h"
#include "setup/init/benchmark_writer.h"
#include "setup/init/config_text.h"
#include "setup/init/take_survey.h"

namespace arbor {
namespace {

constexpr int k_poll_milliseconds = 100;

struct Written {
  std::string name;  // as the user would type it here
  std::string text;
  std::string backup;
  std::string option;  // that later commands need
  ConfigProposal proposal;
  bool is_campaigns = false;                     // taken from a campaign that was started without a file
  std::map<std::string, std::string> benchmark;  // the files that a model wrote
};

// One line from the terminal; empty at its end.
std::string ask(const std::string& question) {
  std::fputs((printable(question) + "\n> ").c_str(), stderr);
  std::string line;
  for (char byte = 0; byte != '\n'; stop_if_interrupted()) {
    pollfd input{.fd = STDIN_FILENO, .events = POLLIN};
    if (poll(&input, 1, k_poll_milliseconds) <= 0) continue;
    if (read(STDIN_FILENO, &byte, 1) <= 0) break;
    line += byte;
  }
  return std::string(trim(decode_text(line)));
}

std::string question_for(const std::string& key, const ConfigProposal& proposal) {
  if (key == "build") return "Which command builds the program? Leave it empty for none.";
  if (key == "edit") return "Which files may a change touch? Give globs such as src/**, or leave it empty for none.";
  if (key == "check") {
    return std::string(
               "No tests were found. Which command exits with 0 only if the program is correct? Leave it empty ") +
           (proposal.bench.metric == "time" ? "to compare what the benchmark prints." : "for none.");
  }
  std::string question =
      "No benchmark was found. Which command should Arbor make faster? It runs at the repository's root.";
  for (const Benchmark& other : proposal.other_benchmarks)
    question += fmt::format("\n  Perhaps: {}   ({})", excerpt(other.command), other.why);
  return question;
}

// An answer can settle other gaps, so the proposal is made again after each.
ConfigProposal propose_with_questions(const Survey& survey, Answers answers, bool has_model) {
  ConfigProposal proposal = propose_config(survey, answers);
  for (const std::string key : {"bench", "build", "check", "edit"}) {
    if (!is_among(key, proposal.missing) || (has_model && key == "bench")) continue;
    const std::string reply = ask(question_for(key, proposal));
    if (reply.empty()) continue;
    if (key == "edit") {
      answers.edit.emplace();
      for (const ShellWord& word : shell_words(reply)) answers.edit->push_back(word.plain);
    } else {
      (key == "bench" ? answers.bench : key == "build" ? answers.build : answers.check) = reply;
    }
    proposal = propose_config(survey, answers);
  }
  return proposal;
}

// A large project takes a minute to configure.
void announce_tools(Survey& survey) {
  survey.ask = [inner = survey.ask, announced = std::make_shared<Strings>()](const ToolQuery& query) {
    if (!is_among(query.program, *announced)) fmt::print(stderr, "Asking {} about the project\n", query.program);
    add_once(*announced, query.program);
    return inner(query);
  };
}

ConfigProposal summary_of(const Spec& spec) {
  const Target& target = spec.target;
  return {.setup = target.setup,
          .build = target.build,
          .check = target.check,
          .bench = {.command = target.bench,
                    .metric = spec.objective.metric,
                    .goal = spec.objective.goal == Goal::min ? "min" : "max",
                    .results = target.results},
          .edit = target.edit,
          .env = spec.sandbox.env,
          .caches = spec.sandbox.caches};
}

// With the rest of that table in the file that is being replaced, such as the address of the user's own server.
std::string model_table_for(const Project& project, const std::string& name) {
  toml::table model;
  try {
    const toml::table earlier = parse_toml(project.read_config_file().value_or(""), project.config_path());
    const toml::table* own = earlier["model"].as_table();
    if (own != nullptr && (own->contains("url") || (*own)["name"].value_or(name) == name)) model = *own;
  } catch (const Error&) {  // it is kept as a copy
  }
  model.insert_or_assign("name", name);
  return "\n" + (std::ostringstream() << toml::table{{"model", model}}).str() + "\n";
}

Written compose(const Project& project, const Arguments& arguments) {
  const Answers answers = answers_of(arguments);
  const bool has_model = !arguments.model.empty() && arguments.model != "none";
  // The same settings let that campaign go on.
  if (const auto stored = answers.any() || has_model || arguments.force ? std::nullopt : project.stored_stand_in()) {
    const ConfigProposal proposal = summary_of(project.parse_config(*stored, {}));
    const bool has_comments = stored->starts_with('#');  // later options take them away
    return {.text = has_comments ? Project::without_stand_in_mark(*stored) : config_text(proposal),
            .proposal = proposal,
            .is_campaigns = true};
  }
  Survey survey = take_survey(project.repository(), !arguments.no_sandbox);
  const bool may_ask = !arguments.json && isatty(STDIN_FILENO) != 0 && isatty(STDERR_FILENO) != 0;
  if (may_ask) announce_tools(survey);
  Written written{.proposal =
                      may_ask ? propose_with_questions(survey, answers, has_model) : propose_config(survey, answers)};
  ConfigProposal& proposal = written.proposal;
  const std::string model_table = has_model ? model_table_for(project, arguments.model) : "";
  if (has_model && is_among("bench", proposal.missing)) {
    Console console;
    written.benchmark = write_benchmark(project, proposal, model_table, console);
  }
  written.text = config_text(proposal);
  if (has_model) written.text = written.text.substr(0, written.text.rfind("\n# [model]")) + model_table;
  check_made_config(
      project, is_among("bench", proposal.missing) ? with_answers(written.text, "", {.bench = "true"}) : written.text);
  if (!survey.absent_submodules.empty()) {
    proposal.notes.push_back(fmt::format(
        "a submodule is not checked out: {}. If the build needs it, run `git submodule update --init --recursive`",
        excerpt(join(survey.absent_submodules, ", "))));
  }
  Strings changed = project.repository().uncommitted();
  std::erase(changed, project.config_path().filename().string());
  if (!changed.empty())
    proposal.notes.push_back(
        fmt::format("a campaign starts from HEAD. Commit your changes to {} first", excerpt(join(changed, ", "))));
  return written;
}

fs::path free_backup_for(const fs::path& path) {
  fs::path backup = path.string() + ".bak";
  for (int number = 2; fs::exists(fs::symlink_status(backup)); ++number)
    backup = fmt::format("{}.bak{}", path.string(), number);
  return backup;
}

Strings next_steps(const Written& written) {
  return {"arbor doctor" + written.option, "arbor run" + written.option};
}

Json json_of(const Written& written) {
  const ConfigProposal& proposal = written.proposal;
  Json missing = Json::object();
  for (const std::string& key : proposal.missing) missing[key] = line_of_key(written.text, key);
  Strings others;
  for (const Benchmark& other : proposal.other_benchmarks) others.push_back(other.command);
  const auto& server = proposal.server;
  return {{"config", printable(written.name)},
          {"backup", or_null(printable(written.backup))},
          {"found", proposal.ecosystems},
          {"setup", or_null(proposal.setup)},
          {"build", or_null(proposal.build)},
          {"check", or_null(proposal.check)},
          {"bench", or_null(proposal.bench.command)},
          {"other_benchmarks", others},
          {"serve", or_null(server ? server->command : "")},
          {"metric", server ? "output_throughput_per_gpu" : proposal.bench.metric},
          {"goal", server ? "max" : proposal.bench.goal},
          {"edit", proposal.edit},
          {"missing", proposal.missing},
          {"lines", missing},
          {"ready", !is_among("bench", proposal.missing)},
          {"notes", proposal.notes},
          {"next", next_steps(written)}};
}

std::string text_of(const Written& written) {
  const ConfigProposal& proposal = written.proposal;
  std::string text = "Wrote " + written.name;
  if (!proposal.ecosystems.empty()) text += " for " + join(proposal.ecosystems, " and ");
  if (written.is_campaigns) text += ", with the settings of the campaign that is here";
  if (!written.backup.empty()) text += "; the earlier one is now " + written.backup;
  text += ".\n" + proposal_rows(proposal);
  for (const std::string& note : proposal.notes) text += fmt::format("note: {}\n", note);
  const std::map<std::string, const char*> needs{{"bench", "the command to make faster"},
                                                 {"build", "the command that compiles the program"},
                                                 {"check", "a command that tests it, if you have one"},
                                                 {"edit", "the files that a change may touch"}};
  for (const std::string& key : proposal.missing) {
    text += fmt::format("{}: {}. Fill in line {} of {} with {}.\n", key == "bench" ? "missing" : "not found", key,
                        line_of_key(written.text, key), written.name, needs.at(key));
  }
  const Strings next = next_steps(written);
  return printable(text + fmt::format("{}: `{}` tests the set-up, and `{}` starts the search.\n",
                                      is_among("bench", proposal.missing) ? "Then" : "Next", next[0], next[1]));
}

}  // namespace

Answer init_command(const Arguments& arguments) {
  if (arguments.schema) return {std::string(resources().at("schema/arbor.schema.json"))};
  // A plain name is at the root, and a path starts where the user stands.
  const Project project(fs::current_path(),
                        contains(arguments.config, "/") ? fs::absolute(arguments.config).string() : arguments.config);
  const fs::path& path = project.config_path();
  const std::string name = path.lexically_relative(fs::current_path());
  const auto is_there = [&] {
    if (fs::is_directory(path))
      throw Error(Fault::usage, "{} is a folder. Move it away, or name a file with --config", name);
    const bool exists = fs::exists(fs::symlink_status(path));
    if (exists && !arguments.force)
      throw Error(Fault::usage,
                  "{} is there already. Edit it, or add --force to write a new one and keep this as a copy", name);
    return exists;
  };
  is_there();  // before any question
  Written written = compose(project, arguments);
  written.name = name;
  written.option = arguments.config.empty()
                       ? ""
                       : " --config " + shell_word(contains(arguments.config, "/") ? name : arguments.config);
  if (is_there()) {
    const fs::path backup = free_backup_for(path);
    fs::copy(path, backup, fs::copy_options::copy_symlinks);
    written.backup = backup.lexically_relative(fs::current_path());
  }
  for (const auto& [file, text] : written.benchmark) write_file(project.repository().root() / file, text);
  write_file(path, written.text);
  return {arguments.json ? printed(json_of(written)) : text_of(written)};
}

}  // namespace arbor
