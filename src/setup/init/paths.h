#pragma once

#include "base/text.h"

// Paths of a repository as text, and lists of them.
namespace arbor {

std::string folder_of(const std::string& path);  // empty at the root
std::string file_name(const std::string& path);
std::string stem_of(const std::string& path);
// With no "." or "..", and no slash at its end. Empty for the root.
std::string joined(const std::string& folder, const std::string& path);
size_t depth_of(const std::string& path);

// What a path, or the name of a target, says of its purpose.
bool is_test_name(const std::string& path);
bool is_benchmark_name(const std::string& path);
// Examples, documentation, other people's code and hidden folders.
bool is_aside(const std::string& path);

void add_once(Strings& list, const std::string& item);
void add_each_once(Strings& list, const Strings& items);

}  // namespace arbor
