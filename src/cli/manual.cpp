#include "cli/manual.h"

#include <toml++/toml.h>

#include "base/error.h"
#include "base/resources.h"

namespace arbor {
namespace {

bool takes_path(const OptionHelp& option) {
  return is_among(option.value, {"FILE", "DIR", "TASK_DIR", "NAME.toml"});
}

std::string roff(const std::string& text) {
  return "\\&" +
         replace_all(
             replace_all(replace_all(replace_all(replace_all(text, "\\", "\\e"), "-", "\\-"), "'", "\\(aq"), "`", ""),
             "\n", "\n\\&");
}

std::string filled(const char* resource, const std::string& commands) {
  return replace_all(replace_all(std::string(resources().at(resource)), "@VERSION@", ARBOR_VERSION), "@COMMANDS@\n",
                     commands);
}

std::string bash_script(const std::vector<CommandHelp>& commands) {
  Strings names;
  std::string cases;
  for (const CommandHelp& command : commands) {
    Strings flags;
    Strings with_path;
    Strings with_value;
    bool has_path = false;
    for (const OptionHelp& option : command.options) {
      has_path = has_path || (option.flags.empty() && takes_path(option));
      for (const std::string& flag : option.flags) {
        flags.push_back(flag);
        if (!option.value.empty()) (takes_path(option) ? with_path : with_value).push_back(flag);
      }
    }
    names.push_back(command.name);
    cases += fmt::format("    {}) words='{}' with_path='{}' with_value='{}' has_path={} ;;\n", command.name,
                         join(flags, " "), join(with_path, " "), join(with_value, " "), has_path);
  }
  return filled("packaging/completion.bash.in",
                cases + fmt::format("    *) words='{} --help --version' ;;\n", join(names, " ")));
}

std::string zsh_script(const std::vector<CommandHelp>& commands) {
  std::string names;
  std::string cases;
  for (const CommandHelp& command : commands) {
    names += fmt::format("    {}\n", shell_quote(command.name + ":" + command.description));
    cases += fmt::format("  {}) _arguments", command.name);
    for (const OptionHelp& option : command.options) {
      const std::string value =
          option.value.empty() ? "" : fmt::format(":{}:{}", option.value, takes_path(option) ? "_files" : " ");
      const std::string description = replace_all(replace_all(option.description, "[", "\\["), "]", "\\]");
      if (option.flags.empty()) cases += " " + shell_quote(":" + value);
      for (const std::string& flag : option.flags)
        cases += " " + shell_quote(fmt::format("*{}[{}]{}", flag, description, value));
    }
    cases += " ;;\n";
  }
  return fmt::format(
      "#compdef arbor\nif ((CURRENT == 2)); then\n  local -a choices=(\n{}  )\n  _describe command choices\n  "
      "return\nfi\nshift words\n((CURRENT--))\ncase $words[1] in\n{}esac\n",
      names, cases);
}

std::string fish_script(const std::vector<CommandHelp>& commands) {
  std::string script = "complete -c arbor -f\n";
  for (const CommandHelp& command : commands) {
    script += fmt::format("complete -c arbor -n __fish_use_subcommand -a {} -d {}\n", command.name,
                          shell_quote(command.description));
    for (const OptionHelp& option : command.options) {
      if (option.flags.empty() && !takes_path(option)) continue;
      script += fmt::format("complete -c arbor -n '__fish_seen_subcommand_from {}'{}\n", command.name,
                            option.flags.empty() ? " -F"
                                                 : fmt::format(" -l {}{} -d {}", option.flags.back().substr(2),
                                                               takes_path(option)     ? " -rF"
                                                               : option.value.empty() ? ""
                                                                                      : " -x",
                                                               shell_quote(option.description)));
    }
  }
  return script;
}

}  // namespace

std::string examples_of(const std::string& command) {
  static const toml::table all = toml::parse(resources().at("src/cli/examples.toml"));
  const std::string text(trim(all[command].value_or(std::string())));
  return text.empty() ? "" : "  " + replace_all(text, "\n", "\n  ");
}

std::string manual_page(const std::vector<CommandHelp>& commands) {
  std::string text;
  for (const CommandHelp& command : commands) {
    text += fmt::format(".SS arbor {}\n{}.\n", command.name, roff(command.description));
    for (const OptionHelp& option : command.options) {
      if (!option.flags.empty() && is_among(option.flags.back(), {"--help", "--json", "--config"})) continue;
      text += fmt::format(".TP\n\\fB{}\\fR{}\\fI{}\\fR\n{}.\n", roff(join(option.flags, ", ")),
                          option.flags.empty() ? "" : " ", roff(option.value), roff(option.description));
    }
    if (const std::string examples = examples_of(command.name); !examples.empty())
      text += fmt::format(".PP\n.EX\n{}\n.EE\n", roff(examples));
  }
  return filled("packaging/arbor.1.in", text);
}

std::string completion_script(const std::string& shell, const std::vector<CommandHelp>& commands) {
  if (shell == "bash") return bash_script(commands);
  if (shell == "zsh") return zsh_script(commands);
  if (shell == "fish") return fish_script(commands);
  throw Error(Fault::usage, "there is no completion for \"{}\". Choose bash, zsh or fish", excerpt(shell));
}

}  // namespace arbor
