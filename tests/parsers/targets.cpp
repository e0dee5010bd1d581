#include "parsers/targets.h"

#include <utf8.h>
#include <zlib.h>

#include <algorithm>

#include "support/temporary_folder.h"

namespace arbor::parsers {

const ParserTargets& all_targets() {
  static const ParserTargets all = [] {
    ParserTargets targets;
    for (const auto part :
         {text_targets, configuration_targets, build_file_targets, output_targets, model_targets, record_targets}) {
      for (const ParserTarget& target : part()) targets.push_back(target);
    }
    return targets;
  }();
  return all;
}

bool check(const ParserTarget& target, const std::string& input) try {
  return target.read(input);
} catch (const Error& error) {
  const std::string_view message = error.what();
  REQUIRE(!trim(message).empty() && message.size() < 4000);
  return false;
}

void require(bool holds, const char* property, const char* file, int line) {
  if (!holds) throw BrokenProperty(fmt::format("{}:{}: {}", file, line, property));
}

Strings fields_of(std::string_view input, size_t count) {
  Strings fields;
  while (fields.size() + 1 < count) {
    fields.emplace_back(input.substr(0, input.find('\f')));
    input.remove_prefix(std::min(fields.back().size() + 1, input.size()));
  }
  fields.emplace_back(input);
  return fields;
}

fs::path scratch_file(const std::string& name, std::string_view bytes) {
  static const TemporaryFolder folder;
  fs::path path = folder.path() / name;
  fs::remove(path);  // some file systems flush a file that replaces another
  write_file(path, bytes);
  return path;
}

bool is_utf8(std::string_view text) {
  return utf8::is_valid(text.begin(), text.end());
}

bool is_plain_text(std::string_view text) {
  return is_utf8(text) && !contains(text, "\r") && !text.starts_with("\xEF\xBB\xBF");
}

std::string with_crlf(const std::string& text) {
  return replace_all(text, "\n", "\r\n");
}

std::string gzipped(std::string_view bytes) {
  z_stream state{};
  deflateInit2(&state, Z_BEST_SPEED, Z_DEFLATED, MAX_WBITS + 16, 1, Z_DEFAULT_STRATEGY);
  std::string packed(deflateBound(&state, bytes.size()), '\0');
  state.next_in = reinterpret_cast<Bytef*>(const_cast<char*>(bytes.data()));
  state.avail_in = static_cast<uInt>(bytes.size());
  state.next_out = reinterpret_cast<Bytef*>(packed.data());
  state.avail_out = static_cast<uInt>(packed.size());
  const int result = deflate(&state, Z_FINISH);
  packed.resize(state.total_out);
  deflateEnd(&state);
  REQUIRE(result == Z_STREAM_END);
  return packed;
}

}  // namespace arbor::parsers
