#include "campaign/project.h"

#include <re2/re2.h>

#include "base/error.h"
#include "tree/store.h"

namespace arbor {
namespace {

constexpr const char* k_stand_in_mark = "\n# From the command line, in place of ";

}  // namespace

Project::Project(const fs::path& current_folder, const std::string& config)
    : m_repository(current_folder), m_config(m_repository.root() / (config.empty() ? "arbor.toml" : config)) {
  if (config.empty()) return;
  if (!m_config.has_extension()) m_config += ".toml";
  if (fs::exists(current_folder / config)) m_config = current_folder / config;
  m_config = fs::weakly_canonical(m_config.parent_path()) / m_config.filename();
  const std::string stem = m_config.stem();
  if (stem == "best")
    throw Error(Fault::usage, "--config cannot be best.toml, as arbor/best belongs to arbor.toml. Rename the file");
  if (stem == "arbor") return;
  m_name = stem;
  RE2::GlobalReplace(&m_name, R"([^\pL\pN_.+-]|\.\.+|^\.|\.(lock)?$)", "-");  // what a branch's name cannot hold
}

std::string Project::read_config() const {
  if (m_fixed) return *m_fixed;
  if (auto stored = stored_stand_in()) return *stored;
  if (auto file = read_config_file()) return *file;
  throw Error(
      Fault::usage,
      "there is no {0}. `arbor init{1}` writes one for this project; or start without one: arbor run{1} --bench "
      "\"./your-benchmark\"",
      m_config.string(), m_name == "best" ? "" : " --config " + shell_quote(m_config.filename().string()));
}

std::optional<std::string> Project::read_config_file() const {
  constexpr size_t k_largest = 1'000'000;
  return fs::exists(m_config) ? std::optional(decode_text(read_user_file(m_config, k_largest))) : std::nullopt;
}

std::string Project::stand_in_mark() const {
  const auto file = read_config_file();
  return fmt::format("{}{}\n", k_stand_in_mark, file ? digest(*file) : "no file");
}

void Project::stand_in(const std::string& text) {
  m_fixed = without_stand_in_mark(text) + stand_in_mark();
}

std::string Project::without_stand_in_mark(const std::string& text) {
  return text.substr(0, text.rfind(k_stand_in_mark));
}

std::optional<std::string> Project::stored_stand_in() const {
  const std::string mark = stand_in_mark();
  try {
    const std::string stored = fs::exists(database()) ? Store(database()).header().config : "";
    return stored.ends_with(mark) ? std::optional(stored) : std::nullopt;
  } catch (const std::exception&) {
    return std::nullopt;  // --fresh must be able to set a damaged campaign aside
  }
}

Spec Project::parse_config(const std::string& text, const std::vector<Playbook>& playbooks, SpecContext context) const {
  const fs::path& root = m_repository.root();
  context.file = is_within(m_config, root) ? m_config.lexically_relative(root) : m_config;
  context.root = root;
  context.home = environment_value("HOME");
  for (const Playbook& playbook : playbooks) {
    context.playbooks.push_back(playbook.name);
    if (playbook.engine) context.engines[playbook.name] = *playbook.engine;
  }
  return parse_spec(text, context);
}

}  // namespace arbor
