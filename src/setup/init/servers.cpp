#include "setup/init/servers.h"

#include <fmt/format.h>

#include <algorithm>

#include "setup/init/makefile.h"
#include "setup/init/patterns.h"
#include "setup/init/shell.h"
#include "setup/yaml.h"

namespace arbor {
namespace {

constexpr size_t k_deepest_launcher = 2;
constexpr const char* k_container = "arbor-server-$ARBOR_PORT";

// The engine that a command line or an image starts; empty for anything else.
std::string engine_of(const std::string& text) {
  if (finds(text, R"((^|[\s/"'-])llama-server["'}]*(\s|$)|llama[._-]cpp[\w-]*(:server|-(docker|server))|LLAMA_ARG_)"))
    return "llama.cpp";
  if (finds(text, R"(\bvllm["']? serve\b|vllm\.entrypoints\.openai|vllm[-/]openai)")) return "vllm";
  return finds(text, R"(sglang\.launch_server|\bsglang serve\b)") ? "sglang" : "";
}

std::string usual_port(const std::string& engine) {
  return engine == "vllm" ? "8000" : engine == "sglang" ? "30000" : "8080";
}

// Removes each `--name VALUE` or `--name=VALUE`, and returns the last value.
std::string take_option(Strings& words, const std::string& names) {
  std::string value;
  for (auto word = words.begin(); word != words.end();) {
    if (fits(*word, "(" + names + ")=.*")) {
      value = word->substr(word->find('=') + 1);
      word = words.erase(word);
    } else if (fits(*word, names) && word + 1 != words.end()) {
      value = word[1];
      word = words.erase(word, word + 2);
    } else {
      ++word;
    }
  }
  return value;
}

void give_container(ServerLaunch& launch, const std::string& program) {
  launch.stop = fmt::format("{} rm -f {}", program, k_container);
  if (program == "docker") launch.writable = {"/var/run/docker.sock"};
  if (program != "docker")
    launch.notes.emplace_back("add podman's socket to writable under [sandbox], and use --remote");
}

// `words` is one simple command that starts the engine.
void rewrite(ServerLaunch& launch, Strings words) {
  std::erase_if(words,
                [](const std::string& word) { return fits(word, R"(exec|nohup|sudo|"?\$\{?([@*]|ARBOR_ARGS)\}?"?)"); });
  const auto run = std::ranges::adjacent_find(words, [](const std::string& first, const std::string& second) {
    return fits(first, "docker|podman") && second == "run";
  });
  if (run == words.end()) {
    take_option(words, "--port");
    launch.command = join(words, " ") + " --port $ARBOR_PORT $ARBOR_ARGS";
    return;
  }
  give_container(launch, *run);
  const Strings before(words.begin(), run + 2);
  const auto image = std::find_if(run, words.end(), [](const std::string& word) {
    return !finds(word, "^[-/~$\"'.]|=|:/") && finds(word, "[/:].*(llama|vllm|sglang)|(llama|vllm|sglang).*[/:]");
  });
  Strings options(run + 2, image);
  Strings rest(image, words.end());
  take_option(options, "-p|--publish|--name|--restart|--net|--network");
  std::erase_if(options,
                [](const std::string& word) { return fits(word, "-[dit]+|--detach|--rm|--tty|--interactive"); });
  take_option(rest, "--port|--host");
  options.insert(options.end(), rest.begin(), rest.end());
  launch.command =
      fmt::format("{0} --rm --name {1} -p 127.0.0.1:$ARBOR_PORT:{2} {3} --host 0.0.0.0 --port {2} $ARBOR_ARGS",
                  join(before, " "), k_container, usual_port(launch.engine), join(options, " "));
}

// The simple commands of a line, without their redirections.
std::vector<Strings> commands_in(const std::string& line) {
  std::vector<Strings> commands(1);
  bool is_redirected = false;
  for (const ShellWord& word : shell_words(line)) {
    if (word.is_operator && !finds(word.raw, "[<>]")) commands.emplace_back();
    if (!word.is_operator && !is_redirected) commands.back().push_back(word.raw);
    is_redirected = word.is_operator && finds(word.raw, "[<>]");
  }
  std::erase(commands, Strings());
  return commands;
}

// Those of the earlier commands that the launch depends on.
std::string prelude_of(const Strings& earlier, std::string launch) {
  std::string prelude;
  for (auto command = earlier.rbegin(); command != earlier.rend(); ++command) {
    const std::string name = capture(*command, R"(^(\w+)=)");
    if (!name.empty() && !finds(launch, R"((\$\{?|export ))" + name + R"(\b)")) continue;
    launch += " " + *command;
    prelude.insert(0, *command + "; ");
  }
  return prelude;
}

// An argument, an array or a variable set under a condition, which `command` has lost with its script.
std::string lost_value(const std::string& command, const std::string& script) {
  for (const std::string& name : captures(command, R"(\$\{?([A-Za-z_]\w*))")) {
    const std::string assignment = R"(\b)" + name + "=";
    if (finds(script, assignment) && !finds(command, assignment) && !contains(command, name + ":-")) return "$" + name;
  }
  return capture(command, R"((\$[1-9]|\$\{[1-9]\}|\$\((?:shell|wildcard) ))");
}

std::optional<ServerLaunch> launch_in(const Strings& lines, const std::string& path) {
  Strings earlier;
  std::string programs;  // the variables that hold the server's path
  for (const std::string& typed : lines) {
    const std::string line =
        rewritten(typed, R"(\$0\b|\$\{(0|BASH_SOURCE(\[0\])?)\})", fits(path, R"([\w./-]+)") ? path : "./");
    for (Strings words : commands_in(line)) {
      const std::string text = join(words, " ");
      const auto program = std::ranges::find_if(
          words, [](const std::string& word) { return !finds(word, R"(^(\w+=|(exec|nohup|env|sudo)$))"); });
      if (program == words.end() || fits(*program, "export|readonly|cd|source|\\.")) {
        if (const std::string name = capture(text, R"((\w+)=)"); !name.empty() && !engine_of(text).empty())
          programs += fmt::format("{} {}\n", name, text);
        if (!finds(typed, R"(^\s|=\()"))
          earlier.push_back(rewritten(text, "^(source|readonly) ", text[0] == 's' ? ". " : ""));
        continue;
      }
      const std::string variable = capture(*program, R"(^"?\$\{?(\w+)\}?"?$)");
      const std::string held = variable.empty() ? "" : capture(programs, "(?m)^" + variable + " (.*)");
      ServerLaunch launch{.engine = engine_of(held.empty() ? text : held), .source = path};
      const bool starts = fits(file_name(shell_words(*program)[0].plain),
                               R"((.*-)?llama-server\}?|vllm|sglang|python[\d.]*|uvx?|numactl|taskset|\$.*)") ||
                          finds(text, "(docker|podman) run ");
      if (launch.engine.empty() || !starts || finds(text, R"(\s(--help|--version|-h)\b)")) continue;
      rewrite(launch, std::move(words));
      launch.command.insert(0, prelude_of(earlier, launch.command));
      if (const std::string lost = lost_value(launch.command, join(lines, "\n")); !lost.empty())
        launch.notes.push_back(
            fmt::format("command uses {}, which only {} gives a value. Write that value out", lost, path));
      return launch;
    }
  }
  return std::nullopt;
}

std::optional<ServerLaunch> launch_in_makefile(const Survey& survey, const std::string& path) {
  const Makefile makefile(survey, path);
  for (const auto& [target, rule] : makefile.rules()) {
    for (const std::string& line : rule.recipe) {
      if (auto launch = launch_in({replace_all(line, "$$", "$")}, path)) return launch;
    }
  }
  return std::nullopt;
}

// A text is split as a shell would; a list is taken as it is.
Strings compose_words(const YAML::Node& node) {
  Strings words;
  if (node && node.IsScalar()) {
    for (const ShellWord& word : shell_words(replace_all(node.Scalar(), "\n", " "))) words.push_back(word.raw);
  } else if (node && node.IsSequence()) {
    for (const YAML::Node& item : node) {
      const std::string& text = item.Scalar();
      words.push_back(fits(text, R"([\w./:=-]*\$\{[\w./:-]+\}[\w./:-]*)") ? '"' + text + '"' : shell_word(text));
    }
  }
  return words;
}

// `compose run` keeps the service's volumes, variables and GPUs, and takes another port and command.
std::optional<ServerLaunch> launch_in_compose(const Survey& survey, const std::string& path) try {
  const YAML::Node file = parse_yaml(survey.text(path)).value_or(YAML::Node());
  for (const auto& entry : file["services"]) {
    const YAML::Node& service = entry.second;
    Strings words = compose_words(service["command"]);
    const std::string started = join(compose_words(service["entrypoint"]), " ") + " " + join(words, " ");
    ServerLaunch launch{.engine = engine_of(started + " " + service["image"].as<std::string>("") + " " +
                                            (service["environment"] ? YAML::Dump(service["environment"]) : "")),
                        .source = path};
    if (launch.engine.empty()) continue;
    take_option(words, "--port|--host");
    give_container(launch, "docker");
    words.emplace_back("--host 0.0.0.0 --port " + usual_port(launch.engine) + " $ARBOR_ARGS");
    launch.command =
        fmt::format("{}docker compose -f {} run --rm -T --name {} -p 127.0.0.1:$ARBOR_PORT:{} {} {}",
                    contains(join(words, " "), "${") && survey.has(".env") ? ". ./.env; " : "", shell_path(path),
                    k_container, usual_port(launch.engine), shell_word(entry.first.Scalar()), join(words, " "));
    if (finds(started, R"(\b(ba)?sh -l?c\b)"))
      launch.notes.emplace_back(
          "the service starts its server through a shell. Move the last options inside that command");
    return launch;
  }
  return std::nullopt;
} catch (const YAML::Exception&) {
  return std::nullopt;
}

std::optional<ServerLaunch> launch_for_weights(const Survey& survey) {
  Strings paths = survey.paths(R"((?i).*\.gguf)");
  std::ranges::copy(survey.ignored, std::back_inserter(paths));
  std::erase_if(paths, [](const std::string& path) {
    // Only the first part of split weights is named to the server.
    return !lower(path).ends_with(".gguf") || is_test_name(folder_of(path)) ||
           finds(path, R"((?i)vocab|mmproj|lora)") ||
           (finds(path, R"(-\d{5}-of-\d{5})") && !contains(path, "-00001-of-"));
  });
  if (paths.empty()) return std::nullopt;
  const Strings own = survey.paths("(.*/)?llama-server");
  return ServerLaunch{
      .command = fmt::format("{} -m {} --port $ARBOR_PORT $ARBOR_ARGS",
                             own.empty() ? "llama-server" : shell_program(own[0]), shell_path(paths[0])),
      .engine = "llama.cpp",
      .source = paths[0],
      .is_only_weights = true};
}

}  // namespace

std::optional<ServerLaunch> detect_server(const Survey& survey) {
  for (const std::string& path : survey.paths(R"(.*\.(sh|bash)|(.*/)?[^./]+|(.*/)?[^/]*compose[^/]*\.ya?ml)")) {
    if (depth_of(path) > k_deepest_launcher || is_aside(path) || is_test_name(path)) continue;
    const std::string text = survey.text(path);
    if (!finds(text, "llama|vllm|sglang")) continue;
    std::optional<ServerLaunch> launch;
    if (finds(path, R"(\.ya?ml$)")) {
      launch = launch_in_compose(survey, path);
    } else if (fits(path, "GNUmakefile|[Mm]akefile")) {
      launch = launch_in_makefile(survey, path);
    } else if (contains(file_name(path), ".") || text.starts_with("#!")) {
      launch = launch_in(shell_lines(text), path);
      if (launch && contains(text, "ARBOR_PORT")) launch->command = script_command(survey, path, "python3");
    }
    if (launch) return launch;
  }
  return launch_for_weights(survey);
}

}  // namespace arbor
