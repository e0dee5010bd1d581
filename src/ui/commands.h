#pragma once

#include <map>
#include <optional>

#include "base/text.h"

namespace arbor {

// What the command line said.
struct Arguments {
  std::string command;
  std::string config;
  bool json = false;

  std::optional<std::string> time;
  std::optional<uint64_t> seed;
  bool fresh = false;

  Strings patches, knobs;
  std::string from, title;

  bool all = false;
  std::string model, replay, record, label;
  std::string verb;  // of `kb`
  Strings words;
  std::map<std::string, std::string> load;  // by the keys of [load]; empty where none was given
  std::string subject;                      // the node, file or folder that the command is about
};

struct Answer {
  std::string text;  // for standard output
  int status = 0;
};

// Throws Error where the command fails.
Answer execute(const Arguments& arguments);

}  // namespace arbor
