#pragma once

#include <mutex>
#include <set>

#include "exec/mirror.h"

namespace arbor {

// A real folder that stands in for an overlay mount. The kernel says where commands have written to it, so showing
// another version costs what differs, and not a look at every file.
class LiveCopy {
 public:
  explicit LiveCopy(fs::path folder) : m_folder(std::move(folder)) {}

  [[nodiscard]] const fs::path& folder() const { return m_folder; }

  // Makes it equal to `layers`, whatever was written to it.
  // The files of the layer `shared` are hard-linked, so whoever uses the copy must be kept from changing them.
  void show(const Layers& layers, const fs::path& shared = {});
  // Puts what has been written since into the top of those layers.
  void save();
  [[nodiscard]] bool shows(const fs::path& top) const { return !m_layers.folders.empty() && m_layers.top() == top; }

 private:
  void swap_for(const fs::path& base);
  void read_events();
  void suspect(fs::path folder);
  void suspect_folders_of(const Shown& layer, const fs::path& folder);
  void watch(const std::string& folder);
  void save(const Shown& live, const Shown& kept, const fs::path& path, const Sync& sync);
  [[nodiscard]] Sync sync();
  void note_sync();

  fs::path m_folder;
  Layers m_layers;
  std::string m_shared;
  std::mutex m_watching;
  Descriptor m_events;
  std::map<int, std::string> m_watched;
  std::set<std::string> m_suspects;  // folders that may differ from the fixed layers
  bool m_is_sure = false;            // that no other does
};

}  // namespace arbor
