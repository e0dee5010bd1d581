#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace arbor {

using Strings = std::vector<std::string>;

std::string_view trim(std::string_view text);
std::string lower(std::string_view text);
std::string upper(std::string_view text);
bool contains(std::string_view text, std::string_view part);
std::string replace_all(std::string text, std::string_view from, std::string_view to);
std::string join(const Strings& parts, std::string_view separator);

// The non-empty pieces between any of `separators`. They point into `text`.
std::vector<std::string_view> split(std::string_view text, std::string_view separators);

// Removes the first line from `text` and returns it without its LF or CRLF.
std::string_view take_line(std::string_view& text);

// The number, from 1, of the line that holds `offset`.
size_t line_at(std::string_view text, size_t offset);

// Without UTF-8's byte-order mark. It points into `text`.
std::string_view without_bom(std::string_view text);

// Valid UTF-8 with no byte-order mark. Bytes that are not UTF-8 become U+FFFD.
std::string decode_text(std::string_view bytes);

std::string strip_colours(std::string_view text);

// Valid UTF-8 with no control characters but newline and tab: safe for a terminal and for JSON.
std::string printable(std::string_view text);

// One printable line of at most `width` bytes, with "..." where it was cut.
std::string excerpt(std::string_view text, size_t width = 160);

// The printable end of a log.
std::string last_lines(std::string_view text, size_t lines = 20);
// Printable text of about `most` bytes at most. What is cut from its middle is said.
std::string clipped(std::string_view text, size_t most);
// Each line without its end, the empty ones too. They point into `text`.
std::vector<std::string_view> lines_of(std::string_view text);
bool is_among(std::string_view item, const Strings& list);

// The choice that is spelt most like `word`; empty if there are no choices.
std::string nearest(std::string_view word, const Strings& choices);

// One word for `sh`, whatever `text` holds.
std::string shell_quote(std::string_view text);

// `*` and `?` stay within one folder, and `**` crosses folders.
bool glob_matches(std::string_view pattern, std::string_view path);

// A short name for content. It tells accidents apart, not adversaries.
std::string digest(std::string_view bytes);

// "1 run", "2 runs".
std::string count_of(int64_t count, std::string_view noun);

}  // namespace arbor
