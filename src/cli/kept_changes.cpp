#include "cli/kept_changes.h"

#include <fmt/format.h>

#include <algorithm>
#include <span>

#include "base/secrets.h"
#include "base/text.h"
#include "cli/views.h"

namespace arbor {
namespace {

constexpr size_t k_most_kept_changes = 20;

// At the end of a line, since half of a secret would no longer be recognised.
void shorten_diff(KeptChange& change, size_t bytes) {
  if (change.diff.size() <= bytes) return;
  const size_t end = std::string_view(change.diff).substr(0, bytes).rfind('\n') + 1;  // 0 if there is none
  change.lines_left_out = std::ssize(lines_of(std::string_view(change.diff).substr(end)));
  change.diff.resize(end);
}

}  // namespace

std::vector<KeptChange> kept_changes(const Summary& summary, size_t diff_bytes) {
  std::vector<KeptChange> changes;
  for (const Keep& keep : std::span(summary.keeps).last(std::min(summary.keeps.size(), k_most_kept_changes))) {
    KeptChange change{.node = keep.node,
                      .title = title_of(keep, summary.kept.at(keep.node)),
                      .diff = printable(redacted(join(keep.change.patches, "")))};
    for (const auto& [name, value] : keep.change.knobs)
      change.settings.push_back(fmt::format("{}={}", name, shell_quote(value)));
    for (const auto& [group, setting] : keep.change.settings) change.settings.push_back(usage_line(setting));
    changes.push_back(change);
  }
  // Shortest first, so that what one leaves of its share goes to the longer ones.
  std::vector<KeptChange*> by_size;
  by_size.reserve(changes.size());
  for (KeptChange& change : changes) by_size.push_back(&change);
  std::ranges::stable_sort(by_size, {}, [](const KeptChange* change) { return change->diff.size(); });
  for (size_t i = 0; i < by_size.size(); ++i) {
    shorten_diff(*by_size[i], diff_bytes / (by_size.size() - i));
    diff_bytes -= by_size[i]->diff.size();
  }
  return changes;
}

}  // namespace arbor
