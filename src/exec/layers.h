#pragma once

#include <fcntl.h>

#include <cstdint>
#include <map>
#include <optional>
#include <vector>

#include "base/files.h"
#include "base/text.h"

namespace arbor {

// What the file system says of a file. `changed` moves on every write, and no program can set it back.
struct FileState {
  uint32_t mode = 0;
  int64_t size = 0;
  int64_t modified = 0;
  int64_t changed = 0;
  uint64_t inode = 0;

  bool operator==(const FileState&) const = default;
};

std::optional<FileState> state_of(const std::string& path, int folder = AT_FDCWD);

// Relative path -> state, for all below a folder that is not itself a folder.
using Listing = std::map<std::string, FileState>;

Listing list_files(const fs::path& folder);

// What a stack of folders shows at one path. No link is followed on the way to it.
struct Shown {
  Strings paths;  // the file, or the folders that are merged, the highest first
  FileState state;
  bool shows_marks = false;  // the marks for removed files count as files, as when a layer itself is copied

  static Shown of(const std::string& path, bool shows_marks);

  explicit operator bool() const { return !paths.empty(); }
  [[nodiscard]] bool is_folder() const;
  [[nodiscard]] Shown child(const std::string& name) const;
  // Sorted. They include those of removed files.
  [[nodiscard]] Strings names() const;
};

// Folders that lie on one another and are seen as one, in the form of Linux's overlay file system. So a version of the
// sources costs what differs in it, whether or not the host can mount an overlay. Changes go to the top.
struct Layers {
  std::vector<fs::path> folders;  // the lowest first; they need not exist
  size_t fixed = 0;               // how many of the lowest never change

  [[nodiscard]] const fs::path& top() const { return folders.back(); }
  [[nodiscard]] Shown at(const fs::path& path) const;
  // The file on the host; empty if there is none.
  [[nodiscard]] fs::path find(const fs::path& path) const;

  // The files of the top, and an empty state for each lower one that it removes.
  [[nodiscard]] Listing changes() const;

  // Removes what is there, makes the folders above it, and returns where to write the new file.
  [[nodiscard]] fs::path make_way(const fs::path& path) const;
  void make_folder(const fs::path& path) const;
  void remove(const fs::path& path) const;
  // Marks a file as just edited, if it is there.
  void touch(const fs::path& path) const;

 private:
  // What would show at `path` if the top had nothing of that name.
  [[nodiscard]] Shown beneath(const fs::path& path) const;
};

bool is_mark_of_removal(const FileState& state);
void mark_as_removed(const std::string& path);
// An overlay marks a folder that was emptied and made again, so that the layers below do not show through.
void copy_opacity(const std::string& from, const std::string& to);

}  // namespace arbor
