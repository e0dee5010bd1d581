#pragma once

#include <memory>

#include "workload/formats/cases.h"

namespace arbor {

// Reads what one benchmark tool prints for people.
class ConsoleReader {
 public:
  ConsoleReader() = default;
  ConsoleReader(const ConsoleReader&) = delete;
  ConsoleReader& operator=(const ConsoleReader&) = delete;
  virtual ~ConsoleReader() = default;

  // Give it each line in turn. True if the line was a result, and says nothing else.
  virtual bool take(std::string_view line, Cases& cases) = 0;
  // After the last line.
  virtual void finish(Cases& /*cases*/) {}
};

using ConsoleReaders = std::vector<std::unique_ptr<ConsoleReader>>;

// For the tools that print a line or a few to each result: `go test -bench`, criterion, Rust's #[bench] and hyperfine.
ConsoleReaders line_readers();

// For those that print a table: Google Benchmark, JMH, pytest-benchmark, llama-bench, and vLLM's and SGLang's.
ConsoleReaders table_readers();

}  // namespace arbor
