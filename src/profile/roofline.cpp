#include "profile/roofline.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "base/units.h"

namespace arbor {
namespace {

// Below this share of both roofs, a kernel is waiting on dependent instructions or on misses, and not on either roof.
constexpr double k_near_a_roof = 0.25;
// Peaks are measured on a machine that may be busy, and a better algorithm may need fewer operations than were stated.
constexpr double k_benefit_of_doubt = 4;

struct Shape {
  std::string name;
  double seconds = 0;
  double flops = 0;
  double bytes = 0;
  double compute = 0;
  double memory = 0;
  double launch = 0;

  [[nodiscard]] double share() const { return std::max(compute, memory) / seconds; }

  [[nodiscard]] Bound bound() const {
    if (share() < k_near_a_roof || launch > seconds / 2) return Bound::latency;
    return compute > memory ? Bound::compute : Bound::memory;
  }
};

std::vector<Shape> shapes_in(const Metrics& metrics, const Metrics& floors) {
  std::vector<Shape> shapes;
  for (const auto& [name, seconds] : metrics) {
    if (!name.ends_with("/seconds") || seconds <= 0) continue;
    const std::string shape = name.substr(0, name.rfind('/'));
    const auto floor = [&](const char* field) {
      const auto found = floors.find(shape + "/" + field);
      return found == floors.end() ? 0 : found->second;
    };
    const Shape read{shape,
                     seconds,
                     floor("flops"),
                     floor("bytes"),
                     floor("compute_seconds"),
                     floor("memory_seconds"),
                     floor("launch_seconds")};
    if (read.share() > 0) shapes.push_back(read);
  }
  return shapes;
}

std::string line_for(const Shape& shape) {
  std::string line = fmt::format("{}: {:.4g} ms a call, {}", shape.name, 1e3 * shape.seconds, name_of(shape.bound()));
  if (shape.compute > 0)
    line +=
        fmt::format("; {:.3g} of {:.3g} GFLOP/s", shape.flops / shape.seconds / 1e9, shape.flops / shape.compute / 1e9);
  if (shape.memory > 0)
    line += fmt::format("; {:.3g} of {:.3g} GB/s", shape.bytes / shape.seconds / 1e9, shape.bytes / shape.memory / 1e9);
  if (shape.launch > shape.seconds / 10) line += fmt::format("; a bare call takes {:.3g} ms", 1e3 * shape.launch);
  return line;
}

}  // namespace

std::optional<Roofline> roofline_of(const Metrics& metrics, const Metrics& floors) {
  const std::vector<Shape> shapes = shapes_in(metrics, floors);
  if (shapes.empty()) return std::nullopt;
  // The shape with the most to gain decides.
  Roofline roofline{
      .bound = std::ranges::min(shapes, {}, &Shape::share).bound(), .share = 1, .source = "measured peaks"};
  for (const Shape& shape : shapes) {
    roofline.share *= std::pow(shape.share(), 1 / static_cast<double>(shapes.size()));
    roofline.details.push_back(line_for(shape));
  }
  return roofline;
}

std::optional<std::string> beyond_hardware(const Metrics& metrics, const Metrics& floors) {
  for (const Shape& shape : shapes_in(metrics, floors)) {
    if (shape.share() <= k_benefit_of_doubt) continue;
    return fmt::format("{} ran {:.3g} times as fast as this machine can {}", shape.name, shape.share(),
                       shape.compute > shape.memory ? "do its operations" : "move its data");
  }
  return std::nullopt;
}

Roofline roofline_of(const Counters& counters) {
  // ncu's own rules draw the line at 60%.
  const double nearest = std::max(counters.compute, counters.memory);
  const Bound bound = nearest >= 60 ? (counters.compute > counters.memory ? Bound::compute : Bound::memory)
                      : counters.occupancy.value_or(100) < 40 ? Bound::occupancy
                                                              : Bound::latency;
  return {bound,
          nearest / 100,
          "ncu",
          {fmt::format("{:.0f}% of the peak in compute and {:.0f}% in memory{}", counters.compute, counters.memory,
                       counters.occupancy ? fmt::format(", at an occupancy of {:.0f}%", *counters.occupancy) : "")}};
}

}  // namespace arbor
