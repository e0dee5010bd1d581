#include "cli/command_line.h"

#include <CLI/CLI.hpp>
#include <filesystem>

#include "base/error.h"
#include "base/secrets.h"
#include "cli/commands.h"
#include "cli/json_views.h"
#include "cli/manual.h"

namespace arbor {
namespace {

void declare_commands(CLI::App& app, Arguments& arguments) {
  const auto add_shared = [&](CLI::App* command) {
    command
        ->add_option("--config", arguments.config,
                     "Use another campaign in this repository, with the branch arbor/NAME")
        ->type_name("NAME.toml");
    command->add_flag("--json", arguments.json, "Print one JSON object; progress stays on standard error");
    return command;
  };
  const auto add = [&](const char* name, const char* description) {
    return add_shared(app.add_subcommand(name, description));
  };
  add_shared(&app);
  app.set_version_flag("--version", "arbor " ARBOR_VERSION);
  app.require_subcommand(0, 1);

  const auto add_commands = [&](CLI::App* command, const char* bench) {
    command->add_option("--bench", arguments.bench, bench)->type_name("CMD");
    command->add_option("--build", arguments.build, "The command that builds it; \"\" for none")->type_name("CMD");
    command->add_option("--check", arguments.check, "A command that exits with 0 if it is correct")->type_name("CMD");
  };
  const auto add_target = [&](CLI::App* command) {
    add_commands(command, "The command to make faster");
    command->add_option("--edit", arguments.edit, "What a patch may touch, such as 'src/**'")->type_name("GLOB");
  };
  CLI::App* init = add("init", "Inspect the repository, and write a commented arbor.toml");
  add_target(init);
  init->add_option("--model", arguments.model, "Use this model, and have it write a benchmark if there is none")
      ->type_name("NAME");
  init->add_flag("--force", arguments.force, "Replace the file that is there, and keep a copy of it");
  init->add_flag("--no-sandbox", arguments.no_sandbox,
                 "Let the build tools read the project outside the sandbox, with the network");
  init->add_flag("--schema", arguments.schema, "Only print the JSON Schema of arbor.toml");

  add("doctor", "Test the set-up before time and money are spent")
      ->add_option("--model", arguments.model, "Test this model; none skips the models")
      ->type_name("NAME");

  CLI::App* run = add("run", "Run a campaign, or resume the one that is there");
  add_target(run);
  run->add_option("--time", arguments.time, "The whole campaign's time budget, such as 90s or 2h")->type_name("D");
  run->add_option("--seed", arguments.seed, "Seed the search's choices; ARBOR_SEED stays unpredictable")
      ->type_name("N");
  run->add_flag("--fresh", arguments.fresh, "Set the present campaign aside, and start from HEAD");

  run->add_option("--model", arguments.model, "Let this model plan, write and review changes; none turns models off")
      ->type_name("NAME");
  run->add_option("--replay", arguments.replay, "Take the model's replies from a recording")->type_name("FILE");
  CLI::App* attempt = add("try", "Send one candidate through a full evaluation, on top of the best so far");
  attempt->add_option("--patch", arguments.patches, "A unified diff; - reads standard input")->type_name("FILE");
  attempt->add_option("--set", arguments.knobs, "Values for knobs")->type_name("KNOB=VALUE");
  attempt->add_option("--from", arguments.from, "Take the changes in a copy of the repository, committed or not")
      ->type_name("DIR");
  attempt->add_option("--title", arguments.title, "What to call it in the tree");

  CLI::App* compare = add("compare", "Say whether a revision is faster or slower than another, with no campaign");
  compare->add_option("BASE", arguments.base, "A branch, a tag or a commit")->required();
  compare->add_option("HEAD", arguments.head, "Default: the working tree");
  add_commands(compare, "The command to time");
  compare->add_option("--time", arguments.time, "The most time that it may take, such as 90s or 10m")->type_name("D");
  compare->add_option("--markdown", arguments.comment, "Write a pull request's comment; - for standard output")
      ->type_name("FILE");
  compare->add_flag("--ignore-output", arguments.ignores_output, "HEAD is meant to print another answer than BASE");

  CLI::App* verify = add("verify", "Prove the campaign's result, or an export, again from a clean build");
  verify->add_option("DIR", arguments.subject, "A folder that `arbor export` wrote; default: the campaign");
  verify->add_option("--time", arguments.time, "The most time that it may take, such as 90s or 10m")->type_name("D");

  CLI::App* hint = add("hint", "Give the models and agents a hint, or list the hints");
  hint->add_option("WORDS", arguments.words, "What they should know or try");
  hint->add_flag("--clear", arguments.clear, "Forget the earlier hints");
  CLI::App* constrain = add("constrain", "List the constraints, add one, or lift one");
  CLI::Option* avoid =
      constrain->add_option("--avoid", arguments.avoid, "Knob values or a playbook step that no version may have")
          ->type_name("CONDITION");
  constrain->add_option("--why", arguments.why, "The reason, for the record and for the models")->needs(avoid);
  constrain->add_option("--lift", arguments.lift, "Its number in the list")->type_name("N")->excludes(avoid);
  add("pause", "Make the running search stand still, with its clock");
  add("resume", "Let a paused search go on");
  add("stop", "End the search now, with its closing proof");

  add("status", "Say where the campaign stands");
  add("tree", "List the search tree and its constraints")
      ->add_flag("--all", arguments.all, "List each screened setting too");
  add("show", "Show one node's diff, evidence and score terms")
      ->add_option("NODE", arguments.subject, "Its number, or best")
      ->required();
  add("dashboard", "Serve a live page of the campaign, on loopback")
      ->add_option("--port", arguments.port, "Default: 7878, or a free one if that is taken; 0 is any free one")
      ->type_name("N")
      ->check(CLI::Range(0, 65535).description(""));
  CLI::App* report = add("report", "Write the campaign up: as one HTML file that works offline, as Markdown or as CSV");
  report->add_option("FILE", arguments.subject, "Default: arbor-report.html; for Markdown and CSV, standard output");
  CLI::Option* markdown = report->add_flag("--markdown", arguments.markdown, "The description of a pull request");
  report->add_flag("--csv", arguments.csv, "Every measurement, a row for each run")->excludes(markdown);
  add("profile", "Rank the bottlenecks of the best version, or of a profile file")
      ->add_option("FILE", arguments.subject,
                   "Folded stacks, perf script, pprof, a PyTorch trace, or the CSV of nsys, ncu or rocprof");
  add("apply", "Put the proven result into the working tree: sources, flags and settings");
  add("export", "Write the best version, with scripts that reproduce it without Arbor")
      ->add_option("DIR", arguments.subject, "A new or empty folder")
      ->required();
  add("import", "Set the current directory up from an OpenEvolve or ShinkaEvolve task")
      ->add_option("TASK_DIR", arguments.subject, "The folder with its evaluator and its initial program")
      ->required();
  CLI::App* load = add("load", "Put one load on an OpenAI-compatible server that is up, and print its metrics");
  load->add_option("URL", arguments.subject, "Such as http://127.0.0.1:8000")->required();
  for (const auto& [key, description] : {std::pair{"concurrency", "Streams at once"},
                                         {"requests", "Requests in all"},
                                         {"input_tokens", "The length of each random prompt"},
                                         {"output_tokens", "The length of each answer"},
                                         {"rate", "Poisson arrivals each second"},
                                         {"dataset", "A JSON Lines file of prompts, in place of random ones"}})
    load->add_option("--" + replace_all(key, "_", "-"), arguments.load[key], description)
        ->type_name(key[0] == 'd' ? "FILE" : "N");
  load->add_option("--model", arguments.model, "Default: the first that the server lists")->type_name("NAME");
  load->add_option("--seed", arguments.seed, "Repeat the prompts of an earlier load")->type_name("N");
  CLI::App* tasks = add("tasks", "List the agents' tasks and their cost, or show one's transcript");
  tasks->add_option("TASK", arguments.subject, "Its number");
  tasks->add_option("--record", arguments.record, "Write the model's replies, for `run --replay`")->type_name("FILE");
  tasks->add_option("--label", arguments.label, "What the recording says of who wrote them");
  CLI::App* kb = add("kb", "List, search, forget, export or import the lessons of all campaigns");
  kb->add_option("VERB", arguments.verb,
                 "list (the default), search WORDS, forget LESSON|CAMPAIGN, export [FILE] or import FILE");
  kb->add_option("WORDS", arguments.words, "What the verb needs");
  kb->add_flag("--all", arguments.all, "With forget: everything");
  add("mcp", "Serve the tree as tools to an outside agent, on standard input and output");
  add("clean", "Remove the campaign");
  app.add_subcommand("completion", "Print the script with which a shell completes Arbor's commands")
      ->add_option("SHELL", arguments.subject, "bash, zsh or fish")
      ->required();
  app.add_subcommand("manual")->group("");  // for the build
  // What a cluster's jobs run. The empty group keeps it out of the help.
  add("work", "")->group("")->add_option("FOLDER", arguments.subject);
  for (CLI::App* command : app.get_subcommands({})) {
    if (!command->get_group().empty())
      command->footer([command] { return "Examples:\n" + examples_of(command->get_name()); });
  }
  app.footer([] {
    return "Examples:\n" + examples_of("arbor") +
           "\n\nExit status: 0 done, 1 try did not keep it, compare found it slower or broken, or verify refuted a "
           "claim,\n"
           "2 wrong usage or configuration, 3 the baseline or the machine failed, 130 interrupted.";
  });
}

std::vector<CommandHelp> commands_of(const CLI::App& app) {
  std::vector<CommandHelp> commands;
  for (const CLI::App* command : app.get_subcommands({})) {
    if (command->get_group().empty()) continue;
    commands.push_back({command->get_name(), command->get_description()});
    for (const CLI::Option* option : command->get_options()) {
      OptionHelp help{.description = option->get_description()};
      for (const std::string& letter : option->get_snames()) help.flags.push_back("-" + letter);
      for (const std::string& name : option->get_lnames()) help.flags.push_back("--" + name);
      if (option->get_items_expected_max() > 0)
        help.value = help.flags.empty() ? option->get_name() : option->get_type_name();
      commands.back().options.push_back(help);
    }
  }
  return commands;
}

[[noreturn]] void refuse(const CLI::App& app, const std::string& problem) {
  const CLI::App* command = app.get_subcommands().empty() ? &app : app.get_subcommands()[0];
  Strings known;
  for (const CLI::App* choice : command->get_subcommands({})) {
    if (!choice->get_group().empty()) known.push_back(choice->get_name());
  }
  for (const CLI::Option* option : command->get_options()) known.push_back(option->get_name());
  const std::string help = fmt::format("`arbor {}--help`", command == &app ? "" : command->get_name() + " ");
  const Strings extras = app.remaining(true);
  if (extras.empty()) throw Error(Fault::usage, "{}. See {}", problem, help);
  throw Error(Fault::usage, R"("{}" is not known here. Did you mean "{}"? See {})", excerpt(extras[0]),
              nearest(extras[0], known), help);
}

Answer parse_and_execute(int count, const char* const* words) {
  CLI::App app("Arbor makes software faster without supervision, and proves each gain.", "arbor");
  Arguments arguments;
  declare_commands(app, arguments);
  try {
    app.parse(count, words);
  } catch (const CLI::Success& request) {
    std::ostringstream text;
    app.exit(request, text);
    return {text.str()};
  } catch (const CLI::ParseError& error) {
    refuse(app, error.what());
  }
  if (app.get_subcommands().empty()) {
    if (!arguments.json) std::fputs(app.help().c_str(), stderr);
    refuse(app, "a command is needed");
  }
  arguments.command = app.get_subcommands()[0]->get_name();
  if (arguments.command == "manual") return {manual_page(commands_of(app))};
  if (arguments.command == "completion") return {completion_script(arguments.subject, commands_of(app))};
  return execute(arguments);
}

Answer failure(const Error& error, bool as_json) {
  const std::string message = redacted(printable(error.what()));
  std::fputs(fmt::format("error: {}\n", message).c_str(), stderr);
  return {as_json ? message_json("error", message) : "", exit_status_of(error)};
}

}  // namespace

int run_command_line(int count, const char* const* words) {
  const bool as_json = std::find(words, words + count, std::string_view("--json")) != words + count;
  Answer answer;
  try {
    answer = parse_and_execute(count, words);
  } catch (const Error& error) {
    answer = failure(error, as_json);
  } catch (const std::filesystem::filesystem_error& error) {
    answer = failure(system_error("use " + error.path1().string(), error.code().value()), as_json);
  } catch (const std::exception& error) {
    answer = failure(
        Error(Fault::machine, "Arbor itself failed: {}. What was finished is stored; please report this", error.what()),
        as_json);
  }
  answer.text = redacted(std::move(answer.text));
  std::fwrite(answer.text.data(), 1, answer.text.size(), stdout);
  if (std::fflush(stdout) != 0 && errno != EPIPE) return failure(system_error("write the answer"), false).status;
  return answer.status;
}

}  // namespace arbor
