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
constexpr const char* k_launchers = R"((.*-)?llama-server\}?|vllm|sglang|python[\d.]*|uvx?|numactl|taskset|\$.*)";

// The engine that a command line or an image starts; empty for anything else.
std::string engine_of(const std::string& text) {
  if (finds(text, R"((^|[\s/"'-])llama-server["'}]*(\s|$)|llama[._-]cpp[\w-]*(:server|-(docker|server))|LLAMA_ARG_)"))
    return "llama.cpp";
  if (finds(text, R"(\bvllm["']? serve\b|vllm\.entrypoints\.openai|vllm[-/]openai)")) return "vllm";
  return finds(text, R"(sglang\.launch_server|\bsglang serve\b)") ? "sglang" : "";
}

// Removes each `--name VALUE` or `--name=VALUE`.
void drop_option(Strings& words, const std::string& names) {
  for (auto word = words.begin(); word != words.end();) {
    const int count = fits(*word, "(" + names + ")=.*") ? 1 : fits(*word, names) && word + 1 != words.end() ? 2 : 0;
    word = count == 0 ? word + 1 : words.erase(word, word + count);
  }
}

// `run` starts the container, and `rest` ends with the server's arguments.
void put_in_container(ServerLaunch& launch, const std::string& run, const Strings& rest) {
  const char* port = launch.engine == "vllm" ? "8000" : launch.engine == "sglang" ? "30000" : "8080";
  launch.command = fmt::format(
      "{0} --name {1} $ARBOR_CONTAINER_ARGS -p 127.0.0.1:$ARBOR_PORT:{2} {3} --host 0.0.0.0 --port {2} $ARBOR_ARGS",
      run, k_container, port, join(rest, " "));
  launch.stop = fmt::format("docker rm -f {}", k_container);
  launch.writable = {"/var/run/docker.sock"};
}

// `words` is one simple command that starts the engine.
void put_on_port(ServerLaunch& launch, Strings words) {
  std::erase_if(words,
                [](const std::string& word) { return fits(word, R"(exec|nohup|sudo|"?\$\{?([@*]|ARBOR_ARGS)\}?"?)"); });
  drop_option(words, "--port");
  const auto docker =
      std::ranges::adjacent_find(words, [](const auto& a, const auto& b) { return a == "docker" && b == "run"; });
  if (docker == words.end()) {
    launch.command = join(words, " ") + " --port $ARBOR_PORT $ARBOR_ARGS";
    return;
  }
  // After the image, -p and -t are the server's own.
  const auto image = std::find_if(docker + 2, words.end(), [](const std::string& word) {
    return !finds(word, "^[-/~$\"'.]|=|:/") && finds(word, "[/:].*(llama|vllm|sglang)|(llama|vllm|sglang).*[/:]");
  });
  Strings rest(docker + 2, image);
  drop_option(rest, "-p|--publish|--name|--restart|--net|--network");
  std::erase_if(rest, [](const std::string& word) { return fits(word, "-[dit]+|--detach|--rm|--tty|--interactive"); });
  rest.insert(rest.end(), image, words.end());
  drop_option(rest, "--host");
  put_in_container(launch, join(Strings(words.begin(), docker + 2), " ") + " --rm", rest);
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
  return capture(command, R"((\$[1-9]|\$\{[1-9]\}))");
}

std::optional<ServerLaunch> launch_in(const std::string& script, const std::string& path) {
  Strings earlier;  // assignments and the like, outside any block
  for (const std::string& line : shell_lines(
           rewritten(script, R"(\$0\b|\$\{(0|BASH_SOURCE(\[0\])?)\})", fits(path, R"([\w./-]+)") ? path : "./"))) {
    for (const ShellWords& command : simple_commands(line)) {
      Strings words;
      std::ranges::transform(command, std::back_inserter(words), &ShellWord::raw);
      const std::string text = join(words, " ");
      const auto program = std::ranges::find_if(
          command, [](const ShellWord& word) { return !finds(word.raw, R"(^(\w+=|(exec|nohup|env|sudo)$))"); });
      if (program == command.end() || fits(program->raw, "export|readonly|cd|source|\\.")) {
        if (!finds(line, R"(^\s|=\()"))
          earlier.push_back(rewritten(rewritten(text, "^source ", ". "), "^readonly ", ""));
        continue;
      }
      const std::string variable = capture(program->plain, R"(^\$\{?(\w+)\}?$)");
      const std::string held = variable.empty() ? "" : capture(script, R"(\b)" + variable + "=(.*)") + " ";
      ServerLaunch launch{.engine = engine_of(held + text), .source = path};
      const bool starts = fits(file_name(program->plain), k_launchers) || contains(text, "docker run ");
      if (launch.engine.empty() || !starts || finds(text, R"(\s(--help|--version|-h)\b)")) continue;
      put_on_port(launch, std::move(words));
      launch.command.insert(0, prelude_of(earlier, launch.command));
      if (const std::string lost = lost_value(launch.command, script); !lost.empty())
        launch.notes.push_back(
            fmt::format("command uses {}, which only {} gives a value. Write that value out", lost, path));
      return launch;
    }
  }
  return std::nullopt;
}

std::optional<ServerLaunch> launch_in_makefile(const Survey& survey, const std::string& path) {
  const Makefile makefile(survey);
  Strings goals;
  for (const auto& [target, rule] : makefile.rules()) {
    if (rule.has_recipe && !rule.is_recursive && !contains(target, ".")) goals.push_back(target);
  }
  for (const auto& [target, lines] : makefile.dry_run(goals)) {
    for (const RecipeLine& line : lines) {
      if (auto launch = launch_in(line.text, path); launch && !line.is_nested) return launch;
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
    drop_option(words, "--port|--host");
    words.insert(words.begin(), shell_word(entry.first.Scalar()));
    put_in_container(launch, fmt::format("docker compose -f {} run --rm -T", shell_path(path)), words);
    if (contains(launch.command, "${") && survey.has(".env")) launch.command.insert(0, ". ./.env; ");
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
      launch = launch_in(text, path);
      if (launch && contains(text, "ARBOR_PORT")) launch->command = script_command(survey, path, "python3");
    }
    if (launch) return launch;
  }
  return launch_for_weights(survey);
}

}  // namespace arbor
