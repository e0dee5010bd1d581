#pragma once

#include <optional>
#include <vector>

#include "base/text.h"

namespace arbor {

// The flags that an installed server lists in its --help, and those that the user's command gives it.
class ProgramFlags {
 public:
  ProgramFlags(std::string_view help, std::string_view command);

  // False if the help listed no flag at all. Then every flag passes.
  [[nodiscard]] bool is_known() const { return !m_options.empty(); }

  // `args` with each "--new|--old" as the first spelling that is listed; nothing if a flag is not listed at all.
  [[nodiscard]] std::optional<Strings> spell(const Strings& args) const;

  // The shell word that the command gives the flag, in any spelling; empty for a switch.
  [[nodiscard]] std::optional<std::string> given(std::string_view spellings) const;
  // `args` with each JSON object laid over the one that the command gives the same flag, which it would replace.
  // Nothing if that cannot be read, or the result cannot be one word.
  [[nodiscard]] std::optional<Strings> merged(Strings args) const;
  // Whether the command has all of `args` already.
  [[nodiscard]] bool has_all(const Strings& args) const;
  // The shell word before the command's first flag.
  [[nodiscard]] std::string program() const;

 private:
  [[nodiscard]] const Strings* option_of(std::string_view flag) const;

  std::vector<Strings> m_options;  // the spellings of each
  Strings m_words;                 // of the command, with their quotes
};

bool is_flag(std::string_view word);

}  // namespace arbor
