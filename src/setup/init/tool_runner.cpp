#include "setup/init/tool_runner.h"

#include <cstdlib>

#include "base/error.h"
#include "exec/checkouts.h"
#include "exec/mirror.h"
#include "setup/init/patterns.h"

namespace arbor {
namespace {

constexpr double k_tool_seconds = 300;
constexpr double k_most_tool_output = 256e6;
constexpr uintmax_t k_largest_copied = 20'000'000;
constexpr size_t k_most_ignored_copied = 10'000;

// The tool's first error, which is the cause of the rest.
std::string complaint_of(const Finished& finished) {
  if (finished.ending == Ending::timed_out) return fmt::format("it took over {} s", k_tool_seconds);
  if (finished.ending != Ending::exited) return "it crashed, or passed the limit on memory or output";
  const std::string error = capture(finished.err, R"((?m)^((?:CMake Error|error|.*ERROR:|.*\*\*\* ).*(?:\n+ .*)*))");
  const std::string line = rewritten(error.empty() ? last_lines(finished.err, 3) : error, R"(\s+)", " ");
  return rewritten(excerpt(line, 300), R"([.\s]+$)", "");
}

}  // namespace

ToolRunner::ToolRunner(fs::path root, Strings content, Strings ignored, bool is_sandboxed)
    : m_root(std::move(root)),
      m_content(std::move(content)),
      m_ignored(std::move(ignored)),
      m_is_sandboxed(is_sandboxed) {}

ToolRunner::~ToolRunner() {
  try {
    if (!m_folder.empty()) remove_tree(m_folder);
  } catch (const std::runtime_error&) {  // NOLINT(bugprone-empty-catch): the system clears its temporary folder
  }
}

void ToolRunner::copy(const fs::path& path, size_t& allowance) const {
  const fs::path from = m_root / path;
  const fs::path to = path_inside(m_folder / "sources", path);  // a link that was copied leads to the user's own files
  if (to.empty() || allowance == 0 || from == m_folder || is_among(path.filename().string(), {".git", ".arbor"}))
    return;
  --allowance;
  std::error_code unreadable;
  const fs::file_status status = fs::symlink_status(from, unreadable);
  if (fs::is_directory(status)) {
    if (is_installed_packages(from) || is_in_build_folder(m_root, path / "any")) return;
    fs::create_directories(to);
    for (const auto& entry : fs::directory_iterator(from, unreadable)) copy(path / entry.path().filename(), allowance);
  } else if (fs::is_regular_file(status) && fs::file_size(from) > k_largest_copied) {
    write_file(to, "");  // data, of which a build script only needs to know that it is there
  } else if (fs::exists(status)) {
    copy_tree(from, to);
  }
}

void ToolRunner::prepare() {
  std::string name = fs::temp_directory_path() / "arbor-init-XXXXXX";
  if (mkdtemp(name.data()) == nullptr) throw system_error("make the folder " + name);
  m_folder = fs::canonical(name);
  for (const char* part : {"sources", "scratch"}) fs::create_directory(m_folder / part);
  try {
    m_sandbox.emplace(SandboxSpec{.enabled = m_is_sandboxed, .output = k_most_tool_output}, m_folder / "sandbox");
  } catch (const Error& error) {
    if (error.fault() != Fault::machine) throw;
    return;
  }
  size_t allowance = SIZE_MAX;
  for (const std::string& path : m_content) copy(path, allowance);
  allowance = k_most_ignored_copied;
  for (const std::string& path : m_ignored) copy(path, allowance);
}

ToolReply ToolRunner::reply_to(const ToolQuery& query) {
  const auto unasked = [&](const char* cause, const char* remedy) {
    return ToolReply{.problem = fmt::format("{} {}, so the project's programs and tests are unknown. {}", query.program,
                                            cause, remedy)};
  };
  if (find_program(query.program, environment_value("PATH")).empty())
    return unasked("is not on PATH", "Install it, and run `arbor init --force`");
  if (m_folder.empty()) prepare();
  if (!m_sandbox) {
    return unasked("was not run, as there is no sandbox here",
                   "Allow user namespaces or Landlock, or run `arbor init --force --no-sandbox`");
  }

  // With mounts the copy has the repository's own path, as a campaign's checkouts do.
  const fs::path root = m_sandbox->has_mounts() ? m_root : m_folder / "sources";
  const fs::path scratch = m_sandbox->inside(m_folder / "scratch");
  std::vector<Mount> mounts{{Mount::Kind::writable, {m_folder / "sources"}, root},
                            {Mount::Kind::writable, {m_folder / "scratch"}, scratch}};
  if (fs::exists(m_root / ".git")) mounts.push_back({Mount::Kind::read_only, {m_root / ".git"}, root / ".git"});
  const std::string folder = joined(root, query.folder);
  Job job = m_sandbox->job(fmt::format("cd {} || exit\n{}", shell_quote(folder), query.command), mounts);
  job.seconds = k_tool_seconds;
  for (const std::string& name : query.env) job.environment[name] = environment_value(name.c_str());
  job.environment["ARBOR_SCRATCH"] = scratch;
  job.environment["CCACHE_DISABLE"] = "1";  // its folder is read-only
  if (m_is_sandboxed) job.environment["ARBOR_OFFLINE"] = "1";

  const Finished finished = run(job);
  ToolReply reply{.out = finished.out, .folder = folder, .scratch = scratch};
  if (!finished.succeeded()) {
    reply.problem = fmt::format(
        "{} failed, so look build, check and bench over. It says: {}. Mend that, and run `arbor init --force`{}",
        query.program, complaint_of(finished), m_is_sandboxed ? "; add --no-sandbox if it needs the network" : "");
  }
  return reply;
}

const ToolReply& ToolRunner::ask(const ToolQuery& query) {
  const std::pair key(query.folder, query.command);
  if (!m_replies.contains(key)) m_replies[key] = reply_to(query);
  return m_replies[key];
}

}  // namespace arbor
