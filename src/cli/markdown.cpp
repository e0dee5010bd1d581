#include "cli/markdown.h"

#include <fmt/format.h>

#include "base/secrets.h"

namespace arbor {
namespace {

constexpr const char* k_seal = "\n<!-- arbor report ";

// Tells a report from the user's own text, and from a report that the user has edited.
std::string seal_of(std::string_view text) {
  return fmt::format("{}{} -->\n", k_seal, digest(text));
}

}  // namespace

std::string markdown_of(std::string_view text, size_t width) {
  std::string safe;
  for (const char c : excerpt(redacted(std::string(text)), width)) {
    if (contains(R"(\`*_[]()|~!$)", {&c, 1})) safe += '\\';
    safe += c == '&' ? "&amp;" : c == '<' ? "&lt;" : c == '>' ? "&gt;" : std::string(1, c);
    if (c == '@' || c == '#') safe += "&#8203;";  // a space of no width
  }
  return replace_all(replace_all(safe, "://", ":&#8203;//"), "www.", "www&#8203;.");
}

std::string code_block(const Strings& lines, std::string_view language) {
  const std::string code = printable(join(lines, "\n"));
  std::string fence = "```";
  while (contains(code, fence)) fence += '`';
  return fmt::format("{0}{1}\n{2}\n{0}\n", fence, language, code);
}

std::string markdown_row(const Strings& cells) {
  return "| " + join(cells, " | ") + " |\n";
}

std::string markdown_table(const Strings& heads, const std::string& rows) {
  return rows.empty() ? "" : "\n" + markdown_row(heads) + markdown_row(Strings(heads.size(), "---")) + rows;
}

Strings commands_of(const Spec& spec) {
  Strings lines;
  for (const auto& [name, command] :
       {std::pair<std::string, std::string>{"build", spec.target.build},
        {"check", spec.target.check},
        {spec.target.bench.empty() ? spec.workload.type : "bench", spec.workload.command}}) {
    if (!command.empty()) lines.push_back(fmt::format("{}: {}", name, command));
  }
  for (const Limit& limit : spec.objective.limits) lines.push_back("limit: " + limit.text);
  return lines;
}

std::string sealed(const std::string& text) {
  const std::string safe = redacted(text);
  return safe + seal_of(safe);
}

bool is_sealed(const std::string& text) {
  return text.ends_with(seal_of(std::string_view(text).substr(0, text.rfind(k_seal))));
}

}  // namespace arbor
