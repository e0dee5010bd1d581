#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

namespace arbor::init {

// Samples where the command's threads are, by briefly tracing them. That needs no privilege, no hardware counter and
// no help from the program, so it also works for static binaries.
//
// Arbor unwinds the stacks afterwards. Of a stack, that needs only the words that point to code or further up the
// stack.
class Sampler {
 public:
  // Asks each thread that is on a core to stop.
  void interrupt_all();
  // Notes where a stopped thread is, and lets it go on. `status` is from wait().
  void on_stop(int thread, int status);
  // A line "F NUMBER PATH" for each mapped file, and then a line "S PC FP LINK AT=WORD..." for each sample. A word or a
  // register is "NUMBER:OFFSET" if it points into that file's code, its distance from the stack pointer if it points up
  // the stack, and else "-". AT is such a distance too.
  [[nodiscard]] std::string text() const;

 private:
  void keep(std::string sample);

  std::map<std::string, size_t> m_files;
  std::vector<std::string> m_samples;
  size_t m_bytes = 0;
  size_t m_taken = 0;
  size_t m_stride = 1;  // one of so many samples is kept
};

}  // namespace arbor::init
