#include "propose/agent/edit.h"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <set>

#include "base/text.h"

namespace arbor {
namespace {

struct Span {
  size_t start = 0;
  size_t end = 0;
  bool is_exact = true;
};

std::string without_spaces(std::string_view line) {
  std::string text(line);
  std::erase_if(text, [](unsigned char c) { return std::isspace(c) != 0; });
  return text;
}

std::vector<Span> exact_matches(std::string_view content, std::string_view text, size_t from) {
  std::vector<Span> all;
  std::vector<Span> whole_lines;
  for (size_t at = content.find(text, from); at != std::string_view::npos && all.size() < 1000;
       at = content.find(text, at + 1)) {
    const size_t end = at + text.size();
    all.push_back({at, end});
    const bool ends_line =
        text.ends_with('\n') || end == content.size() || content[end] == '\n' || content[end] == '\r';
    if ((at == 0 || content[at - 1] == '\n') && ends_line) whole_lines.push_back(all.back());
  }
  // Text that ends a line was meant as whole lines: "x = 1" is not the end of "max = 1".
  return whole_lines.empty() && !text.ends_with('\n') ? all : whole_lines;
}

// Whole lines that are the same but for spaces and empty lines.
std::vector<Span> loose_matches(std::string_view content, std::string_view text, size_t from) {
  Strings wanted;
  for (const auto line : lines_of(text)) wanted.push_back(without_spaces(line));
  std::erase(wanted, "");
  Strings present;
  std::vector<Span> places;
  for (std::string_view rest = content.substr(from); !rest.empty();) {
    const size_t start = content.size() - rest.size();
    const std::string_view line = take_line(rest);
    if (trim(line).empty()) continue;
    present.push_back(without_spaces(line));
    places.push_back({start, text.ends_with('\n') ? content.size() - rest.size() : start + line.size()});
  }
  std::vector<Span> found;
  for (size_t i = 0; !wanted.empty() && i + wanted.size() <= present.size(); ++i) {
    if (std::equal(wanted.begin(), wanted.end(), present.begin() + static_cast<std::ptrdiff_t>(i)))
      found.push_back({places[i].start, places[i + wanted.size() - 1].end, false});
  }
  return found;
}

std::vector<Span> matches(std::string_view content, std::string_view text, size_t from) {
  std::vector<Span> found = exact_matches(content, text, from);
  if (found.empty()) found = loose_matches(content, text, from);
  // A part of a line, from a format in which every passage ends with a line end.
  if (found.empty() && text.size() > 1 && text.ends_with('\n'))
    found = exact_matches(content, text.substr(0, text.size() - (text.ends_with("\r\n") ? 2 : 1)), from);
  return found;
}

std::string nearest_lines(std::string_view content, std::string_view text) {
  const auto lines = lines_of(content);
  const auto wanted = lines_of(text);
  const auto words_of = [](std::string_view line) {
    const auto words = split(line, " \t\r\n(){}[];,=");
    return std::set<std::string_view>(words.begin(), words.end());
  };
  const auto sought = words_of(text);
  std::vector<double> sums{0};
  for (const auto line : lines) {
    const auto words = words_of(line);
    const auto shared =
        static_cast<double>(std::ranges::count_if(words, [&](std::string_view word) { return sought.contains(word); }));
    sums.push_back(sums.back() + shared * shared / static_cast<double>(words.size() + 1));
  }
  const size_t window = std::min({wanted.size(), lines.size(), size_t{30}});
  size_t best = 0;
  for (size_t i = 0; i + window <= lines.size(); ++i) {
    if (sums[i + window] - sums[i] > sums[best + window] - sums[best]) best = i;
  }
  return numbered_lines(content, std::max<size_t>(best, 2) - 1, best + window + 2);
}

std::string_view indent_of(std::string_view text) {
  for (const auto line : lines_of(text)) {
    if (!trim(line).empty()) return line.substr(0, line.find_first_not_of(" \t"));
  }
  return "";
}

// Whether `text` begins after its first line's indentation, `actual`, and has its later lines where they belong.
bool begins_after_indent(std::string_view text, std::string_view actual) {
  const std::string_view first = trim(take_line(text));
  const bool opens_block = first.ends_with(':') || first.ends_with('{') || first.ends_with('(');
  return indent_of(text).starts_with(actual) && (!opens_block || indent_of(text).size() > actual.size());
}

// Indentation that the old text had wrong is wrong in the new text too, which matters in Python.
std::string reindented(std::string_view text, std::string_view assumed, std::string_view actual) {
  if (assumed.empty() && indent_of(text).empty() && !text.starts_with('\n') && begins_after_indent(text, actual))
    return std::string(actual).append(text);
  std::string result;
  while (!text.empty()) {
    const std::string_view line = text.substr(0, std::min(text.find('\n'), text.size() - 1) + 1);
    text.remove_prefix(line.size());
    const bool moves = line.starts_with(assumed) && !trim(line).empty();
    result.append(moves ? actual : "").append(line.substr(moves ? assumed.size() : 0));
  }
  return result;
}

}  // namespace

std::string numbered_lines(std::string_view content, size_t first, size_t last) {
  std::string text;
  for (size_t number = 1; !content.empty() && number <= last; ++number) {
    const std::string_view line = take_line(content);
    if (number >= first)
      text += fmt::format("{}\t{}{}\n", number, line.substr(0, 1000), line.size() > 1000 ? " [...]" : "");
  }
  return printable(text);
}

tl::expected<std::string, std::string> apply_edit(const std::string& content, Edit edit) {
  if (trim(edit.old_text).empty())
    return tl::unexpected<std::string>(
        "The text to replace is empty. Quote lines of the file; to add some, quote a neighbour and repeat it.");
  const bool has_crlf =
      2 * (content.size() - replace_all(content, "\r\n", "\n").size()) > line_at(content, content.size()) - 1;
  for (std::string* text : {&edit.old_text, &edit.until, &edit.new_text}) {
    *text = replace_all(*text, "\r\n", "\n");
    if (has_crlf) *text = replace_all(*text, "\n", "\r\n");
  }
  const std::vector<Span> found = matches(content, edit.old_text, 0);
  if (found.empty())
    return tl::unexpected<std::string>("That text is not in the file. The nearest lines are:\n" +
                                       nearest_lines(content, edit.old_text));
  if (found.size() > 1) {
    std::string places;
    for (size_t i = 0; i < std::min<size_t>(found.size(), 4); ++i) {
      const size_t line = line_at(content, found[i].start);
      places += numbered_lines(content, std::max<size_t>(line, 3) - 2, line + 2) + "...\n";
    }
    return tl::unexpected(fmt::format(
        "That text is in the file {} times. Quote more lines, so that it is there once:\n{}", found.size(), places));
  }
  Span span = found[0];
  if (!span.is_exact)
    edit.new_text =
        reindented(edit.new_text, indent_of(edit.old_text), indent_of(std::string_view(content).substr(span.start)));
  if (!trim(edit.until).empty()) {
    const std::vector<Span> ends = matches(content, edit.until, span.end);
    if (ends.empty())
      return tl::unexpected<std::string>("The `until` text does not follow the `old` text in the file.");
    span.end = ends[0].end;
  }
  const std::string_view line_end = has_crlf ? "\r\n" : "\n";
  const bool ended_line = content[span.end - 1] == '\n';
  if (!ended_line && edit.old_text.ends_with('\n') && edit.new_text.ends_with('\n'))
    edit.new_text.resize(edit.new_text.size() - line_end.size());
  if (ended_line && !edit.new_text.empty() && !edit.new_text.ends_with('\n')) edit.new_text += line_end;
  return content.substr(0, span.start) + edit.new_text + content.substr(span.end);
}

}  // namespace arbor
