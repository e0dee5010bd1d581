#include "base/byte_stream.h"

#include <boost/iostreams/concepts.hpp>
#include <boost/iostreams/filter/gzip.hpp>
#include <utility>

#include "base/interrupt.h"

namespace arbor {
namespace {

constexpr size_t k_piece = 1 << 20;

}  // namespace

// Also the source that the decompressor reads from.
struct ByteStream::Gzip : boost::iostreams::source {
  Gzip(std::string first, Source rest) : piece(std::move(first)), next_piece(std::move(rest)) {}

  std::streamsize read(char* bytes, std::streamsize most) {
    if (used == piece.size()) {
      stop_if_interrupted();
      piece = next_piece();
      used = 0;
    }
    const size_t count = piece.copy(bytes, static_cast<size_t>(most), used);
    used += count;
    return count == 0 ? -1 : static_cast<std::streamsize>(count);
  }

  std::string piece;
  size_t used = 0;
  Source next_piece;
  boost::iostreams::gzip_decompressor decompressor;
};

ByteStream::ByteStream(Source source) : m_source(std::move(source)), m_first(m_source()) {
  if (is_gzipped(m_first)) m_gzip = std::make_unique<Gzip>(std::move(m_first), std::move(m_source));
}

ByteStream::ByteStream(std::string_view bytes)
    : ByteStream(Source([bytes]() mutable {
        std::string piece(bytes.substr(0, k_piece));
        bytes.remove_prefix(piece.size());
        return piece;
      })) {}

ByteStream ByteStream::of_file(const fs::path& path) {
  const auto file = std::make_shared<Descriptor>(open_user_file(path));
  return ByteStream(Source([file] { return read_all(*file, k_piece); }));
}

ByteStream::ByteStream(ByteStream&&) noexcept = default;
ByteStream::~ByteStream() = default;

bool ByteStream::append_to(std::string& text) {
  stop_if_interrupted();
  const size_t before = text.size();
  if (!m_gzip) {
    text += m_first.empty() ? m_source() : std::exchange(m_first, "");
  } else if (m_fault.empty()) {
    text.resize(before + k_piece);
    std::streamsize count = 0;
    try {
      while (count == 0) count = m_gzip->decompressor.read(*m_gzip, text.data() + before, k_piece);
    } catch (const boost::iostreams::gzip_error&) {
      m_fault = m_gzip->piece.empty() ? "it is cut off; expected the rest of a gzip file"
                                      : "it is damaged; expected a gzip file";
    }
    text.resize(before + static_cast<size_t>(std::max<std::streamsize>(count, 0)));
  }
  return text.size() > before;
}

}  // namespace arbor
