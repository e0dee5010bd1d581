#pragma once

#include <map>
#include <vector>

#include "base/files.h"
#include "base/text.h"

// Starting a program of the host's with nothing around it. Commands of the user's go through Process.
namespace arbor {

// Takes over `fd`, and moves it above the numbers that a child's descriptors get.
Descriptor out_of_the_way(int fd);

// A file that needs no disk space, out of the way and ready to be read.
Descriptor memory_file(std::string_view bytes);

// Returns the process's id. It leads a session of its own, and has only `descriptors`, numbered from 0.
int spawn(Strings words, const std::vector<int>& descriptors, const std::map<std::string, std::string>& variables = {});

}  // namespace arbor
