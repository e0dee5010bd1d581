#include "build/build_jobs.h"

#include <fmt/core.h>
#include <re2/re2.h>

#include <algorithm>

#include "exec/installed.h"

namespace arbor {
namespace {

constexpr double k_largest_compiler_log = 1e9;

// It gives the profile its lines and inlined functions, and changes no code. It does change a program's size.
bool wants_debug_information(const Spec& spec) {
  return !RE2::PartialMatch(join(spec.needed_metrics(), " "), "size|bytes");
}

std::string padding_source(int bytes) {
  return fmt::format(
      ".section .text.unlikely.arbor,\"axR\",%progbits\n.skip {}\n.section .note.GNU-stack,\"\",%progbits\n", bytes);
}

// Compiled files are for one version of Python.
std::string benchmarks_python(Commands& commands) {
  std::string python = "python3";
  const Strings& borrowed = commands.checkouts().borrowed();
  const auto venv = std::ranges::find_if(borrowed, [&](const std::string& path) {
    return fs::exists(commands.repository().root() / path / "pyvenv.cfg");
  });
  if (venv != borrowed.end()) python = shell_quote("./" + *venv + "/bin/python");
  for (const SourceRoot& package : packages_among(commands.spec().target.roots)) {
    if (const fs::path own = python_of(package); !own.empty()) python = shell_quote(own.string());
  }
  RE2::PartialMatch(commands.spec().workload.command, R"(([\w./-]*\bpython[\d.]*)\s)", &python);
  return python;
}

}  // namespace

Job build_job(Commands& commands, const Call& call, bool is_patched) {
  const fs::path scratch = commands.checkouts().sandbox().scratch();
  const fs::path cache = commands.checkouts().named("ccache").folder;
  const fs::path cache_inside = commands.checkouts().inside(cache);
  fs::create_directories(cache);
  Job job = commands.job(call, {{is_patched ? Mount::Kind::read_only : Mount::Kind::writable, {cache}, cache_inside}});
  job.collect = job.environment["ARBOR_COMPILER_LOG"] = scratch / "compilers";
  job.collect_bytes = k_largest_compiler_log;
  if (wants_debug_information(commands.spec())) job.environment["ARBOR_DEBUG_FLAG"] = "-g1";
  if (const int padding = call.candidate.padding; padding > 0) {
    const std::string name = fmt::format("padding-{}.s", padding);
    write_file(cache / name, padding_source(padding));
    job.environment["ARBOR_LINK_PADDING"] = cache_inside / name;
  }
  const fs::path ccache = find_program("ccache", job.environment["PATH"]);
  if (ccache.empty() || needs_training(call.candidate.settings)) return job;
  job.environment.insert(
      {{"ARBOR_CCACHE", ccache}, {"CCACHE_DIR", cache_inside}, {"CCACHE_TEMPDIR", scratch}, {"CCACHE_MAXSIZE", "2G"}});
  if (is_patched) job.environment.insert({{"CCACHE_READONLY", "1"}, {"CCACHE_NOSTATS", "1"}});
  return job;
}

std::optional<fs::path> uncompiled_folder(const Spec& spec, const std::set<std::string>& files,
                                          const fs::path& sources) {
  constexpr uintmax_t k_most_bytes = 64'000;
  const Strings& edit = spec.target.edit;
  const Strings metrics = spec.needed_metrics();
  if (spec.objective.outer_clock || is_among("time", metrics) || is_among("peak_memory", metrics)) return std::nullopt;
  if (!spec.target.build.empty() || edit.size() != 1 || !edit[0].ends_with(".py") || !files.contains(edit[0]))
    return std::nullopt;
  const fs::path folder = fs::path(edit[0]).parent_path();
  uintmax_t bytes = 0;
  for (const fs::path path : files) {
    if (path.parent_path() == folder && path.extension() == ".py" && fs::is_regular_file(sources / path))
      bytes += fs::file_size(sources / path);
  }
  return bytes <= k_most_bytes ? std::optional(folder) : std::nullopt;
}

Job python_compile_job(Commands& commands, const Candidate& candidate, const Checkout& checkout,
                       const Strings& folders) {
  Job job = commands.job(
      {"build", benchmarks_python(commands) + " -I -m compileall -q -l -i -", candidate, checkout, Access::build});
  job.input = join(folders, "\n");
  return job;
}

}  // namespace arbor
