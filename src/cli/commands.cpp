#include "cli/commands.h"

#include <charconv>
#include <random>

#include "base/error.h"
#include "base/interrupt.h"
#include "base/units.h"
#include "campaign/commands.h"
#include "campaign/opening.h"
#include "cli/apply_command.h"
#include "cli/compare_command.h"
#include "cli/console.h"
#include "cli/dashboard_command.h"
#include "cli/doctor_command.h"
#include "cli/given_target.h"
#include "cli/import_command.h"
#include "cli/init_command.h"
#include "cli/json_views.h"
#include "cli/kb_command.h"
#include "cli/load_command.h"
#include "cli/mcp_tools.h"
#include "cli/report_command.h"
#include "cli/steering_commands.h"
#include "cli/tasks_command.h"
#include "cli/text_views.h"
#include "cli/verify_command.h"
#include "executor/slurm/worker.h"
#include "profile/readers.h"

namespace arbor {
namespace {

constexpr size_t k_largest_patch = 16'000'000;

Answer status(const Project& project, const Arguments& arguments) {
  const Summary summary = summarise(project);
  return {arguments.json ? summary_json(summary) : summary_text(summary)};
}

Answer run_command(const Project& project, const Arguments& arguments) {
  const RunOptions options{.seconds = seconds_of(arguments),
                           .seed = arguments.seed.value_or(std::random_device()()),
                           .fresh = arguments.fresh,
                           .model = std::string(trim(arguments.model)),
                           .replay = arguments.replay};
  try {
    Console console;
    Strings notes;
    const Project configured = configured_for_run(project, arguments, notes);
    for (const std::string& note : notes) console.on_note(note);
    run_campaign(configured, options, console);
  } catch (const Error& error) {
    if (error.fault() != Fault::interrupted || !fs::exists(project.database())) throw;
    const Summary summary = summarise(project);
    return {arguments.json ? summary_json(summary, error.what()) : "\n" + summary_text(summary), k_interrupted};
  }
  return {(arguments.json ? "" : "\n") + status(project, arguments).text};
}

Request request_of(const Arguments& arguments) {
  Request request;
  Strings titles;
  for (const std::string& path : arguments.patches) {
    request.patches.push_back(read_user_file(path == "-" ? "/dev/stdin" : path, k_largest_patch));
    if (trim(request.patches.back()).empty())
      throw Error(Fault::usage, "{} is empty. Make a patch with: git diff > FILE", path);
    titles.push_back(path == "-" ? "a patch from standard input" : fs::path(path).filename().string());
  }
  if (!arguments.from.empty()) {
    if (!fs::is_directory(arguments.from))
      throw Error(Fault::usage, "--from {} is not a folder. Name a copy of the repository", arguments.from);
    request.folder = fs::canonical(arguments.from);
    titles.push_back("the changes in " + fs::path(request.folder).filename().string());
  }
  for (const std::string& setting : arguments.knobs) {
    const size_t equals = setting.find('=');
    if (equals == std::string::npos)
      throw Error(Fault::usage, "--set {} has no value. Write --set KNOB=VALUE", excerpt(setting));
    const auto [knob, is_new] = request.knobs.emplace(trim(setting.substr(0, equals)), setting.substr(equals + 1));
    if (!is_new && knob->second != setting.substr(equals + 1))
      throw Error(Fault::usage, "--set gives {} two values. Try them one at a time", excerpt(knob->first));
  }
  if (!request.knobs.empty()) titles.push_back(describe(request.knobs));
  if (titles.empty())
    throw Error(Fault::usage, "there is nothing to try. Give --patch FILE, --set KNOB=VALUE or --from DIR");
  request.title = printable(arguments.title.empty() ? join(titles, " + ") : arguments.title);
  return request;
}

Answer try_one(const Project& project, const Arguments& arguments) {
  const Request request = request_of(arguments);
  const NodeId id = [&] {
    Console console(false);
    return try_candidate(project, request, console);
  }();
  const Store store = read_campaign(project);
  const Node node = store.node(id).value();
  return {arguments.json ? verdict_json(node, store.header()) : verdict_text(node), node.ended(Outcome::kept) ? 0 : 1};
}

Answer tree(const Project& project, const Arguments& arguments) {
  const Store store = read_campaign(project);
  const Tree nodes = store.tree();
  return {arguments.json ? tree_json(nodes, store.bills_by_node()) : tree_text(nodes, arguments.all)};
}

Answer show(const Project& project, const Arguments& arguments) {
  const Summary summary = summarise(project);
  const Store store = read_campaign(project);
  const std::string typed = arguments.subject.substr(arguments.subject.starts_with('#') ? 1 : 0);
  NodeId id = lower(typed) == "best" ? summary.best.id : -1;
  if (typed.find_first_not_of("0123456789") == std::string::npos)
    std::from_chars(typed.data(), typed.data() + typed.size(), id);
  const auto node = store.node(id);
  if (!node) throw Error(Fault::usage, "there is no node \"{}\". `arbor tree` lists them", excerpt(arguments.subject));
  const NodeDetails details = details_of(*node, store, summary, store.bills_by_node());
  return {arguments.json ? node_json(details, summary.spec) : node_text(details)};
}

Answer profile_file(const Arguments& arguments) {
  const auto profile = read_profile(ByteStream::of_file(arguments.subject));
  if (!profile) throw Error(Fault::usage, "cannot read the profile {}: {}", arguments.subject, profile.error());
  return {arguments.json ? profile_json(*profile) : profile_text(*profile)};
}

Answer profile(const Project& project, const Arguments& arguments) {
  Console console(false);
  const Profile taken = profile_best(project, console);
  if (taken.source.empty()) throw Error(Fault::baseline, "{}", taken.diagnosis);
  return {arguments.json ? profile_json(taken) : profile_text(taken)};
}

Answer export_to(const Project& project, const Arguments& arguments) {
  const Strings notices = summarise(project).drift.notices;
  Exported exported = export_best(project, arguments.subject);
  exported.notes.insert(exported.notes.end(), notices.begin(), notices.end());
  return {arguments.json ? export_json(exported) : export_text(exported)};
}

Spec spec_for_worker(const Repository& repository, const std::string& file, const Header& header,
                     const std::string& replay) {
  return Project(repository, file, "")
      .parse_config(header.config, load_playbooks(arbor_home() / "playbooks"),
                    {.model = header.given_model, .replay = replay});
}

Answer clean(const Project& project, const Arguments& arguments) {
  const std::string message = remove_campaign(project);
  return {arguments.json ? message_json("message", message) : message + "\n"};
}

}  // namespace

std::optional<double> seconds_of(const Arguments& arguments) {
  if (!arguments.time) return std::nullopt;
  if (const auto seconds = parse_duration(*arguments.time); seconds.value_or(0) > 0) return seconds;
  throw Error(Fault::usage, "--time cannot be \"{}\". Write a time above zero, such as 90s, 10m or 2h",
              excerpt(*arguments.time));
}

Answer execute(const Arguments& arguments) {
  catch_interrupts();
  if (arguments.command == "profile" && !arguments.subject.empty()) return profile_file(arguments);
  if (arguments.command == "kb") return kb_command(arguments);
  static const std::map<std::string, Answer (*)(const Project&, const Arguments&)> commands{
      {"run", run_command},
      {"try", try_one},
      {"compare", compare_command},
      {"status", status},
      {"tree", tree},
      {"show", show},
      {"profile", profile},
      {"apply", apply_command},
      {"export", export_to},
      {"clean", clean},
      {"report", report_command},
      {"dashboard", dashboard_command},
      {"tasks", tasks_command},
      {"hint", hint_command},
      {"constrain", constrain_command},
      {"pause", pause_command},
      {"resume", pause_command},
      {"stop", stop_command},
      {"doctor", doctor_command}};
  if (arguments.command == "work") {
    arguments.subject.empty() ? work_on_requests(spec_for_worker) : work_on_order(arguments.subject, spec_for_worker);
    return {};
  }
  if (arguments.command == "verify") return verify_command(arguments);
  if (arguments.command == "init") return init_command(arguments);
  if (arguments.command == "import") return import_command(arguments);
  if (arguments.command == "load") return load_command(arguments);
  if (arguments.command == "mcp") return serve_mcp(arguments.config);
  return commands.at(arguments.command)(Project(fs::current_path(), arguments.config), arguments);
}

}  // namespace arbor
