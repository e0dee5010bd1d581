#pragma once

#include <functional>
#include <optional>

#include "base/files.h"
#include "store/candidate.h"

// Writing flags and variables into the text of a project's own files. Each edit replaces the one before it.
namespace arbor {

using TextEdit = std::function<std::string(const std::string& text)>;

struct FileEdit {
  std::string path;
  TextEdit edit;
};

// The ways to get C and C++ flags into each of these files, the tidiest first. "{profile}" in a flag stands for
// `profile_folder`, which like the paths starts from the repository's root.
std::vector<FileEdit> ways_to_add_flags(const Strings& paths, const Strings& flags, const std::string& profile_folder);

// Adds `flags` to each call of a C or C++ compiler in a script or a makefile.
std::string with_flags_in_lines(const std::string& text, const std::string& flags);

// Whether a value can be written into a script, a makefile or a TOML string as it is.
bool needs_no_quoting(const std::string& value);
bool is_makefile(const std::string& path);

// Sets each variable at the top of a shell script or a makefile, unless its caller has. LD_PRELOAD is added to.
FileEdit exporting(const std::string& path, const Environment& variables);

// `value` is TOML. Nothing if the file is too unusual for the key to be set safely.
std::optional<std::string> with_toml_key(const std::string& text, const std::string& table, const std::string& key,
                                         const std::string& value);

}  // namespace arbor
