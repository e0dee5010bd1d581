#pragma once

#include <string>
#include <vector>

// What /proc says of the command's processes.
namespace arbor::init {

struct Task {
  int thread = 0;
  bool runnable = false;
  double cpu = 0;  // seconds so far
};

// Empty if the file has gone.
std::string read_proc(int pid, const std::string& name);

// Every process below this one, including those that have left its session.
std::vector<int> descendants();

// Whether the process or thread is one of those, or has gone.
bool is_ours(int pid);
// Whether one of them has that socket open.
bool holds_socket(const std::string& inode);
// Likewise the master of that pseudo-terminal.
bool holds_terminal(const std::string& number);

std::vector<Task> tasks_of(const std::vector<int>& processes);

// Bytes that no disk backs.
struct Memory {
  double own = 0;
  double shared = 0;  // which includes mapped files of memory disks
};

// Pages that several processes have, as after a fork, count once only if `precise`, which is slower.
Memory memory_of(const std::vector<int>& processes, bool precise);

void signal_all(int signal);

}  // namespace arbor::init
