#pragma once

#include <optional>

#include "base/files.h"

namespace arbor {

// The right to run candidates in a repository. One holder at a time keeps the tree to one writer and the timed cores to
// one user. The kernel lets go of it when the holder ends, however that happens.
class Lock {
 public:
  struct Holder {
    std::string campaign;
    std::string description;  // "`arbor run` (process 123 on host, since 10:04)"
    std::string command;
  };

  // Nothing if another holds it.
  static std::optional<Lock> take(const fs::path& state_folder, const std::string& campaign,
                                  const std::string& command);

  // Looks without taking, so it never turns a new holder away.
  static std::optional<Holder> holder(const fs::path& state_folder);

 private:
  explicit Lock(Descriptor file) : m_file(std::move(file)) {}

  Descriptor m_file;
};

}  // namespace arbor
