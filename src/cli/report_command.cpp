#include "cli/report_command.h"

#include "base/error.h"
#include "base/files.h"
#include "base/secrets.h"
#include "base/units.h"
#include "cli/csv_report.h"
#include "cli/html_report.h"
#include "cli/json_parts.h"
#include "cli/markdown_report.h"
#include "cli/output_file.h"
#include "exec/private_text.h"

namespace arbor {
namespace {

// To standard output, unless a file is named.
Answer write_text(const std::string& format, std::string text, const Project& project, const Arguments& arguments) {
  text = for_outsiders(std::move(text));
  if (arguments.subject.empty() || arguments.subject == "-") return {arguments.json ? printed({{format, text}}) : text};
  const bool is_csv = format == "csv";
  const OutputFile file(arguments.subject, is_csv ? "runs.csv" : "report.md", is_csv ? is_csv_report : is_sealed);
  file.write(text, project.repository().root());
  return {arguments.json ? printed({{"file", file.path().string()}, {"bytes", text.size()}})
                         : printable(fmt::format("Wrote {}.\n", file.path().string()))};
}

std::string default_page(const Project& project) {
  const std::string usual = "arbor-report.html";
  const std::string there = fs::is_regular_file(usual) ? read_all(open_user_file(usual)) : "";
  const bool is_anothers = is_html_report(there) && !is_report_of(project, there);
  return is_anothers ? fmt::format("arbor-report-{}.html", project.name()) : usual;
}

Answer write_html(const Project& project, const Arguments& arguments) {
  const OutputFile file(arguments.subject.empty() ? default_page(project) : arguments.subject, "report.html",
                        is_html_report);
  const fs::path& path = file.path();
  const HtmlReport report = html_report(project);
  file.write(for_outsiders(report.html), project.repository().root());
  if (arguments.json) {
    return {printed({{"file", path.string()},
                     {"bytes", report.html.size()},
                     {"nodes", report.nodes},
                     {"details_left_out", report.details_left_out},
                     {"transcripts_left_out", report.transcripts_left_out}})};
  }
  std::string text = fmt::format("Wrote {} ({}). Open it in a browser; it needs no network.\n", path.string(),
                                 format_bytes(static_cast<double>(report.html.size())));
  if (report.nodes == 0) text += "It is empty, as the baseline has not been measured. `arbor run` does that.\n";
  if (const int shortened = report.details_left_out + report.transcripts_left_out; shortened > 0) {
    text += fmt::format(
        "To bound its size, it leaves out the details or the transcript of {}. `arbor dashboard` has them.\n",
        count_of(shortened, "node"));
  }
  return {printable(text)};
}

}  // namespace

Answer report_command(const Project& project, const Arguments& arguments) {
  guard_private_text(project.repository());
  const std::string ending =
      arguments.markdown || arguments.csv ? "" : lower(fs::path(arguments.subject).extension().string());
  if (arguments.markdown || ending == ".md")
    return write_text("markdown", markdown_report(summarise(project), read_campaign(project)), project, arguments);
  if (arguments.csv || ending == ".csv")
    return write_text("csv", csv_report(read_campaign(project)), project, arguments);
  return write_html(project, arguments);
}

}  // namespace arbor
