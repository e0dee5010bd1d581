// Reaches the benchmark wherever a script or a makefile starts it: adds a tool's flags, and puts the watcher on
// Python's path.

#include <dlfcn.h>
#include <fnmatch.h>
#include <spawn.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <string>
#include <vector>

#include "workload/command/watch/words.h"

namespace arbor::watch {
namespace {

// Each is a pattern for an argument, and the flags for a command that has one.
const std::vector<Words>& rules() {
  static const std::vector<Words> all = words_by_line(variable("ARBOR_ADDED_FLAGS"));
  return all;
}

// The arguments of a command that is about to start, with the flags of the first rule that applies.
class Arguments {
 public:
  explicit Arguments(char* const* given) : m_given(given) {
    for (const Words& rule : rules()) {
      for (char* const* argument = given; *argument != nullptr; ++argument) {
        if (fnmatch(rule[0].c_str(), *argument, 0) != 0) continue;
        add(rule, argument + 1);
        return;
      }
    }
  }

  [[nodiscard]] char* const* get() const { return m_changed.empty() ? m_given : m_changed.data(); }

 private:
  void add(const Words& rule, char* const* rest) {
    m_changed.assign(m_given, rest);
    for (; *rest != nullptr; ++rest) {
      const std::string_view argument = *rest;
      const bool is_added =
          argument.starts_with('-') && std::find(rule.begin() + 1, rule.end(), argument) != rule.end();
      if (!is_added) {
        m_changed.push_back(*rest);
      } else if (argument.find('=') == std::string_view::npos && rest[1] != nullptr) {
        ++rest;  // its value
      }
    }
    // NOLINTNEXTLINE(cppcoreguidelines-pro-type-const-cast): exec does not write to them
    for (size_t i = 1; i < rule.size(); ++i) m_changed.push_back(const_cast<char*>(rule[i].c_str()));
    m_changed.push_back(nullptr);
  }

  char* const* m_given;
  std::vector<char*> m_changed;
};

template <typename Function>
Function* next(Function* /*ours*/, const char* name) {
  return reinterpret_cast<Function*>(dlsym(RTLD_NEXT, name));
}

// A command may set PYTHONPATH for itself, so the folder with Arbor's sitecustomize is added as each program starts.
[[gnu::constructor]] void start() {
  rules();  // now, and not in a child of vfork
  const std::string folder = variable("ARBOR_PYTHON_FIRST");
  const std::string path = variable("PYTHONPATH");
  if (!path.starts_with(folder)) setenv("PYTHONPATH", (path.empty() ? folder : folder + ":" + path).c_str(), 1);
}

}  // namespace
}  // namespace arbor::watch

using arbor::watch::Arguments;
using arbor::watch::next;

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
extern "C" {

int execve(const char* path, char* const* arguments, char* const* environment) noexcept {
  return next(execve, "execve")(path, Arguments(arguments).get(), environment);
}

int execv(const char* path, char* const* arguments) noexcept {
  return next(execv, "execv")(path, Arguments(arguments).get());
}

int execvp(const char* name, char* const* arguments) noexcept {
  return next(execvp, "execvp")(name, Arguments(arguments).get());
}

int posix_spawn(pid_t* child, const char* path, const posix_spawn_file_actions_t* actions,
                const posix_spawnattr_t* attributes, char* const* arguments, char* const* environment) {
  return next(posix_spawn, "posix_spawn")(child, path, actions, attributes, Arguments(arguments).get(), environment);
}

int posix_spawnp(pid_t* child, const char* name, const posix_spawn_file_actions_t* actions,
                 const posix_spawnattr_t* attributes, char* const* arguments, char* const* environment) {
  return next(posix_spawnp, "posix_spawnp")(child, name, actions, attributes, Arguments(arguments).get(), environment);
}
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
