#include "exec/live_copy.h"

#include <sys/inotify.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>

namespace arbor {
namespace {

constexpr uint32_t k_plain_events = IN_MODIFY | IN_ATTRIB | IN_CLOSE_WRITE | IN_CREATE;

}  // namespace

// Two revisions with nothing in common each keep a copy, and take turns at the one path that their builds remember.
void LiveCopy::swap_for(const fs::path& base) {
  const fs::path record = m_folder.string() + ".base";
  const std::string present = fs::exists(record) ? read_file(record) : "";
  const std::string wanted = digest(base.string());
  if (present == wanted) return;
  m_is_sure = false;
  fs::remove(record);
  for (const char* ending : {"", ".synced"}) {
    const std::string path = m_folder.string() + ending;
    const std::string parked = fmt::format("{}-{}", path, present);
    std::error_code absent;
    remove_tree(parked);
    fs::rename(path, parked, absent);
    fs::rename(fmt::format("{}-{}", path, wanted), path, absent);
  }
  write_file(record, wanted);
}

void LiveCopy::suspect(fs::path folder) {
  while (m_suspects.insert(folder).second && folder != m_folder) folder = folder.parent_path();
}

void LiveCopy::suspect_folders_of(const Shown& layer, const fs::path& folder) {
  if (!layer.is_folder()) return;
  suspect(folder);
  for (const std::string& name : layer.names()) suspect_folders_of(layer.child(name), folder / name);
}

// A write through a second name of a file is reported for that name alone, and a new folder is not watched yet. So
// anything but a write to an ordinary file calls for a look at all of them.
void LiveCopy::read_events() {
  alignas(inotify_event) std::array<char, 65536> buffer;
  for (ssize_t size = 0; m_events && (size = read(m_events.get(), buffer.data(), buffer.size())) > 0;) {
    for (const char* at = buffer.data(); m_is_sure && at < buffer.data() + size;) {
      const auto& event = *reinterpret_cast<const inotify_event*>(at);
      at += sizeof event + event.len;
      struct stat facts {};
      m_is_sure = (event.mask & ~k_plain_events) == 0 && m_watched.contains(event.wd) &&
                  lstat(fmt::format("{}/{}", m_watched.at(event.wd), event.name).c_str(), &facts) == 0 &&
                  S_ISREG(facts.st_mode) && facts.st_nlink == 1;
      if (m_is_sure) suspect(m_watched.at(event.wd));
    }
  }
}

// Past the user's limit on watches, every file is looked at each time.
void LiveCopy::watch(const std::string& folder) {
  const std::lock_guard lock(m_watching);
  const int watch =
      inotify_add_watch(m_events.get(), folder.c_str(), k_plain_events | IN_DELETE | IN_MOVE | IN_DONT_FOLLOW);
  watch < 0 ? void(m_events = Descriptor()) : void(m_watched[watch] = folder);
}

Sync LiveCopy::sync() {
  return {state_of(m_folder.string() + ".synced").value_or(FileState{}).changed,
          [this](const std::string& folder) { return !m_is_sure || m_suspects.contains(folder); },
          [this](const std::string& folder) { watch(folder); }, m_shared};
}

void LiveCopy::note_sync() {
  // The disk's clock moves in ticks, and all that was just copied must be older than the stamp.
  const std::string stamp = m_folder.string() + ".synced";
  write_file(stamp, "");
  for (const auto first = state_of(stamp); state_of(stamp).value().changed == first.value().changed; usleep(200))
    touch(stamp);
  m_is_sure = false;
  read_events();  // which are Arbor's own
  m_is_sure = m_events && m_layers.fixed > 0;
  m_suspects.clear();
  for (size_t i = m_layers.fixed; m_is_sure && i < m_layers.folders.size(); ++i)
    suspect_folders_of(Shown::of(m_layers.folders[i], true), m_folder);
}

void LiveCopy::show(const Layers& layers, const fs::path& shared) {
  const auto is_there = [](const fs::path& folder) { return fs::exists(folder); };
  fs::create_directories(layers.top());
  swap_for(*std::ranges::find_if(layers.folders, is_there));
  read_events();
  m_layers = layers;
  m_shared = shared.empty() ? "" : shared / "";
  m_is_sure = m_is_sure && layers.fixed > 0;
  if (!m_events && m_watched.empty()) m_events = Descriptor(inotify_init1(IN_NONBLOCK | IN_CLOEXEC));
  for (size_t i = layers.fixed; m_is_sure && i < layers.folders.size(); ++i)
    suspect_folders_of(Shown::of(layers.folders[i], true), m_folder);
  suspect(m_folder);
  sync()(layers.at(""), m_folder);
  note_sync();
}

void LiveCopy::save(const Shown& live, const Shown& kept, const fs::path& path, const Sync& sync) {
  if (!live || S_ISSOCK(live.state.mode) || S_ISFIFO(live.state.mode)) return m_layers.remove(path);
  if (!live.is_folder()) {
    if (!kept || !sync.is_copy_of(kept.state, live.state)) copy_tree(live.paths[0], m_layers.make_way(path));
    return;
  }
  if (kept.is_folder() && !sync.is_suspect(live.paths[0])) return;
  if (!kept.is_folder()) m_layers.make_folder(path);
  chmod(live.paths[0].c_str(), live.state.mode | S_IRWXU);  // or all in it would seem to be gone
  watch(live.paths[0]);
  Strings names;
  std::ranges::set_union(live.names(), kept.names(), std::back_inserter(names));
  for (const std::string& name : names) save(live.child(name), kept.child(name), path / name, sync);
}

void LiveCopy::save() {
  read_events();
  save(Shown::of(m_folder, false), m_layers.at(""), "", sync());
  note_sync();
}

}  // namespace arbor
