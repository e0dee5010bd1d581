#pragma once

#include <functional>
#include <memory>
#include <string>

#include "base/files.h"

namespace arbor {

inline bool is_gzipped(std::string_view bytes) {
  return bytes.starts_with("\x1f\x8b");
}

// Bytes a piece at a time, unpacked if they are gzipped, so that a large file need not fit in memory.
class ByteStream {
 public:
  // `bytes` must outlive it.
  explicit ByteStream(std::string_view bytes);
  // Throws a usage Error if the user's file cannot be opened.
  static ByteStream of_file(const fs::path& path);
  ByteStream(ByteStream&&) noexcept;
  ~ByteStream();

  // Appends the next piece to `text`. False at the end, which may be a fault.
  bool append_to(std::string& text);
  // Why it ended early; empty if it did not.
  [[nodiscard]] const std::string& fault() const { return m_fault; }

 private:
  using Source = std::function<std::string()>;  // the next piece; empty at the end
  struct Gzip;
  explicit ByteStream(Source source);

  Source m_source;
  std::string m_first;  // read to tell the format, and not yet handed on
  std::unique_ptr<Gzip> m_gzip;
  std::string m_fault;
};

}  // namespace arbor
