#pragma once

#include <string>
#include <tl/expected.hpp>

#include "base/byte_stream.h"
#include "profile/call_stacks.h"

namespace arbor {

constexpr size_t k_largest_profile = 1'000'000'000;  // unpacked; a trace may be larger
constexpr std::string_view k_known_profiles =
    "folded stacks (`main;work;leaf 12`), the output of `perf script`, a pprof profile, a PyTorch/Kineto trace, or the "
    "CSV of nsys, ncu or rocprof";

// The error says what was expected.
using ParsedProfile = tl::expected<Profile, std::string>;

// Any of those, gzipped or not, told apart by content.
ParsedProfile read_profile(ByteStream bytes, const ProjectFiles& project = {});
inline ParsedProfile read_profile(std::string_view bytes, const ProjectFiles& project = {}) {
  return read_profile(ByteStream(bytes), project);
}

}  // namespace arbor
