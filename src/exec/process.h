#pragma once

#include <functional>
#include <mutex>

#include "base/files.h"
#include "exec/init/protocol.h"
#include "store/candidate.h"

namespace arbor {

using Ending = init::Ending;

using Confinement = init::Confinement;

// A folder as a command sees it.
struct Mount {
  using Kind = init::MountKind;
  Kind kind = Kind::read_only;
  std::vector<fs::path> sources;
  fs::path target;
};

// What confines a job. Paths must have no links in them.
struct Walls {
  Confinement kind = Confinement::none;
  bool has_network = true;               // the host's
  std::vector<Mount> mounts;             // in namespaces
  Strings readable, writable, listable;  // under Landlock
  int open_port = 0;                     // on the host's loopback, which Landlock lets it connect to
  Strings shared;     // folders with hard links to the user's data, which is copied before the job changes it
  std::string spill;  // a folder for the layers that vanish, if the kernel cannot keep them in memory

  [[nodiscard]] bool has_own_loopback() const { return kind == Confinement::namespaces && !has_network; }
};

struct Job {
  Strings arguments;  // the first is the program's path
  Environment environment;
  fs::path folder = "/";
  std::string input;
  Walls walls;
  double seconds = 3600;
  double memory = 1e18;
  double output = 1e9;  // bytes, for standard output and error together
  std::string collect;  // a file to hand back; one left from before is removed first
  double collect_bytes = 1e9;
  double sample_interval = 0;
  int cores = 0;
  bool is_service = false;      // it lasts while anything that it started does, and only the end of its output is kept
  std::string stop;             // a shell command that is run last, however it or Arbor ends
  Strings watched;              // folders whose newly written files are handed back, with those in new subfolders
  bool watches_deeply = false;  // and with those in old subfolders
};

struct Finished : init::Report {
  std::string out, err;
  std::string artifact;                        // the collected file, or the samples
  std::map<std::string, std::string> written;  // in the watched folders, by path; a digest stands for a large file

  [[nodiscard]] bool succeeded() const { return ending == Ending::exited && code == 0; }
};

// A command under arbor-init. Nothing of it outlives this object, or Arbor itself, however that ends.
// Each call throws Error when the user interrupts, or when the machine cannot start it.
class Process {
 public:
  // Returns with the sandbox made and the command not yet started.
  explicit Process(const Job& job);
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;
  ~Process();

  // Lets it run for `slice` seconds and stops it again; 0 runs it to its end. False once it has ended.
  bool advance(double slice);
  // Lets it run until `should_stop`, which is asked a few times a second, and then stops it. As advance() otherwise.
  bool advance_until(const std::function<bool()>& should_stop);

  // Lets it run, and returns at once. Call is_running() often meanwhile, which takes in its output.
  void resume(double sample_interval = 0);
  bool is_running();
  // Stops it where it is. False if it has ended.
  bool pause();
  // As of the last pause.
  [[nodiscard]] const Finished& state() const { return m_result; }
  // What was sampled up to the last pause.
  std::string take_samples();

  // An unconnected TCP socket in its network; none once it has ended. Any thread may call this.
  Descriptor open_socket();

  Finished finish();

 private:
  void await_report(std::function<bool()> should_stop = {});
  void drain(const Descriptor& pipe, std::string& text);
  void end();

  Descriptor m_control, m_out, m_err, m_artifact, m_sockets;
  std::mutex m_sockets_mutex;
  Finished m_result;
  double m_output_limit;
  bool m_keeps_only_tail;
  bool m_is_resumed = false;
  int m_pid = 0;
};

Finished run(const Job& job);

// This process's own environment.
Environment host_environment();

int available_cores();

}  // namespace arbor
