#include "profile/readers.h"

#include <fmt/format.h>
#include <re2/re2.h>

#include <algorithm>

#include "base/text.h"
#include "base/units.h"
#include "profile/kernel_tables.h"
#include "profile/kineto.h"
#include "profile/pprof.h"
#include "profile/stacks.h"

namespace arbor {
namespace {

// How to get something that can be read out of a tool's own format; empty for any other.
std::string conversion_for(std::string_view start) {
  if (start.starts_with("PERFILE")) return "it is perf's own binary format; expected the text of `perf script -i FILE`";
  if (start.starts_with("SQLite format"))
    return "it is an SQLite file; expected CSV, from `nsys stats --format csv` or `rocprofv3 --output-format csv`";
  if (start.starts_with("NVIDIA Tegra"))
    return "it is nsys's own format; expected the CSV of `nsys stats --report cuda_gpu_kern_sum --format csv FILE`";
  return start.starts_with("NVR") && contains(start.substr(0, 8), std::string_view("\0", 1))
             ? "it is ncu's own format; expected the CSV of `ncu --import FILE --csv`"
             : "";
}

bool is_binary(std::string_view start) {
  return std::ranges::any_of(start.substr(0, 64), [](char c) {
    return static_cast<unsigned char>(c) < ' ' && !contains("\t\n\r\x1b", {&c, 1});
  });
}

bool is_json(std::string_view start) {
  static const RE2 opening(R"(^(\xEF\xBB\xBF)?\s*(\{\s*("|\}|$)|\[\s*(\{|\]|$)))", RE2::Latin1);
  return RE2::PartialMatch(std::string(start.substr(0, 1000)), opening);
}

}  // namespace

ParsedProfile read_profile(ByteStream bytes, const ProjectFiles& project) {
  std::string text;
  while (text.size() < 1000 && bytes.append_to(text)) {
  }
  if (const std::string conversion = conversion_for(text); !conversion.empty()) return tl::unexpected(conversion);
  if (is_json(text)) return read_trace(std::move(text), bytes);
  while (bytes.append_to(text)) {
    if (text.size() > k_largest_profile)
      return tl::unexpected(fmt::format("it is over {}; expected a shorter profile", format_bytes(k_largest_profile)));
  }
  if (!bytes.fault().empty()) return tl::unexpected(bytes.fault());
  text.erase(0, text.size() - without_bom(text).size());
  if (is_binary(text))
    return read_pprof(text, project).map_error([](const std::string& why) {
      return fmt::format("{}. Arbor reads {}", why, k_known_profiles);
    });
  const auto table = read_kernel_table(text);
  return table ? *table : read_stacks(text, project);
}

}  // namespace arbor
