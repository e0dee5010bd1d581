#include "base/byte_stream.h"

#include <zlib.h>

#include "base/interrupt.h"

namespace arbor {
namespace {

constexpr size_t k_piece = 1 << 20;

}  // namespace

struct ByteStream::Gzip {
  Gzip() { inflateInit2(&state, MAX_WBITS + 16); }
  Gzip(const Gzip&) = delete;
  ~Gzip() { inflateEnd(&state); }

  z_stream state{};
  bool is_between_members = false;
};

ByteStream::ByteStream(std::function<std::string()> source) : m_source(std::move(source)), m_raw(m_source()) {
  if (is_gzipped(m_raw)) m_gzip = std::make_unique<Gzip>();
}

ByteStream::ByteStream(std::string_view bytes)
    : ByteStream(std::function<std::string()>([bytes]() mutable {
        std::string piece(bytes.substr(0, k_piece));
        bytes.remove_prefix(piece.size());
        return piece;
      })) {}

ByteStream ByteStream::of_file(const fs::path& path) {
  const auto file = std::make_shared<Descriptor>(open_user_file(path));
  return ByteStream(std::function<std::string()>([file] { return read_all(*file, k_piece); }));
}

ByteStream::ByteStream(ByteStream&&) noexcept = default;
ByteStream::~ByteStream() = default;

bool ByteStream::append_to(std::string& text) {
  stop_if_interrupted();
  if (m_raw.empty()) m_raw = m_source();
  if (m_gzip) return m_fault.empty() && unpack_to(text);
  text += m_raw;
  return !std::exchange(m_raw, "").empty();
}

bool ByteStream::unpack_to(std::string& text) {
  if (m_raw.empty() && m_gzip->is_between_members) return false;
  z_stream& state = m_gzip->state;
  const size_t before = text.size();
  text.resize(before + 4 * k_piece);
  state.next_in = reinterpret_cast<Bytef*>(m_raw.data());
  state.avail_in = static_cast<uInt>(m_raw.size());
  state.next_out = reinterpret_cast<Bytef*>(text.data() + before);
  state.avail_out = 4 * k_piece;
  int result = Z_OK;
  do {  // a file may have many short members
    result = inflate(&state, Z_NO_FLUSH);
    if (result == Z_STREAM_END) inflateReset(&state);
  } while (result == Z_STREAM_END && state.avail_in > 0 && state.avail_out > 0);
  text.resize(text.size() - state.avail_out);
  m_raw.erase(0, m_raw.size() - state.avail_in);
  m_gzip->is_between_members = result == Z_STREAM_END;
  if (result != Z_OK && result != Z_STREAM_END)
    m_fault = result == Z_BUF_ERROR ? "it is cut off; expected the rest of a gzip file"
                                    : "it is damaged; expected a gzip file";
  return m_fault.empty();
}

}  // namespace arbor
