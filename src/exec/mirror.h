#pragma once

#include <cstdint>
#include <map>

#include "base/files.h"

namespace arbor {

// What the file system says of a file. `changed` moves on every write, and no program can set it back.
struct FileState {
  uint32_t mode = 0;
  int64_t size = 0;
  int64_t modified = 0;
  int64_t changed = 0;

  bool operator==(const FileState&) const = default;
};

// Relative path -> state, for all below a folder that is not itself a folder.
using Listing = std::map<std::string, FileState>;

Listing list_files(const fs::path& folder);

// Copies a file, link or folder with its times, so that a build finds it as fresh or as stale as it was.
// Overlay layers are copied faithfully; sockets and pipes are left out.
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
