#include "ui/report_command.h"

#include <unistd.h>

#include "base/error.h"
#include "base/files.h"
#include "base/secrets.h"
#include "base/units.h"
#include "ui/csv_report.h"
#include "ui/html_report.h"
#include "ui/json_parts.h"
#include "ui/markdown_report.h"

namespace arbor {
namespace {

// Where to write. A slip of the hand must not replace a source file, so one that is there must have one of `endings`.
fs::path destination(const std::string& typed, const Strings& endings) {
  std::error_code unusable;
  fs::path path = fs::weakly_canonical(fs::absolute(typed), unusable);
  const std::string remedy = "Name a file such as report" + endings.at(0);
  if (unusable) throw Error(Fault::usage, "cannot write {}: {}. {}", excerpt(typed), unusable.message(), remedy);
  if (typed == "-" || !path.has_filename() || (fs::exists(path) && !fs::is_regular_file(path)))
    throw Error(Fault::usage, "{} is not an ordinary file. {}", typed, remedy);
  if (fs::exists(path) && fs::file_size(path) > 0 && !is_among(lower(path.extension().string()), endings))
    throw Error(Fault::usage, "{} is there already, and would be lost. {}, or remove it first", typed, remedy);
  fs::path folder = path.parent_path();
  while (!fs::exists(folder)) folder = folder.parent_path();
  if (!fs::is_directory(folder) || access(folder.c_str(), W_OK) != 0)
    throw Error(Fault::usage, "cannot write {}: {} is not a folder that you may write in. Name another place", typed,
                folder.string());
  return path;
}

// To standard output, unless a file is named.
Answer write_text(const std::string& format, const Strings& endings, const std::string& text,
                  const Arguments& arguments) {
  if (arguments.subject.empty() || arguments.subject == "-") return {arguments.json ? printed({{format, text}}) : text};
  const fs::path path = destination(arguments.subject, endings);
  write_file(path, redacted(text));
  return {arguments.json ? printed({{"file", path.string()}, {"bytes", text.size()}})
                         : printable(fmt::format("Wrote {}.\n", path.string()))};
}

Answer write_html(const Project& project, const Arguments& arguments) {
  const fs::path path =
      destination(arguments.subject.empty() ? "arbor-report.html" : arguments.subject, {".html", ".htm"});
  const HtmlReport report = html_report(project);
  write_file(path, report.html);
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
  const std::string ending =
      arguments.markdown || arguments.csv ? "" : lower(fs::path(arguments.subject).extension().string());
  if (arguments.markdown || ending == ".md")
    return write_text("markdown", {".md", ".txt"}, markdown_report(summarise(project), read_campaign(project)),
                      arguments);
  if (arguments.csv || ending == ".csv")
    return write_text("csv", {".csv"}, csv_report(read_campaign(project)), arguments);
  return write_html(project, arguments);
}

}  // namespace arbor
