#include "campaign/project.h"

#include "base/error.h"
#include "campaign/identity.h"
#include "config/table.h"
#include "workload/registry.h"

namespace arbor {
namespace {

constexpr const char* k_stand_in_mark = "\n# From the command line, in place of ";

}  // namespace

Project::Project(const fs::path& current_folder, const std::string& config)
    : m_repository(current_folder), m_config(m_repository.root() / (config.empty() ? "arbor.toml" : config)) {
  if (!m_config.has_extension()) m_config += ".toml";
  if (const fs::path nearby = current_folder / config; fs::exists(nearby) && !fs::is_directory(nearby))
    m_config = nearby;
  m_config = fs::weakly_canonical(m_config.parent_path()) / m_config.filename();
  if (m_config.stem() == "best")
    throw Error(Fault::usage, "--config cannot be best.toml, as arbor/best belongs to arbor.toml. Rename the file");
  m_name = campaign_name(m_repository, config_name());
}

Project::Project(Repository repository, const fs::path& config, std::string name)
    : m_repository(std::move(repository)), m_config(m_repository.root() / config), m_name(std::move(name)) {}

std::string Project::branch() const {
  const auto header = header_in(folder());
  return header ? header->branch : "arbor/" + usual_name(m_config);
}

fs::path Project::config_name() const {
  return is_within(m_config, m_repository.root()) ? m_config.lexically_relative(m_repository.root()) : m_config;
}

std::string Project::config_option() const {
  return config_name() == "arbor.toml" ? "" : " --config " + shell_quote(config_name().string());
}

std::string Project::read_config() const {
  if (m_fixed) return *m_fixed;
  if (auto stored = stored_stand_in()) return *stored;
  if (auto file = read_config_file()) return *file;
  throw Error(
      Fault::usage,
      "there is no {0}. `arbor init{1}` writes one for this project; or start without one: arbor run{1} --bench "
      "\"./your-benchmark\"",
      m_config.string(), config_option());
}

std::optional<std::string> Project::read_config_file() const {
  constexpr size_t k_largest = 1'000'000;
  return fs::exists(m_config) ? std::optional(decode_toml(read_user_file(m_config, k_largest), m_config))
                              : std::nullopt;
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
  const auto header = header_in(folder());
  return header && header->config.ends_with(mark) ? std::optional(header->config) : std::nullopt;
}

bool Project::is_source_of(const std::string& stored) const {
  return stored.ends_with(stand_in_mark()) || stored == read_config_file();
}

Spec Project::parse_config(const std::string& text, const std::vector<Playbook>& playbooks, SpecContext context) const {
  context.file = config_name();
  context.root = m_repository.root();
  context.home = environment_value("HOME");
  for (const Playbook& playbook : playbooks) {
    context.playbooks.push_back(playbook.name);
    if (playbook.engine) context.engines[playbook.name] = *playbook.engine;
  }
  return read_spec(text, context);
}

}  // namespace arbor
