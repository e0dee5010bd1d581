#include "propose/agent/outside_agent.h"

#include <fmt/format.h>
#include <fnmatch.h>
#include <re2/re2.h>
#include <toml++/toml.h>

#include <algorithm>

#include "base/resources.h"
#include "config/table.h"
#include "exec/private_files.h"
#include "llm/json.h"

namespace arbor {
namespace {

Charge& charge_in(AgentOutput& output) {
  return output.charge ? *output.charge : output.charge.emplace();
}

void add(AgentOutput& output, const Usage& more, std::optional<double> dollars) {
  Charge& charge = charge_in(output);
  Bill sum{charge.usage};
  sum.add({more});
  charge.usage = sum.usage;
  if (dollars) charge.dollars = charge.dollars.value_or(0) + *dollars;
}

void read_event(const Json& event, AgentOutput& output) {
  const std::string type = text_field(event, "type");
  const Json& usage = field(event, "usage");
  if (event.contains("total_cost_usd")) {  // Claude Code
    add(output,
        {count_field(usage, "input_tokens"), count_field(usage, "cache_read_input_tokens"),
         count_field(usage, "cache_creation_input_tokens"), count_field(usage, "output_tokens")},
        number_field(event, "total_cost_usd"));
    (text_field(event, "is_error") == "true" ? output.error : output.summary) =
        text_field(event, event.contains("result") ? "result" : "subtype");
    output.lacks_login = count_field(event, "api_error_status") == 401;
  } else if (type == "turn.completed") {  // Codex
    const int64_t cached = count_field(usage, "cached_input_tokens");
    add(output,
        {std::max<int64_t>(count_field(usage, "input_tokens") - cached, 0), cached, 0,
         count_field(usage, "output_tokens")},
        std::nullopt);
  } else if (text_field(field(event, "item"), "type") == "agent_message") {
    output.summary = text_field(event["item"], "text");
  } else if (type == "step_finish") {  // opencode
    const Json& tokens = field(field(event, "part"), "tokens");
    add(output,
        {count_field(tokens, "input"), count_field(field(tokens, "cache"), "read"),
         count_field(field(tokens, "cache"), "write"),
         count_field(tokens, "output") + count_field(tokens, "reasoning")},
        number_field(field(event, "part"), "cost"));
  } else if (type == "text") {
    output.summary = text_field(field(event, "part"), "text");
  } else if (event.contains("stats")) {  // Gemini CLI
    for (const Json& model : field(event["stats"], "models")) {
      const Json& tokens = field(model, "tokens");
      const int64_t cached = count_field(tokens, "cached");
      add(output,
          {std::max<int64_t>(count_field(tokens, "prompt") - cached, 0), cached, 0,
           count_field(tokens, "candidates") + count_field(tokens, "thoughts")},
          std::nullopt);
    }
    output.summary = text_field(event, "response");
  }
  if (!field(event, "error").is_null() || type == "error")
    output.error = json_text(event.contains("error") ? event["error"] : event);
}

// "Tokens: 2.4k sent, 1k cache hit, 213 received. Cost: $0.01 message, $0.03 session."
void read_aider(const std::string& line, AgentOutput& output) {
  const auto tokens = [&](const char* label) {
    std::string number;
    std::string thousands;
    RE2::PartialMatch(line, fmt::format(R"(([\d.,]+)(k?) {})", label), &number, &thousands);
    return static_cast<int64_t>(std::min(std::atof(replace_all(number, ",", "").c_str()), 1e9) *
                                (thousands.empty() ? 1 : 1000));
  };
  if (line.starts_with("Tokens:")) add(output, {.input = tokens("sent"), .output = tokens("received")}, std::nullopt);
  if (double total = 0; RE2::PartialMatch(line, R"(Cost: \$[\d.]+ message, \$([\d.]+) session)", &total))
    charge_in(output).dollars = total;
}

std::string with_presets_arguments(const std::string& command, const Table& preset) {
  Strings own;
  for (const std::string_view word : split(command, " \t\n=")) own.emplace_back(word);
  const auto is_given = [&](const std::string& word) { return is_among(word, own); };
  if (command.find_first_of("|;&<>\n") != std::string::npos || std::ranges::any_of(preset.texts("complete"), is_given))
    return command;
  const size_t gap = std::min(command.find_first_of(" \t"), command.size());
  const std::string verb = preset.text("verb");
  std::string whole = command.substr(0, gap) + (verb.empty() ? "" : " " + verb) + command.substr(gap);
  for (const std::string& argument : preset.texts("arguments")) {
    if (!is_given(argument.substr(0, argument.find(' ')))) whole += " " + argument;
  }
  return whole;
}

std::vector<fs::path> paths_of(const Table& table, const Environment& host) {
  std::vector<fs::path> paths;
  for (const std::string& entry : table.texts("state")) {
    const size_t end = std::min(entry.find('/'), entry.size());
    const auto top = host.find(entry.starts_with('$') ? entry.substr(1, end - 1) : "HOME");
    if (top == host.end() || !top->second.starts_with('/')) continue;
    const fs::path path = top->second + (entry.starts_with('$') ? entry.substr(end) : "/" + entry);
    if (std::ranges::count(paths, path) == 0) paths.push_back(path);
  }
  return paths;
}

}  // namespace

void OutsideAgent::adopt(const Table& preset, const Environment& host, bool takes_variables) {
  const auto append = [](auto& to, const auto& more) { to.insert(to.end(), more.begin(), more.end()); };
  const std::vector<fs::path> state = paths_of(preset, host);
  append(m_state, state);
  append(m_credentials, state);
  append(m_history, preset.texts("history"));
  append(m_logins, preset.texts("logins"));
  if (takes_variables) append(m_variables, preset.texts("env"));
  const auto has_file = [&](const std::string& name, const std::string& words) {
    return std::ranges::any_of(state, [&](const fs::path& folder) {
      const std::string text = small_text(folder / name, 1'000'000);
      return !text.empty() && contains(text, words);
    });
  };
  for (const Table& cloud : preset.tables("cloud")) {
    const std::string variable = cloud.text("when");
    if (host.contains(variable) ? is_among(host.at(variable), {"", "0", "false"})
                                : !has_file("settings.json", variable))
      continue;
    append(m_credentials, paths_of(cloud, host));
    if (takes_variables) append(m_variables, cloud.texts("env"));
  }
  if (const Table login = preset.table("unless_logged_in"); !login.keys().empty() && has_file(login.text("file"), ""))
    append(m_withheld, login.texts("env"));
}

OutsideAgent::OutsideAgent(const AgentSpec& spec, const Environment& host, const std::string& scripts)
    : m_command(spec.command), m_variables(spec.env.value_or(Strings())) {
  constexpr const char* k_file = "models/agents.toml";
  const toml::table document = parse_toml(resources().at(k_file), k_file);
  const Table presets(&document, k_file);
  const std::string program = fs::path(split(spec.command, " \t\n").at(0)).filename();
  m_is_preset = presets.find(program) != nullptr;
  m_gets_settings = !m_is_preset && !spec.env;
  if (m_is_preset) m_command = with_presets_arguments(spec.command, presets.table(program));
  // Any other command may be a wrapper around one of them.
  const std::string text = fmt::format(" {}\n{}\n", spec.command, scripts);
  for (const std::string& name : presets.keys()) {
    const bool starts_it = RE2::PartialMatch(text, fmt::format(R"([\s/;(|&"']{}(-cli|-code|-chat)?[\s@"'])", name));
    if (m_is_preset ? name == program : starts_it) adopt(presets.table(name), host, m_is_preset || !spec.env);
  }
  std::erase_if(m_withheld, [&](const std::string& name) { return is_among(name, spec.env.value_or(Strings())); });
  if (m_is_preset) return;
  // Its own settings go by its name.
  const fs::path home = host.contains("HOME") ? host.at("HOME") : "";
  for (const char* folder : {".", ".config/", ".local/share/"}) m_settings.push_back(home / (folder + program) / "");
  if (!spec.env)
    m_variables.insert(m_variables.end(), {upper(replace_all(fs::path(program).stem(), "-", "_")) + "_*", "AGENT_*"});
}

bool OutsideAgent::names(const std::string& variable) const {
  return !is_among(variable, m_withheld) && std::ranges::any_of(m_variables, [&](const std::string& pattern) {
    return fnmatch(pattern.c_str(), variable.c_str(), 0) == 0;
  });
}

Environment OutsideAgent::variables(const Environment& host) const {
  Environment own = host;
  std::erase_if(own, [&](const auto& variable) {
    const std::string& name = variable.first;
    // These would tie it to the user's own session, or to the user's own repository.
    if (RE2::FullMatch(name, "CLAUDECODE|SSH_AUTH_SOCK|TMPDIR|XDG_RUNTIME_DIR|OLDPWD|GIT_(DIR|WORK_TREE|INDEX_FILE)"))
      return true;
    return !names(name) && (!m_gets_settings || is_secret_variable(variable));
  });
  return own;
}

AgentOutput read_agent_output(const Finished& finished) {
  AgentOutput output;
  const Json whole = parse_json(finished.out);
  for (const Json& event : whole.is_array() ? whole : Json::array({whole})) read_event(event, output);
  bool is_json = whole.is_structured();
  for (const std::string_view line : lines_of(is_json ? "" : std::string_view(finished.out))) {
    const Json event = line.starts_with('{') ? parse_json(line) : Json();
    is_json = is_json || event.is_object();
    read_event(event, output);
    if (line.starts_with("Tokens:") || line.starts_with("Cost:")) read_aider(std::string(line), output);
  }
  if (!is_json) output.summary = last_lines(finished.out, 6);
  if (output.error.empty() && !finished.succeeded())
    output.error = last_lines(finished.err.empty() ? finished.out : finished.err, 3);
  output.lacks_login = output.lacks_login || (finished.ending == Ending::exited && finished.code == 41) ||
                       RE2::PartialMatch(output.error, "(?i)invalid.api.key|not logged in|401 unauthorized|run /login");
  output.is_over_limit = RE2::PartialMatch(
      output.error,
      "(?i)hit your .{0,20}limit|(usage|spend|rate).?limit|limit (reached|exceeded)|quota|credit balance");
  return output;
}

}  // namespace arbor
