#include "exec/gpu_pool.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <algorithm>
#include <random>

#include "base/clock.h"
#include "base/error.h"
#include "base/interrupt.h"
#include "base/units.h"

namespace arbor {
namespace {

constexpr double k_trifle = 256e6;  // bytes, by which a desktop or the driver may move

// In /tmp whatever TMPDIR says, as all users of the machine must agree on the place.
Descriptor try_lock(const Gpu& gpu) {
  const std::string path = fmt::format("/tmp/arbor-gpu-{}.lock", digest(gpu.id));
  Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK));
  if (!file) file = Descriptor(open(path.c_str(), O_RDONLY | O_CREAT | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK, 0644));
  if (!file) throw system_error("lease a GPU through " + path);
  fchmod(file.get(), 0644);
  return flock(file.get(), LOCK_EX | LOCK_NB) == 0 ? std::move(file) : Descriptor();
}

bool is_visible(const Gpu& gpu, const Environment& variables) {
  for (const char* name : {"ROCR_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES", "CUDA_VISIBLE_DEVICES"}) {
    if (!variables.contains(name) || (gpu.device == "cuda" && *name != 'C')) continue;
    return std::ranges::any_of(split(variables.at(name), ", "), [&](std::string_view item) {
      return item == std::to_string(gpu.index) || (contains(item, "-") && gpu.id.starts_with(item));
    });
  }
  return true;
}

}  // namespace

void GpuLease::apply_to(Environment& variables) const {
  if (m_held.empty()) return;
  Strings indexes;
  for (const Held& held : m_held) indexes.push_back(held.gpu.selector());
  variables["ARBOR_GPUS"] = variables["CUDA_VISIBLE_DEVICES"] = join(indexes, ",");
  variables["CUDA_DEVICE_ORDER"] = "PCI_BUS_ID";  // the order of nvidia-smi
  variables.erase("ROCR_VISIBLE_DEVICES");        // HIP would count within it
  if (m_held[0].gpu.device == "rocm") variables["HIP_VISIBLE_DEVICES"] = join(indexes, ",");
}

std::vector<double> GpuLease::growth() const {
  std::vector<double> bytes;
  const std::vector<Gpu> present = m_held.empty() ? std::vector<Gpu>() : list_gpus();
  for (const Held& held : m_held) {
    const auto now = std::ranges::find(present, held.gpu.id, &Gpu::id);
    if (now == present.end())
      throw Error(Fault::machine, "GPU {} no longer answers. Put the machine right, and run again", held.gpu.index);
    bytes.push_back(now->used - held.gpu.used);
  }
  return bytes;
}

void GpuLease::keep_those_in_use() {
  if (m_held.size() < 2) return;
  const std::vector<double> bytes = growth();
  const auto most = std::ranges::max_element(bytes);
  std::vector<Held> used;
  for (size_t i = 0; i < bytes.size(); ++i) {
    // A library may open a small context on each GPU that it sees.
    if (&bytes[i] == &*most || bytes[i] > std::max(*most / 5, k_trifle)) used.push_back(std::move(m_held[i]));
  }
  m_held = std::move(used);
}

void GpuLease::await_release(double seconds) const {
  const SteadyClock clock;
  for (const double until = clock.now() + seconds; !m_held.empty(); pause_for(0.2)) {
    const std::vector<double> bytes = growth();
    const auto most = std::ranges::max_element(bytes);
    if (*most < k_trifle) return;
    if (clock.now() < until) continue;
    throw Error(Fault::machine,
                "GPU {} still holds {} more than before the server started, {} after its end. End what "
                "is using it, and run again",
                m_held[static_cast<size_t>(most - bytes.begin())].gpu.index, format_bytes(*most),
                format_duration(seconds));
  }
}

GpuPool::GpuPool(const Environment& variables) : m_gpus(list_gpus()) {
  std::erase_if(m_gpus, [&](const Gpu& gpu) { return !is_visible(gpu, variables); });
  const auto is_busy = [](const Gpu& gpu) { return gpu.used > 0.1 * gpu.memory; };
  if (!std::ranges::all_of(m_gpus, is_busy)) std::erase_if(m_gpus, is_busy);
}

std::optional<GpuLease> GpuPool::lease(size_t count) {
  GpuLease lease;
  if (m_gpus.empty()) return lease;
  // Whole groups of neighbours, which are the likeliest to share a fast link.
  const size_t groups = count == 0 ? 1 : std::max<size_t>(m_gpus.size() / count, 1);
  const size_t first = std::random_device()() % groups * count;
  for (size_t i = 0; i < m_gpus.size() && (count == 0 || lease.size() < count); ++i) {
    const Gpu& gpu = m_gpus[(first + i) % m_gpus.size()];
    if (Descriptor lock = try_lock(gpu)) lease.m_held.push_back({gpu, std::move(lock)});
  }
  if (lease.size() < std::max<size_t>(count, 1)) return std::nullopt;
  const std::vector<double> bytes = lease.growth();
  for (size_t i = 0; i < bytes.size(); ++i) lease.m_held[i].gpu.used += bytes[i];
  return lease;
}

}  // namespace arbor
