#include "setup/init/cmake_reader.h"

#include <algorithm>
#include <utility>

#include "setup/init/patterns.h"

namespace arbor {
namespace {

// Bounds for a script that would take too long to follow.
constexpr int k_deepest = 60;
constexpr size_t k_work_of_a_step = 200;
constexpr size_t k_most_work = 100'000 * k_work_of_a_step;  // of one reading
constexpr size_t k_most_work_in_all = 10 * k_most_work;

constexpr const char* k_sources = "/@source";
constexpr const char* k_products = "/@build";

bool is_switch(const std::string& name) {
  return fits(name, R"((?i)(\w+_)?(build|enable|with)?(unit)?(tests?|testing|bench(es|marks?|marking)?))") &&
         !finds(name, "(?i)(^|_)(no|skip|disable|install|fuzz|cuda|gpu|slow|long|system)_|^(HAVE|CMAKE|BENCHMARK)_");
}

// The calls from the opening one at the front up to its end, without that.
std::span<const CMakeCall> block_at(std::span<const CMakeCall> calls) {
  const std::string end = "end" + calls[0].name;
  int depth = 0;
  for (size_t i = 0; i < calls.size(); ++i) {
    if (calls[i].name == calls[0].name) ++depth;
    if (calls[i].name == end && --depth == 0) return calls.first(i);
  }
  return calls;
}

std::string list_of(const Strings& words, size_t first) {
  return join({words.begin() + static_cast<ptrdiff_t>(std::min(first, words.size())), words.end()}, ";");
}

}  // namespace

const CMakeFacts& CMakeReader::read(const Strings& left_off) {
  if (const auto known = m_read.find(left_off); known != m_read.end()) return known->second;
  // With no targets, each switch counts as needed.
  if (m_earlier_work > k_most_work_in_all)
    return m_read[left_off] = {
               .fetches = read().fetches, .fetches_in_build = read().fetches_in_build, .is_partial = true};
  m_left_off = left_off;
  m_facts = {};
  m_functions.clear();
  m_work = 0;
  m_variables = {{"CMAKE_SOURCE_DIR", k_sources}, {"CMAKE_BINARY_DIR", k_products}, {"CMAKE_BUILD_TYPE", "Release"},
                 {"CMAKE_SYSTEM_NAME", "Linux"},  {"PROJECT_IS_TOP_LEVEL", "ON"},   {"UNIX", "ON"}};
  for (const char* platform : {"WIN32", "MSVC", "MINGW", "CYGWIN", "APPLE", "IOS", "ANDROID", "EMSCRIPTEN"})
    m_variables[platform] = "OFF";
  enter("", false);
  m_earlier_work += m_work;
  return m_read[left_off] = m_facts;
}

bool CMakeReader::affords(size_t work) {
  m_facts.is_partial = (m_work += work) > k_most_work;
  return !m_facts.is_partial;
}

std::optional<std::string> CMakeReader::lookup(const std::string& variable) {
  if (const auto known = m_variables.find(variable); known != m_variables.end() && affords(known->second.size()))
    return known->second;
  return std::nullopt;
}

Strings CMakeReader::arguments_of(const CMakeCall& call) {
  for (const CMakeCall::Argument& argument : call.arguments) affords(argument.text.size() + 1);
  return expand_cmake_arguments(call, [this](const std::string& variable) { return lookup(variable); });
}

std::string CMakeReader::source_path(const std::string& typed) const {
  return typed.starts_with(k_sources) ? joined("", "." + typed.substr(std::string_view(k_sources).size()))
                                      : joined(m_folder, typed);
}

void CMakeReader::set_folder(const std::string& folder) {
  m_folder = folder;
  m_variables["CMAKE_CURRENT_SOURCE_DIR"] = m_variables["CMAKE_CURRENT_LIST_DIR"] = joined(k_sources, folder);
  m_variables["CMAKE_CURRENT_BINARY_DIR"] = joined(k_products, folder);
}

void CMakeReader::enter(const std::string& folder, bool is_left_out) {
  if (is_aside(folder + "/") && !finds(folder, "(?i)example|sample|demo")) return;
  for (const auto& [name, value] : m_variables) affords(name.size() + value.size() / 16);
  const auto outer_variables = m_variables;
  const std::string outer_folder = m_folder;
  const bool was_left_out = std::exchange(m_is_left_out, m_is_left_out || is_left_out);
  set_folder(folder);
  run_file(joined(folder, "CMakeLists.txt"));
  m_variables = outer_variables;
  m_folder = outer_folder;
  m_is_left_out = was_left_out;
}

void CMakeReader::run_file(const std::string& path) {
  if (!m_parsed.contains(path)) m_parsed[path] = parse_cmake(m_survey.text(path));
  if (!m_running.insert(path).second) return;
  run(m_parsed[path]);
  m_running.erase(path);
}

bool CMakeReader::run(Calls calls) {
  bool goes_on = true;
  ++m_depth;
  while (goes_on && !calls.empty() && m_depth < k_deepest && affords(k_work_of_a_step)) {
    const std::string& name = calls[0].name;
    const Strings words = arguments_of(calls[0]);
    const Calls block =
        is_among(name, {"if", "foreach", "while", "function", "macro"}) ? block_at(calls) : calls.first(1);
    if (name == "if") {
      goes_on = run_if(block);
    } else if (name == "foreach") {
      run_foreach(block);
    } else if ((name == "function" || name == "macro") && !words.empty()) {
      m_functions[lower(words[0])] = {{words.begin() + 1, words.end()}, block.subspan(1)};
    } else if (name == "return") {
      goes_on = false;
    } else if (m_functions.contains(name) && !name.starts_with("cpm")) {
      run_function(name, words);
    } else {
      take_variables(name, words);
      take_targets(name, words);
      take_files(name, words);
    }
    affords(block.size());
    calls = calls.subspan(block.size());
  }
  --m_depth;
  return goes_on;
}

bool CMakeReader::run_if(Calls block) {
  bool is_certain = true;
  while (!block.empty()) {
    size_t end = 1;
    while (end < block.size() && block[end].name != "elseif" && block[end].name != "else")
      end += block[end].name == "if" ? block_at(block.subspan(end)).size() : 1;
    const Strings words = arguments_of(block[0]);
    // A switch may be tested without ever being declared.
    for (const std::string& word : words) {
      if (!m_variables.contains(word) && word == upper(word) && contains(word, "_") && is_switch(word))
        take_variables("option", {word});
    }
    const Truth truth = block[0].name == "else"
                            ? Truth::yes
                            : evaluate_cmake_condition(words, [this](const std::string& name) { return lookup(name); });
    const bool goes_on = truth == Truth::no || run(block.subspan(1, end - 1));
    if (truth == Truth::yes) return goes_on || !is_certain;
    is_certain = is_certain && truth == Truth::no;
    block = block.subspan(end);
  }
  return true;
}

void CMakeReader::run_foreach(Calls block) {
  const Strings words = arguments_of(block[0]);
  bool names_lists = false;
  for (size_t i = 1; i < words.size() && words[1] != "RANGE"; ++i) {
    if (words[1] == "IN" && is_among(words[i], {"IN", "LISTS", "ITEMS"})) {
      names_lists = words[i] == "LISTS";
      continue;
    }
    const std::string items = names_lists ? lookup(words[i]).value_or("") : words[i];
    for (const std::string_view item : split(items, ";")) {
      if (!affords(k_work_of_a_step)) return;
      m_variables[words[0]] = item;
      run(block.subspan(1));
    }
  }
}

void CMakeReader::run_function(const std::string& name, const Strings& arguments) {
  if (!m_running.insert(name).second) return;
  const Function function = m_functions[name];
  for (size_t i = 0; i < arguments.size(); ++i) {
    m_variables["ARGV" + std::to_string(i)] = arguments[i];
    if (i < function.parameters.size()) m_variables[function.parameters[i]] = arguments[i];
  }
  m_variables["ARGV"] = list_of(arguments, 0);
  m_variables["ARGN"] = list_of(arguments, function.parameters.size());
  run(function.body);
  m_running.erase(name);
}

void CMakeReader::take_variables(const std::string& name, const Strings& words) {
  if (words.empty()) return;
  const auto cache = std::ranges::find(words, "CACHE");
  const auto declare = [&](const std::string& usual) {
    if (m_variables.contains(words[0])) return;
    const bool is_off = is_switch(words[0]) && !fits(usual, "(?i)ON|TRUE|YES|1");
    if (is_off) m_facts.switches.insert(words[0]);
    m_variables[words[0]] = !is_off ? usual : is_among(words[0], m_left_off) ? "OFF" : "ON";
  };
  if (name == "option" || name == "cmake_dependent_option") {
    declare(words.size() > 2 ? words[2] : "OFF");
  } else if (name == "set" && cache != words.end()) {
    declare(list_of({words.begin(), cache}, 1));
  } else if (name == "set") {
    m_variables[words[0]] = list_of({words.begin(), std::ranges::find(words, "PARENT_SCOPE")}, 1);
  } else if (name == "list" && words[0] == "APPEND" && words.size() > 2) {
    m_variables[words[1]] += ";" + list_of(words, 2);
  } else if (name == "project") {
    m_variables["PROJECT_NAME"] = words[0];
    m_variables.emplace("CMAKE_PROJECT_NAME", words[0]);
    m_variables["PROJECT_SOURCE_DIR"] = m_variables[words[0] + "_SOURCE_DIR"] = joined(k_sources, m_folder);
    m_variables["PROJECT_BINARY_DIR"] = m_variables[words[0] + "_BINARY_DIR"] = joined(k_products, m_folder);
  } else if (name == "get_filename_component" && words.size() > 2 && words[2].starts_with("NAME")) {
    m_variables[words[0]] = words[2] == "NAME" ? file_name(words[1]) : stem_of(words[1]);
  }
}

void CMakeReader::take_property(CMakeExecutable& executable, const std::string& key, const std::string& value) const {
  if (value.empty() || contains(value, "$")) return;
  if (key == "OUTPUT_NAME") executable.file = value;
  if (key != "RUNTIME_OUTPUT_DIRECTORY") return;
  const std::string full = joined(joined(k_products, m_folder), value);
  if (full.starts_with(k_products))
    executable.folder = joined("", "." + full.substr(std::string_view(k_products).size()));
  if (full.starts_with(k_sources)) executable.folder = joined("..", source_path(full));
}

void CMakeReader::take_targets(const std::string& name, const Strings& words) {
  if (name == "add_test" || name.ends_with("_discover_tests") || name == "gtest_add_tests") m_facts.has_tests = true;
  if (name == "enable_testing" || (name == "include" && is_among("CTest", words))) {
    if (!m_facts.testing_folder || m_folder.size() < m_facts.testing_folder->size()) m_facts.testing_folder = m_folder;
    if (name == "include") m_variables.emplace("BUILD_TESTING", "ON");
  }
  if (words.empty() || contains(words[0], "$")) return;
  if (name == "add_executable" && !is_among("IMPORTED", words) && !is_among("ALIAS", words)) {
    CMakeExecutable& executable = m_facts.executables[words[0]] = {.folder = m_folder, .file = words[0]};
    executable.is_left_out = m_is_left_out || is_among("EXCLUDE_FROM_ALL", words);
    for (const char* variable : {"EXECUTABLE_OUTPUT_PATH", "CMAKE_RUNTIME_OUTPUT_DIRECTORY"})
      take_property(executable, "RUNTIME_OUTPUT_DIRECTORY", lookup(variable).value_or(""));
  }
  const auto target = m_facts.executables.find(words[0]);
  if (target == m_facts.executables.end()) return;
  CMakeExecutable& executable = target->second;
  for (size_t i = 1; i < words.size(); ++i) {
    if ((name == "add_executable" || name == "target_sources") && m_survey.has(source_path(words[i])))
      add_once(executable.sources, source_path(words[i]));
    if (name == "target_link_libraries" && fits(words[i], "(benchmark::|-l)?benchmark(_main)?"))
      executable.links_google_benchmark = true;
    if (name == "set_target_properties") take_property(executable, words[i - 1], words[i]);
  }
}

void CMakeReader::take_files(const std::string& name, const Strings& words) {
  if (fits(name, "fetchcontent_(makeavailable|populate)|cpm(add|find)package|hunter_add_package|conan_cmake_\\w+") ||
      (name == "file" && is_among("DOWNLOAD", words)))
    m_facts.fetches = true;
  if (name == "externalproject_add") m_facts.fetches_in_build = true;
  if (words.empty()) return;
  if (name == "add_subdirectory") enter(source_path(words[0]), is_among("EXCLUDE_FROM_ALL", words));
  if (name == "include") {
    for (const std::string& path : {source_path(words[0]), "cmake/" + words[0] + ".cmake"}) {
      if (m_survey.has(path)) run_file(path);
    }
  }
  if (name == "file" && words[0].starts_with("GLOB") && words.size() > 2) {
    Strings found;
    for (size_t i = 2; i < words.size(); ++i) {
      const std::string path = source_path(words[i]);
      const std::string folder = folder_of(path);
      const std::string glob = words[0] == "GLOB" ? path : joined(folder, "**/" + file_name(path));
      for (auto file = m_survey.files.lower_bound(folder);
           contains(glob, ".") && file != m_survey.files.end() && file->first.starts_with(folder); ++file) {
        if (glob_matches(glob, file->first)) found.push_back(joined(k_sources, file->first));
      }
    }
    m_variables[words[1]] = list_of(found, 0);
  }
}

}  // namespace arbor
