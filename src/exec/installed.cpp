#include "exec/installed.h"

#include <re2/re2.h>
#include <sys/stat.h>

#include "base/error.h"
#include "exec/mirror.h"
#include "exec/private_files.h"

namespace arbor {

InstalledFiles::InstalledFiles(const SourceRoot& package) {
  constexpr int64_t k_largest_source = 1'000'000;
  if (std::error_code absent; !fs::is_directory(package.path, absent)) {
    throw Error(
        Fault::usage,
        "packages under [target] names {0}, but the Python of your commands has no folder of that name. Install "
        "it first, or give its folder, as in packages = {{ {0} = \"env/lib/python3.12/site-packages/{0}\" }}. "
        "If it is installed in editable mode, add its repository to roots instead",
        package.name);
  }
  std::string sizes;
  for (const auto& [path, state] : list_files(package.path)) {
    std::error_code dangling;
    if (RE2::PartialMatch(path, R"((^|/)(__pycache__|\.git)(/|$)|\n)") ||
        !fs::exists(fs::path(package.path) / path, dangling))
      continue;
    const bool is_source = S_ISREG(state.mode) && state.size <= k_largest_source && !has_private_name(path);
    (is_source ? sources : borrowed).push_back(path);
    if (!is_source) sizes += fmt::format("{} {}\n", path, state.size);
  }
  digest = arbor::digest(sizes);
}

std::string store_installed(const SourceRoot& package, const Repository& main) {
  FileContents contents;
  Strings executables;
  for (const std::string& path : InstalledFiles(package).sources) {
    const fs::path file = fs::path(package.path) / path;
    contents[path] = read_user_file(file, SIZE_MAX - 1);
    if ((fs::status(file).permissions() & fs::perms::owner_exec) != fs::perms::none) executables.push_back(path);
  }
  return main.with_files(main.empty_tree(), contents, executables);
}

fs::path python_of(const SourceRoot& package) {
  std::string prefix, python;
  RE2::FullMatch(package.path, R"((.*)/lib(?:64)?/(python[\d.]+)/site-packages/\w+)", &prefix, &python);
  return find_program(python, prefix + "/bin");
}

}  // namespace arbor
