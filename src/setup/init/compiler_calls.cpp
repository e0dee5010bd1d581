#include "setup/init/compiler_calls.h"

#include <algorithm>

#include "setup/init/patterns.h"
#include "setup/init/shell.h"

namespace arbor {
namespace {

constexpr const char* k_compiler_input = R"([^-].*\.(c|cc|cpp|cxx|cu|hip|f90|F90|s|S|o))";

bool is_compiler_call(const ShellWords& words) {
  const auto has = [&](const char* pattern) {
    return std::ranges::any_of(words, [&](const ShellWord& word) { return fits(word.plain, pattern); });
  };
  if (fits(words[0].plain, R"(echo|printf|\./.*)")) return false;
  return has(R"((.*[/-])?(cc|c\+\+|gcc|g\+\+|clang(\+\+)?|nvcc|hipcc|gfortran|mpicc|mpicxx)(-[\d.]+)?)") ||
         (has("-o") && has(k_compiler_input));
}

CompilerCall compiler_call(const ShellWords& words, const std::string& folder, const Survey& survey) {
  CompilerCall call{.makes_program = true};
  for (size_t i = 1; i < words.size(); ++i) {
    const std::string& word = words[i].plain;
    const std::string path = joined(folder, word);
    if (words[i - 1].plain == "-o") {
      call.output = path;
    } else if (fits(word, k_compiler_input) && contains(word, "*")) {
      for (const auto& [name, file] : survey.files) {
        if (glob_matches(path, name)) call.inputs.push_back(name);
      }
    } else if (fits(word, k_compiler_input)) {
      call.inputs.push_back(path);
    } else if (fits(word, "-(c|E|S|M|MM|r|shared)")) {
      call.makes_program = false;
    }
  }
  call.makes_program = call.makes_program && fits(call.output, R"(([^/$.][^$]*/)?[^$./]+(\.(out|bin|x))?)");
  return call;
}

}  // namespace

std::vector<CompilerCall> compiler_calls(const RecipeLine& line, const Survey& survey) {
  std::vector<CompilerCall> calls;
  std::string folder = line.folder;
  for (const ShellWords& words : simple_commands(line.text)) {
    if (words[0].plain == "cd") folder = joined(folder, words.back().plain);
    if (is_compiler_call(words)) calls.push_back(compiler_call(words, folder, survey));
  }
  return calls;
}

bool runs_something(const RecipeLine& line) {
  return std::ranges::any_of(simple_commands(line.text), [](const ShellWords& words) {
    return !fits(words[0].plain, "echo|printf|cd|mkdir|rm|cp|mv|ln|chmod|strip|ar|ranlib") && !is_compiler_call(words);
  });
}

std::optional<Strings> compiled_by(const Recipes& recipes, const Survey& survey) {
  Strings sources;
  for (const auto& [target, lines] : recipes) {
    for (size_t i = 0; i < lines.size(); ++i) {
      const RecipeLine& line = lines[i];
      const bool is_followed = i + 1 < lines.size() && lines[i + 1].is_nested;
      const std::vector<CompilerCall> calls = compiler_calls(line, survey);
      if (finds(line.text, R"((^|[\s;&(])(cmake|ninja|meson|scons|cargo|go|\S+\.sh)(\s|$))") ||
          (finds(line.text, R"((^|[\s;&(])make(\s|$))") && !is_followed) ||
          (!calls.empty() && finds(line.text, "[$`]")))
        return std::nullopt;
      for (const CompilerCall& call : calls)
        std::ranges::copy_if(call.inputs, std::back_inserter(sources),
                             [&](const auto& path) { return survey.has(path); });
    }
  }
  return sources;
}

}  // namespace arbor
