#include "config/packages.h"

#include <fmt/core.h>
#include <re2/re2.h>
#include <unistd.h>

#include <algorithm>

#include "base/files.h"

namespace arbor {
namespace {

constexpr size_t k_most_packages = 16;
constexpr uintmax_t k_largest_script = 100'000;
constexpr std::string_view k_between_words = " \t\r\n;&|()\"'`=!";

class PackageFinder {
 public:
  PackageFinder(const Spec& spec, const SpecContext& context) : m_context(context) {
    m_text = join({spec.workload.command, spec.target.check, spec.target.build, join(spec.sandbox.env, "\n")}, "\n");
    for (const std::string_view word : split(m_text, k_between_words)) m_words.emplace_back(word);
    for (const std::string& word : Strings(m_words)) {
      std::error_code absent;
      const fs::path script = path_of(word);
      if (fs::file_size(script, absent) > k_largest_script || access(script.c_str(), R_OK) != 0) continue;
      const std::string text = read_file(script);
      if (text.find('\0') != std::string::npos) continue;
      m_text += "\n" + text;
      for (const std::string_view inner : split(text, k_between_words)) m_words.emplace_back(inner);
    }
    if (contains(m_text, "uv run")) m_words.insert(m_words.begin(), ".venv/bin/python");
    m_words.insert(m_words.end(), {".venv/bin/python", "python3", "python"});
    m_search_path = listed_in("PATH");
  }

  [[nodiscard]] std::optional<fs::path> find(const std::string& name) const {
    std::vector<fs::path> folders = listed_in("PYTHONPATH");
    for (const std::string& word : m_words) std::ranges::copy(sites_of(word), std::back_inserter(folders));
    for (const fs::path& folder : folders) {
      if (std::error_code absent; fs::is_directory(folder / name, absent)) return fs::canonical(folder / name);
    }
    return std::nullopt;
  }

 private:
  [[nodiscard]] fs::path path_of(const std::string& word) const {
    return m_context.absolute(replace_all(replace_all(word, "$PWD", "."), "$HOME", "~"));
  }

  // As the commands set it, and then as the user has it.
  [[nodiscard]] std::vector<fs::path> listed_in(const char* variable) const {
    const RE2 assignment(fmt::format(R"(\b{}=["']?([^\s"';]+))", variable));
    std::string list;
    re2::StringPiece rest(m_text);
    for (std::string value; RE2::FindAndConsume(&rest, assignment, &value);) list += value + ":";
    list += environment_value(variable);
    std::vector<fs::path> folders;
    for (const std::string_view entry : split(list, ":")) folders.push_back(path_of(std::string(entry)));
    return folders;
  }

  // A program in an environment's bin, such as python, vllm or activate, stands for that environment.
  [[nodiscard]] std::vector<fs::path> sites_of(const std::string& word) const {
    std::error_code absent;
    fs::path program = contains(word, "/") ? path_of(word) : "";
    for (auto folder = m_search_path.begin(); program.empty() && folder != m_search_path.end(); ++folder) {
      if (fs::is_regular_file(*folder / word, absent)) program = *folder / word;
    }
    if (program.parent_path().filename() != "bin" || !fs::is_regular_file(program, absent)) return {};
    std::vector<fs::path> sites;
    const fs::path real = fs::canonical(program);
    const std::string python = real.filename().string().starts_with("python3.") ? real.filename().string() : "python";
    for (const fs::path& prefix : {program.parent_path().parent_path(), real.parent_path().parent_path()}) {
      const bool is_system = is_among(prefix.string(), {"/", "/usr", "/usr/local"});
      const fs::path settings = program.parent_path().parent_path() / "pyvenv.cfg";
      const bool is_sealed = fs::exists(settings, absent) && contains(read_file(settings), "site-packages = false");
      if (is_sealed && prefix != settings.parent_path()) continue;
      if (is_system && !real.filename().string().starts_with("python")) continue;
      for (const fs::path& top : is_system ? std::vector<fs::path>{path_of("~/.local"), "/usr/local", "/usr"}
                                           : std::vector<fs::path>{prefix}) {
        for (const char* libraries : {"lib", "lib64"}) {
          for (const auto& entry : fs::directory_iterator(top / libraries, absent)) {
            const std::string version = entry.path().filename();
            if (version.starts_with(python) || version == "python3")
              sites.insert(sites.end(), {entry.path() / "site-packages", entry.path() / "dist-packages"});
          }
        }
      }
    }
    return sites;
  }

  const SpecContext& m_context;
  std::string m_text;  // the commands, and the scripts that they name
  Strings m_words;
  std::vector<fs::path> m_search_path;
};

}  // namespace

std::vector<SourceRoot> parse_packages(const Table& target, const Spec& spec, const SpecContext& context) {
  const toml::node* node = target.find("packages");
  if (node == nullptr) return {};
  const Strings names = node->is_table() ? target.table("packages").keys() : target.texts("packages");
  if (names.size() > k_most_packages) target.fail("packages", fmt::format("has over {}. Remove some", k_most_packages));
  const PackageFinder finder(spec, context);
  std::vector<SourceRoot> packages;
  for (const std::string& typed : names) {
    SourceRoot package{.name = replace_all(std::string(trim(typed)), "-", "_"), .is_package = true};
    if (!RE2::FullMatch(package.name, R"([A-Za-z_]\w*)"))
      target.fail("packages", fmt::format(R"(cannot hold "{}". Give the name that Python imports, such as "vllm")",
                                          excerpt(typed)));
    const auto is_namesake = [&](const SourceRoot& other) { return other.variable() == package.variable(); };
    if (std::ranges::any_of(packages, is_namesake) || std::ranges::any_of(spec.target.roots, is_namesake))
      target.fail("packages", fmt::format("holds {}, which is already a package or a root. Remove one", package.name));
    std::error_code unreadable;
    package.path = node->is_table()
                       ? fs::weakly_canonical(context.absolute(target.table("packages").text(typed)), unreadable)
                       : finder.find(package.name).value_or(context.absolute(".arbor/not-installed/" + package.name));
    if (is_within(context.root, package.path))
      target.fail("packages", fmt::format("gives {} a folder that holds this repository. Name its own", package.name));
    packages.push_back(std::move(package));
  }
  return packages;
}

std::string native_build_script(const std::string& folder) {
  return fmt::format(
      R"(rm -f {0}/*.so; for source in {0}/*.c {0}/*.cpp; do [ ! -e "$source" ] || )"
      R"($([ "${{source##*.}}" = c ] && echo cc || echo c++) -O3 -march=native -fopenmp -shared -fPIC "$source" )"
      R"(-o "${{source%.*}}.so" -lm || exit 1; done)",
      shell_quote(fmt::format("{}/{}", folder, SourceRoot::k_native)));
}

}  // namespace arbor
