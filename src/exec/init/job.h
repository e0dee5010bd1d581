#pragma once

#include <functional>
#include <string>
#include <vector>

#include "exec/init/protocol.h"

namespace arbor::init {

struct Mount {
  MountKind kind;
  std::string target;
  std::vector<std::string> sources;
};

// The command, as Arbor described it. The pointers lead into `items`.
struct Job {
  JobHeader header;
  std::string items;
  std::vector<char*> arguments, variables, watched;
  std::vector<Mount> mounts;
  std::vector<std::string> readable, writable, listable, shared;
  std::string spill;
  const char* folder = ".";
  const char* collect = nullptr;
  const char* stop = nullptr;
};

bool read_job(Job& job);

// Runs `arguments`, which end in a null, in a child with the job's variables, after `confine`. Returns its id.
int start_child(const char* const* arguments, const Job& job, const std::function<void()>& confine);

}  // namespace arbor::init
