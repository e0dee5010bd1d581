#include "campaign/project.h"

#include <re2/re2.h>

#include "base/error.h"

namespace arbor {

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
  constexpr size_t k_largest = 1'000'000;
  if (!fs::exists(m_config)) {
    throw Error(Fault::usage,
                "there is no {}. Create it; the least that it needs is:\n  [target]\n  bench = \"./your-benchmark\"",
                m_config.string());
  }
  return decode_text(read_user_file(m_config, k_largest));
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
