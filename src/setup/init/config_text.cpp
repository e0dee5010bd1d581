#include "setup/init/config_text.h"

#include <fmt/format.h>

#include <algorithm>
#include <sstream>

#include "base/error.h"
#include "config/table.h"
#include "setup/init/patterns.h"

namespace arbor {
namespace {

constexpr size_t k_comment_column = 44;
constexpr size_t k_widest_line = 120;

std::string listed(const Strings& texts) {
  Strings items;
  for (const std::string& text : texts) items.push_back(toml_string(text));
  const std::string line = join(items, ", ");
  return line.size() + 10 > k_widest_line ? "[\n  " + join(items, ",\n  ") + ",\n]" : "[" + line + "]";
}

// The comment goes beside the setting where it fits, and else above it.
std::string commented(const std::string& setting, const std::string& comment) {
  if (comment.empty()) return setting + "\n";
  const std::string line = fmt::format("{:<{}}  # {}\n", setting, k_comment_column, excerpt(comment, 300));
  return line.size() <= k_widest_line ? line : fmt::format("# {}\n{}\n", excerpt(comment, 300), setting);
}

std::string preparation(const ConfigProposal& proposal) {
  std::string text;
  if (!proposal.setup.empty())
    text += commented("setup = " + toml_string(proposal.setup), "runs once, with the network");
  if (!proposal.build.empty()) text += "build = " + toml_string(proposal.build) + "\n";
  if (is_among("build", proposal.missing))
    text += commented(R"(# build = "")", "not found: how the program is compiled");
  if (!proposal.check.empty()) text += commented("check = " + toml_string(proposal.check), "exit 0 means correct");
  if (!proposal.unused_check.empty()) {
    text += commented("# check = " + toml_string(proposal.unused_check), "exit 0 means correct");
  } else if (is_among("check", proposal.missing)) {
    text += commented(R"(# check = "")", proposal.bench.metric == "time"
                                             ? "no tests found; until then, bench must print the same each time"
                                             : "no tests found; until then, only knobs are tuned");
  }
  return text;
}

std::string edit_line(const ConfigProposal& proposal) {
  if (!proposal.edit.empty()) return commented("edit  = " + listed(proposal.edit), "what a patch may touch");
  return is_among("edit", proposal.missing)
             ? commented(R"(# edit = ["src/**"])", "no sources found: what a patch may touch")
             : "";
}

std::string benchmark_tables(const ConfigProposal& proposal) {
  const Benchmark& bench = proposal.bench;
  std::string text = "[target]\n" + preparation(proposal);
  text += commented("bench = " + toml_string(bench.command),
                    bench.command.empty() ? "FILL IN: the command to make faster" : bench.why);
  for (const Benchmark& other : proposal.other_benchmarks)
    text += commented("# bench = " + toml_string(other.command), other.rank == Rank::doubtful ? other.why : "");
  if (!bench.results.empty())
    text += commented("results = " + toml_string(bench.results), "the report that bench writes");
  if (!bench.profile.empty()) text += "profile = " + toml_string(bench.profile) + "\n";
  text += edit_line(proposal) + "\n[objective]\n";
  text += commented("metric = " + toml_string(bench.metric),
                    bench.metric == "time" ? "wall time; or the name of a number that bench prints"
                                           : "the tool's own figure: the geometric mean of its cases");
  return text + "goal   = " + toml_string(bench.goal) + "\n";
}

std::string server_tables(const ConfigProposal& proposal) {
  const ServerLaunch& server = *proposal.server;
  std::string text = preparation(proposal) + edit_line(proposal);
  if (!text.empty()) text = "[target]\n" + text + "\n";
  text += "[serve]\n" + commented("command = " + toml_string(server.command), "from " + server.source);
  text += commented("engine  = " + toml_string(server.engine), "its playbook's flags arrive in ARBOR_ARGS");
  if (!server.stop.empty()) text += "stop    = " + toml_string(server.stop) + "\n";
  return text + "\n" + commented("[load]", "make this like your real traffic") +
         "concurrency   = 8\nrequests      = 32\ninput_tokens  = 128\noutput_tokens = 64\n";
}

std::string sandbox_table(const ConfigProposal& proposal) {
  std::string text;
  if (!proposal.env.empty()) text += commented("env = " + listed(proposal.env), "more variables for commands");
  if (!proposal.caches.empty()) text += commented("caches = " + listed(proposal.caches), "each version has its own");
  if (proposal.server && !proposal.server->writable.empty())
    text += commented("writable = " + listed(proposal.server->writable), "lets commands control containers");
  return text.empty() ? "" : "\n[sandbox]\n" + text;
}

}  // namespace

std::string config_text(const ConfigProposal& proposal) {
  return "# Commands run with `sh -c`, in a private checkout with no network. `arbor init --schema` describes every "
         "key.\n\n" +
         (proposal.server ? server_tables(proposal) : benchmark_tables(proposal)) + sandbox_table(proposal) +
         "\n[budget]\ntime = \"30m\"\n\n" +
         commented("# [knobs.BATCH]", "a setting to tune; commands get it as the variable BATCH") +
         "# values  = [8, 16, 32]\n# default = 8\n\n" +
         commented("# [model]", "lets a model write changes to the sources") + "# name = \"MODEL\"\n";
}

size_t line_of_key(const std::string& config, const std::string& key) {
  const auto lines = lines_of(config);
  const auto found =
      std::ranges::find_if(lines, [&](std::string_view line) { return finds(line, "^(# )?" + key + " *="); });
  return found == lines.end() ? 0 : static_cast<size_t>(found - lines.begin()) + 1;
}

std::string with_answers(const std::string& text, const std::string& name, const Answers& answers) {
  toml::table document = parse_toml(text, name);
  if (answers.bench && document.contains("serve")) {
    throw Error(Fault::usage,
                "{} describes a server, so --bench has no place in it. Leave --bench out, or add --config "
                "NAME for a second campaign",
                name);
  }
  std::ignore = Table(&document, name).table("target");  // refuses one that is no table
  toml::table& target = *document.emplace<toml::table>("target").first->second.as_table();
  for (const auto& [key, answer] :
       {std::pair{"bench", answers.bench}, {"build", answers.build}, {"check", answers.check}}) {
    if (answer) target.insert_or_assign(key, *answer);
  }
  if (answers.edit) {
    toml::array globs;
    for (const std::string& glob : *answers.edit) globs.push_back(glob);
    target.insert_or_assign("edit", globs);
  }
  std::ostringstream written;
  written << document << "\n";
  return written.str();
}

}  // namespace arbor
