#pragma once

#include "exec/git.h"
#include "store/records.h"

namespace arbor {

// Where a function of the profile is written.
struct Definition {
  std::string path;
  size_t first_line = 0;
  size_t last_line = 0;

  bool operator==(const Definition&) const = default;
};

// By its name. Editable files are preferred, and among namesakes the one that `profile` points to.
std::optional<Definition> find_definition(const std::string& function, const Repository& repository,
                                          const std::string& tree, const Spec& spec, const Profile& profile = {});

// The identifier in a profile's name: "run" in "ns::Box<int>::run(int) const" and in "run (app.py)".
std::string identifier_in(const std::string& function);
// The function of that name, or of any if it is empty, in one file that is nearest to the line `near`.
std::optional<Definition> definition_in(const std::string& path, const std::string& text, const std::string& name,
                                        size_t near = 0);

// Whether it has enough samples to go by, or is the user's own.
bool is_telling(const Profile& profile);

// A function's share of the run, if the profile shows it.
std::optional<double> share_in(const Profile& profile, const std::string& function);

}  // namespace arbor
