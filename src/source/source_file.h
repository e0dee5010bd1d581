#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/text.h"

namespace arbor {

// A function with a body, or a block of tests. The numbers are offsets in the file's text.
struct SourceFunction {
  std::string name;
  std::string head;  // with its attributes, and with comments and strings blanked
  size_t start = 0;  // of the head; of the line with the name, where the body is indented
  size_t name_start = 0;
  size_t body = 0;
  size_t end = 0;
  std::string code;  // all of it, without comments and blank lines
  bool is_test = false;
};

struct WrongResult {
  std::string head, unless, body;  // patterns
  std::string statement;
  bool skips = false;  // the function has no result, and is made to do nothing
};

// An entry of languages.toml, which describes the fields.
struct Language {
  std::string files, similar_files, comment, string, function, no_function, head_start, unplantable, test_head,
      test_text;
  std::string preamble, opening, closing, when, on_load, crash, slow, skip, skip_file, at_return, return_after;
  bool is_indented = false;
  bool loads_last = false;
  std::vector<WrongResult> wrong;
};

// A file of source code, read just far enough to find its functions. Pure.
//
// It matches brackets and then the text in front of each body, and does not parse. A grammar needs macros expanded and
// one side of each #if chosen: tree-sitter's lost a tenth of the functions of real C, C++ and shell code.
struct SourceFile {
  std::string path, text;
  const Language* language = nullptr;     // null if it is not a known one; then there are no functions
  std::string code;                       // the text with its comments blanked
  std::string bare;                       // and with its strings blanked too
  std::vector<SourceFunction> functions;  // the outermost ones

  SourceFile(std::string file_path, std::string file_text);

  // The text of each test in it.
  [[nodiscard]] Strings tests() const;
  // Those that `earlier` does not have as they are now, but for tests.
  [[nodiscard]] std::vector<SourceFunction> functions_changed_since(const SourceFile& earlier) const;
  // On the lines of `function` that `earlier` lacks: the offset of each `return` with a value, and of the end of each
  // line that opens a branch.
  [[nodiscard]] std::vector<size_t> paths_added_since(const SourceFile& earlier, const SourceFunction& function) const;
  [[nodiscard]] bool differs_in_code_from(const SourceFile& other) const;
};

// Every function of a file in order, nested ones too, and without its `code`. It also reads the languages that only
// resemble a known one, such as CUDA.
std::vector<SourceFunction> all_functions(const std::string& path, const std::string& text);

// Whether `pattern` is not empty and matches a part of `text`, which may be in any encoding.
bool finds_in_source(const std::string& pattern, std::string_view text);
// Each match of it.
Strings matches_in_source(const std::string& pattern, std::string_view text);

}  // namespace arbor
