#include "propose/agent/agent_job.h"

#include <algorithm>
#include <fstream>

#include "base/secrets.h"
#include "exec/home_view.h"
#include "exec/mirror.h"
#include "exec/private_files.h"

namespace arbor {
namespace {

constexpr size_t k_largest_login = 100'000;

// The files that a command names, by their paths or on PATH.
std::vector<fs::path> files_of(const std::string& command, const fs::path& root) {
  std::vector<fs::path> files = files_named_in(command);
  for (const std::string_view word : split(command, " \t\n;&|'\"")) {
    const fs::path file = find_program(word, environment_value("PATH"));
    if (std::error_code unusable; !file.empty() || fs::is_regular_file(root / word, unusable))
      files.push_back(file.empty() ? root / word : file);
  }
  return files;
}

}  // namespace

OutsideAgent agent_on_this_machine(const AgentSpec& spec, const fs::path& root) {
  std::string scripts;
  for (const fs::path& file : files_of(spec.command, root)) scripts += small_text(file, 100'000) + "\n";
  return {spec, host_environment(), scripts};
}

AgentJob::AgentJob(const OutsideAgent& agent, Commands& commands, const Checkout& checkout, const Candidate& version,
                   const std::string& brief)
    : m_agent(agent), m_copies(checkout.folder.string() + "-home") {
  remove_tree(m_copies);
  std::vector<Mount> mounts;
  for (const fs::path& path :
       agent.is_preset() && commands.spec().sandbox.enabled ? agent.state() : std::vector<fs::path>()) {
    std::error_code unusable;
    if (!path.has_extension()) fs::create_directories(path, unusable);
    if (fs::exists(path, unusable)) mounts.push_back(copy_of(path, mounts.size()));
  }
  std::vector<fs::path> programs = programs_of(commands.spec());
  std::ranges::copy_if(agent.settings(), std::back_inserter(programs), [](const fs::path& folder) {
    std::error_code unusable;
    return fs::is_directory(folder, unusable);
  });
  const fs::path& root = commands.repository().root();
  for (const fs::path& file : files_of(agent.command(), root)) {
    if (!is_within(file, root)) programs.push_back(file);
  }
  job = commands.job({.name = "build",
                      .command = agent.command(),
                      .candidate = version,
                      .checkout = checkout,
                      .access = Access::agent,
                      .privileges = {true, agent.credentials(), true, programs, agent.variables(host_environment())}},
                     mounts);
  for (const std::string& name : commands.spec().sandbox.withheld) {
    if (!agent.names(name)) job.environment.erase(name);
  }
  job.input = for_outsiders(brief);
  job.seconds =
      std::clamp(commands.budget().seconds_left(), 0.001, std::max(commands.spec().target.timeout.agent, 0.001));
}

Mount AgentJob::copy_of(const fs::path& state, size_t number) {
  const fs::path copy = m_copies / std::to_string(number);
  fs::create_directories(fs::is_directory(state) ? copy : m_copies);
  if (!fs::is_directory(state)) copy_tree(fs::canonical(state), copy);
  for (const auto& entry : fs::is_directory(state) ? fs::directory_iterator(state) : fs::directory_iterator()) {
    const std::string name = entry.path().filename();
    if (is_among(name, m_agent.history()) || !entry.exists()) continue;
    copy_tree(fs::canonical(entry), copy / name);
    if (!is_among(name, m_agent.logins())) continue;
    const auto note = [&](const fs::path& path) {
      m_logins.push_back({copy / path, fs::canonical(state / path), small_text(copy / path, k_largest_login)});
    };
    if (!entry.is_directory()) note(name);
    for (const auto& [inner, file] : entry.is_directory() ? list_files(copy / name) : Listing())
      note(fs::path(name) / inner);
  }
  return {Mount::Kind::writable, {copy}, state};
}

AgentJob::~AgentJob() {
  try {
    for (const auto& [copy, original, before] : m_logins) {
      const fs::path own = path_inside(m_copies, copy.lexically_relative(m_copies));
      const std::string now = own.empty() || fs::is_symlink(own) ? "" : small_text(own, k_largest_login);
      // The user's own session may have renewed it meanwhile.
      if (now.empty() || now == before || small_text(original, k_largest_login) != before) continue;
      const fs::path draft = original.string() + ".renewed";
      fs::copy_file(original, draft, fs::copy_options::overwrite_existing);  // with its permissions
      std::ofstream(draft, std::ios::binary) << now;
      if (fs::file_size(draft) == now.size()) fs::rename(draft, original);
    }
    remove_tree(m_copies);
  } catch (const std::exception&) {  // the next run removes the copies
  }
}

}  // namespace arbor
