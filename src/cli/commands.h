#pragma once

#include <map>
#include <optional>

#include "base/error.h"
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

  std::optional<std::string> bench, build, check;
  Strings edit;
  bool force = false, schema = false, no_sandbox = false;

  Strings patches, knobs;
  std::string from, title;

  std::optional<int> port;
  bool all = false;
  bool clear = false;
  bool markdown = false, csv = false;
  std::string base, head, comment;  // of `compare`; the last is what its --markdown names
  bool ignores_output = false;
  std::optional<std::string> avoid;
  std::optional<int64_t> lift;
  std::string why;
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

constexpr int k_interrupted = 130;

inline int exit_status_of(const Error& error) {
  return error.fault() == Fault::usage ? 2 : error.fault() == Fault::interrupted ? k_interrupted : 3;
}

// What --time gave. Throws a usage Error if that is no time.
std::optional<double> seconds_of(const Arguments& arguments);

// Throws Error where the command fails.
Answer execute(const Arguments& arguments);

}  // namespace arbor
