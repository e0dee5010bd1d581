#pragma once

#include <functional>
#include <stdexcept>
#include <vector>

#include "base/error.h"
#include "base/files.h"
#include "base/text.h"

// Every parser of Arbor's own, with what must hold of it for any bytes. The unit tests and the fuzzer share this table.
namespace arbor::parsers {

struct ParserTarget {
  std::string name;
  // Whether the parser made something of `input`. May throw the parser's Error, or a BrokenProperty.
  std::function<bool(const std::string& input)> read;
  Strings seeds;        // well-formed, so each is read
  Strings regressions;  // each broke a property once
};
using ParserTargets = std::vector<ParserTarget>;

const ParserTargets& all_targets();

// Whether `input` was read, and not refused. Throws unless all properties hold; only an Error with a message is caught.
bool check(const ParserTarget& target, const std::string& input);

// The parts of the table.
ParserTargets text_targets();
ParserTargets configuration_targets();
ParserTargets build_file_targets();
ParserTargets output_targets();
ParserTargets model_targets();
ParserTargets record_targets();

struct BrokenProperty : std::logic_error {
  using std::logic_error::logic_error;
};

void require(bool holds, const char* property, const char* file, int line);
#define REQUIRE(...) ::arbor::parsers::require(static_cast<bool>(__VA_ARGS__), #__VA_ARGS__, __FILE__, __LINE__)

// What `step` returns, where even a refusal would be wrong: Arbor reads what it has written.
auto unrefused(const auto& step) try { return step(); } catch (const Error& error) {
  throw BrokenProperty(std::string("a second reading was refused: ") + error.what());
}

// For a parser with several inputs: `count` parts, cut at the first form feeds.
Strings fields_of(std::string_view input, size_t count);

// Writes a file under a folder that goes when the process ends, and returns its path.
fs::path scratch_file(const std::string& name, std::string_view bytes);

bool is_utf8(std::string_view text);
// Whether it is valid UTF-8 with LF line ends and no mark of an encoding, so that an editor could save it another way.
bool is_plain_text(std::string_view text);
std::string with_crlf(const std::string& text);
std::string gzipped(std::string_view bytes);

}  // namespace arbor::parsers
