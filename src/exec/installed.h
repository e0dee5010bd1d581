#pragma once

#include "exec/git.h"

// An installed Python package is grafted into the sources as a root is, but has no repository: its version is a git
// tree that is made from its files, and can be made again for as long as they stay the same.
namespace arbor {

// By their paths in the package. Throws a usage Error if it is not installed.
struct InstalledFiles {
  explicit InstalledFiles(const SourceRoot& package);

  Strings sources;     // which go into the tree
  Strings borrowed;    // large files, links and secrets, which are only mounted
  std::string digest;  // of the borrowed files' names and sizes
};

// Stores the package's sources in `main`, and returns their tree.
std::string store_installed(const SourceRoot& package, const Repository& main);

// The Python that the package was installed for; empty if its place does not tell.
fs::path python_of(const SourceRoot& package);

}  // namespace arbor
