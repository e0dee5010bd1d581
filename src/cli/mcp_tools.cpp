#include "cli/mcp_tools.h"

#include <poll.h>
#include <unistd.h>

#include "base/error.h"
#include "base/interrupt.h"
#include "base/resources.h"
#include "campaign/campaign_knowledge.h"
#include "campaign/commands.h"
#include "campaign/outside.h"
#include "campaign/summary.h"
#include "cli/json_views.h"
#include "cli/kb_command.h"
#include "cli/mcp_server.h"
#include "cli/mcp_submissions.h"
#include "cli/text_views.h"
#include "exec/private_text.h"
#include "propose/agent/prompts.h"

namespace arbor {
namespace {

constexpr size_t k_longest_tool_line = 32'000'000;
constexpr size_t k_most_nodes = 100;
constexpr double k_usual_wait = 50;

class ProgressObserver final : public Observer {
 public:
  explicit ProgressObserver(const McpServer::Progress& progress) : m_progress(progress) {}
  void on_note(const std::string& text) override { m_progress(text); }
  void on_warning(const std::string& text) override { m_progress("warning: " + text); }
  void on_verdict(const Node& node) override { m_progress(node_line(node)); }
  void on_progress(const std::string& activity, std::optional<double> /*used*/, const std::string& /*left*/) override {
    m_progress(activity);
  }

 private:
  const McpServer::Progress& m_progress;
};

std::string required(const Json& arguments, const char* name) {
  std::string text = text_field(arguments, name);
  if (trim(text).empty()) throw Error(Fault::usage, "the argument {} is missing or empty. Give it as text", name);
  return text;
}

Json submit(const Project& project, const Json& arguments, Observer& observer) {
  Request request{.title = excerpt(text_field(arguments, "title"), 200),
                  .target = excerpt(text_field(arguments, "target"), 200)};
  if (arguments.contains("patch")) request.patches = {required(arguments, "patch")};
  if (arguments.contains("folder")) {
    const fs::path folder = project.repository().root() / required(arguments, "folder");
    if (!fs::is_directory(folder))
      throw Error(Fault::usage, "{} is not a folder. Name a copy of the repository", folder.string());
    request.folder = fs::canonical(folder);
  }
  const Json& knobs = field(arguments, "knobs");
  for (auto knob = knobs.begin(); knobs.is_object() && knob != knobs.end(); ++knob)
    request.knobs[knob.key()] = text_field(knobs, knob.key().c_str());
  if (request.patches.empty() && request.folder.empty() && request.knobs.empty())
    throw Error(Fault::usage, "there is nothing to try. Give patch, folder or knobs");
  if (request.title.empty())
    request.title = request.patches.empty() && request.folder.empty() ? excerpt(describe(request.knobs))
                                                                      : "An outside agent's change";
  const NodeId node = try_candidate(project, request, observer);
  const Store store = read_campaign(project);
  return parse_json(verdict_json(store.node(node).value(), store.header()));
}

Json record(const Project& project, const Json& arguments) {
  Finding finding{"outside", excerpt(required(arguments, "text"), 2000)};
  for (const Json& node : items(arguments, "evidence")) {
    if (!node.is_number_unsigned() || node.get<uint64_t>() > INT32_MAX)
      throw Error(Fault::usage, "evidence must be a list of nodes' numbers");
    finding.evidence.push_back(node);
  }
  record_finding(project, finding);
  return {{"recorded", true}, {"binding", !finding.evidence.empty()}};
}

Json use_tool(const std::string& config, const std::string& tool, const Json& arguments,
              const McpServer::Progress& progress, Submissions& submissions) {
  const double wait = number_field(arguments, "wait").value_or(k_usual_wait);
  if (tool == "await_verdict") return submissions.await(count_field(arguments, "ticket"), wait, progress);
  const auto command = [&](Arguments words) {
    words.config = config;
    words.json = true;
    return parse_json(execute(words).text);
  };
  const Project project(fs::current_path(), config);
  guard_private_text(project.repository());
  if (tool == "search_lessons") return {{"lessons", lessons_json(lessons_with(required(arguments, "words"), project))}};
  if (tool == "status") return command({.command = "status"});
  if (tool == "show") return command({.command = "show", .subject = required(arguments, "node")});
  if (tool == "tree") {
    Json tree = command({.command = "tree"});
    Json& nodes = tree["nodes"];
    if (nodes.size() > k_most_nodes) nodes.erase(nodes.begin(), nodes.end() - k_most_nodes);
    return tree;
  }
  ProgressObserver observer(progress);
  const auto evaluate = [project, arguments](const McpServer::Progress& news) {
    ProgressObserver own(news);
    return submit(project, arguments, own);
  };
  if (tool == "submit_candidate") return submissions.start(evaluate, wait, progress);
  if (tool == "record_finding") return record(project, arguments);
  if (tool == "profile") return parse_json(profile_json(profile_best(project, observer)));
  const auto [mandate, text] = next_brief(project, observer);
  return {{"title", mandate.title},
          {"layer", mandate.layer},
          {"target", mandate.target},
          {"branch", project.branch()},
          {"brief", text}};
}

}  // namespace

Answer serve_mcp(const std::string& config) {
  Submissions submissions;
  McpServer server(
      Json::parse(resources().at("prompts/mcp-tools.json")), prompt_text("mcp"),
      [&](const std::string& tool, const Json& arguments, const McpServer::Progress& progress) {
        return use_tool(config, tool, arguments, progress, submissions);
      },
      [](const std::string& line) {
        std::fwrite(line.data(), 1, line.size(), stdout);
        std::fflush(stdout);
      });
  std::string line;
  std::array<char, 65536> buffer{};
  for (pollfd input{STDIN_FILENO, POLLIN, 0}; !is_interrupted();) {
    if (poll(&input, 1, 100) <= 0) continue;
    const ssize_t count = read(STDIN_FILENO, buffer.data(), buffer.size());
    if (count <= 0) break;
    for (const char c : std::string_view(buffer.data(), static_cast<size_t>(count))) {
      if (c == '\n') server.receive(line.size() > k_longest_tool_line ? "too long" : line);
      if (c == '\n') line.clear();
      if (c != '\n' && line.size() <= k_longest_tool_line) line += c;
    }
  }
  server.receive(line);
  // A script that pipes its requests in still gets its answers. A client that has gone sends a signal next.
  while (server.is_busy() && !is_interrupted()) std::this_thread::sleep_for(std::chrono::milliseconds(20));
  return {.status = is_interrupted() ? k_interrupted : 0};
}

}  // namespace arbor
