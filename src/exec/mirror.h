#pragma once

#include <functional>

#include "exec/layers.h"

namespace arbor {

// Makes a file or folder equal to what is shown, with its times, so that a build finds it as fresh or as stale as it
// was. It copies only what differs. Sockets and pipes are left out.
struct Sync {
  int64_t last = 0;  // a file that has changed since then differs, whatever its size and time
  // Says whether to look into a folder that is there already. It gets the folder's path, as does `on_folder`.
  // Several threads may call them at once.
  std::function<bool(const std::string&)> is_suspect;
  std::function<void(const std::string&)> on_folder;
  std::string shared;  // the files below this folder are hard-linked, and not copied

  void operator()(const Shown& from, const std::string& to) const;
  [[nodiscard]] bool is_copy_of(const FileState& source, const FileState& target) const;
};

// Of a file, link or folder. A layer is copied faithfully.
void copy_tree(const fs::path& from, const fs::path& to);

// Makes the folder `to` equal to `from`, copying only what differs or was written to since the last call.
void mirror(const fs::path& from, const fs::path& to);

// Whether two files, or two links, have the same content. Follows no link.
bool same_content(const fs::path& a, const fs::path& b);

// `folder / relative`, or an empty path if a link on the way there leads elsewhere.
fs::path path_inside(const fs::path& folder, const std::string& relative);

// Marks a file as just edited. Follows no link; a missing file is fine.
void touch(const fs::path& path);

}  // namespace arbor
