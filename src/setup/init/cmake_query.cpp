#include "setup/init/cmake_query.h"

#include <fmt/format.h>

#include "base/files.h"
#include "base/resources.h"
#include "llm/json.h"
#include "setup/init/patterns.h"

namespace arbor {
namespace {

// Prints the calls that download, what query.cmake wrote, and then JSON documents, with a form feed before each.
// Every run starts from the cache of the first: that keeps the slow checks of the compiler, and forgets the options.
constexpr const char* k_cmake_script = R"sh(
build=$ARBOR_SCRATCH/cmake api=$ARBOR_SCRATCH/cmake/.cmake/api/v1
mkdir -p "$api/query" && touch "$api/query/codemodel-v2" "$api/query/cache-v2"
printf %s "$query" >"$build/query.cmake"
[ ! -f "$build/first-cache" ] || cp "$build/first-cache" "$build/CMakeCache.txt"
cmake -B "$build" -DCMAKE_BUILD_TYPE=Release -DCMAKE_PROJECT_INCLUDE="$build/query.cmake" \
  --trace --trace-redirect="$build/trace" "$@" >/dev/null
status=$?
grep -aEio '\):  ((FetchContent_(MakeAvailable|Populate)|ExternalProject_Add)\(|file\(DOWNLOAD)' "$build/trace" | sort -u
[ $status = 0 ] || exit 1
[ -f "$build/first-cache" ] || cp "$build/CMakeCache.txt" "$build/first-cache"
cat "$build/arbor-facts"
for reply in "$api"/reply/*.json; do printf '\f' && cat "$reply"; done
tests=$(sed -n '/^testing /{s///p;q}' "$build/arbor-facts")
[ -z "$tests" ] || { printf '\f' && cd "$tests" && ctest --show-only=json-v1 || true; }
)sh";

void take_cmake_target(const Json& target, const Survey& survey, const ToolReply& reply, CMakeFacts& facts) {
  Strings sources;
  for (const Json& source : items(target, "sources")) {
    if (const std::string path = text_field(source, "path"); survey.has(path)) sources.push_back(path);
  }
  facts.sources.insert(facts.sources.end(), sources.begin(), sources.end());
  if (text_field(target, "type") != "EXECUTABLE" || items(target, "artifacts").empty()) return;

  const fs::path build = fs::path(reply.scratch) / "cmake";
  const fs::path path = build / text_field(items(target, "artifacts")[0], "path");
  const bool is_among_sources = is_within(path, reply.folder);
  facts.executables[text_field(target, "name")] = {
      .program = {.path = path.lexically_relative(is_among_sources ? fs::path(reply.folder) : build),
                  .sources = sources,
                  .links_google_benchmark = finds(json_text(field(target, "link")), k_google_benchmark_library)},
      .is_among_sources = is_among_sources};
}

}  // namespace

Strings cmake_variables(const Survey& survey) {
  return variables_among(survey, {"CMAKE_TOOLCHAIN_FILE", "VCPKG_ROOT", "CUDACXX", "CUDAARCHS", "BOOST_ROOT"});
}

CMakeFacts ask_cmake(const Survey& survey, const Strings& on) {
  std::string command = fmt::format("query={}\nset --", shell_quote(resources().at("src/setup/init/query.cmake")));
  for (const std::string& option : on) command += " " + shell_word("-D" + option + "=ON");
  const ToolReply reply = survey.ask({"cmake", command + k_cmake_script, cmake_variables(survey)});
  const std::string_view lines = std::string_view(reply.out).substr(0, reply.out.find('\f'));
  CMakeFacts facts{.problem = reply.problem,
                   .downloads = finds(lines, R"((?i)\):  (FetchContent|file))"),
                   .downloads_in_build = finds(lines, R"((?i)\):  ExternalProject)")};
  for (const std::string_view text : split(std::string_view(reply.out).substr(lines.size()), "\f")) {
    const Json document = parse_json(text);
    if (document.contains("sources") && !document.contains("imported"))
      take_cmake_target(document, survey, reply, facts);
    for (const Json& entry : items(document, "entries")) {
      if (text_field(entry, "type") == "BOOL" && !fits(text_field(entry, "value"), "(?i)ON|TRUE|YES|Y|1"))
        facts.options_off.push_back(text_field(entry, "name"));
    }
    if (!items(document, "tests").empty()) {
      facts.tests_folder =
          joined("", fs::path(capture(lines, "(?m)^testing (.*)")).lexically_relative(reply.scratch + "/cmake"));
    }
  }
  for (const std::string& target : captures(lines, "(?m)^excluded (.*)")) {
    if (facts.executables.contains(target)) facts.executables[target].is_excluded = true;
  }
  return facts;
}

}  // namespace arbor
