#include "profile/samples.h"

#include <charconv>
#include <map>

#include "profile/debug_info.h"
#include "profile/elf_file.h"
#include "profile/ranking.h"

namespace arbor {
namespace {

// As exec/init/sampler.h describes it.
struct StackWord {
  std::optional<int64_t> file;  // whose code it points to
  int64_t offset = -1;          // in that file; or else up the stack, if it points there

  explicit StackWord(std::string_view text = "") {
    const char* end = std::from_chars(text.begin(), text.end(), offset).ptr;
    if (end != text.end() && *end == ':') {
      file = std::exchange(offset, 0);
      std::from_chars(end + 1, text.end(), offset);
    }
    offset = std::clamp<int64_t>(offset, -1, INT64_MAX / 4);
  }
};

class Unwinder {
 public:
  Unwinder(const std::function<fs::path(const fs::path&)>& locate, CallStacks& stacks)
      : m_locate(locate), m_stacks(stacks) {}

  // Each run numbers its files anew.
  void name_file(int64_t number, const std::string& path) { m_numbered[number] = &*m_files.try_emplace(path).first; }

  void add_sample(const std::vector<std::string_view>& fields) {
    std::map<int64_t, std::string_view> words;
    for (size_t i = 4; i < fields.size(); ++i)
      words[StackWord(fields[i]).offset] = fields[i].substr(fields[i].find('=') + 1);
    const auto word_at = [&](int64_t at) { return StackWord(words.contains(at) ? words.at(at) : ""); };
    std::vector<FrameId> frames;
    StackWord counter(fields[1]);
    StackWord frame_pointer(fields[2]);
    std::optional<int64_t> nameless_file;  // of the latest frame
    int64_t stack = 0;
    for (size_t depth = 0; counter.file && m_numbered.contains(*counter.file) && depth < k_deepest_stack; ++depth) {
      // A return address is that of the instruction after the call.
      const bool is_leaf = depth == 0;
      const Site& site = site_at(*counter.file, counter.offset - (is_leaf ? 0 : 1));
      // The nameless insides of a stripped library count towards the function of it that was called.
      if (nameless_file == counter.file) frames.pop_back();
      nameless_file = site.has_name ? std::nullopt : counter.file;
      frames.insert(frames.end(), site.frames.rbegin(), site.frames.rend());
      const UnwindRule& rule = site.rule;
      if (!rule.has_caller || (rule.from_frame_pointer && (frame_pointer.file || frame_pointer.offset < 0))) break;
      int64_t callers = (rule.from_frame_pointer ? frame_pointer.offset : stack) + rule.distance;
      if (rule.is_indirect) callers = word_at(callers).offset;
      if (!is_leaf && callers <= stack) break;
      counter = rule.return_address ? word_at(callers + *rule.return_address) : StackWord(is_leaf ? fields[3] : "");
      if (rule.is_indirect) frame_pointer = word_at(frame_pointer.offset);
      // In an epilogue it is back in its register, and its copy lies below the stack pointer.
      if (rule.frame_pointer && callers + *rule.frame_pointer >= 0)
        frame_pointer = word_at(callers + *rule.frame_pointer);
      stack = callers;
    }
    m_stacks.add({frames.rbegin(), frames.rend()}, 1);
  }

  [[nodiscard]] Strings libraries() const {
    Strings names;
    for (const auto& [path, file] : m_files) names.push_back(excerpt(fs::path(path).filename().string()));
    return names;
  }

 private:
  struct Site {
    std::vector<FrameId> frames;  // the outermost first
    UnwindRule rule;
    bool has_name = false;
  };
  struct File {
    std::optional<SymbolTable> symbols;
    std::optional<DebugInfo> debug;
    std::map<int64_t, Site> sites;
  };

  const Site& site_at(int64_t number, int64_t offset) {
    auto& [path, file] = *m_numbered.at(number);
    if (!file.symbols) {
      file.symbols.emplace(m_locate(path));
      file.debug.emplace(m_locate(path));
    }
    const auto [entry, is_new] = file.sites.try_emplace(offset);
    Site& site = entry->second;
    if (!is_new) return site;
    const uint64_t address = file.symbols->address_of(static_cast<uint64_t>(offset));
    site.rule = file.debug->unwind_rule_at(address);
    for (const SourcePlace& place : file.debug->places_at(address)) {
      const std::string function =
          place.function.empty() ? file.symbols->function_at(static_cast<uint64_t>(offset)) : place.function;
      site.has_name = site.has_name || !function.empty();
      site.frames.push_back(m_stacks.frame({function, path, place.file, place.line}));
    }
    return site;
  }

  const std::function<fs::path(const fs::path&)>& m_locate;
  CallStacks& m_stacks;
  std::map<std::string, File> m_files;
  std::map<int64_t, std::pair<const std::string, File>*> m_numbered;
};

}  // namespace

Profile rank_samples(std::string_view samples, const std::function<fs::path(const fs::path&)>& locate,
                     double system_share, const ProjectFiles& project) {
  CallStacks stacks(project);
  Unwinder unwinder(locate, stacks);
  while (!samples.empty()) {
    const std::string_view line = take_line(samples);
    const auto fields = split(line, " ");
    if (fields.size() >= 3 && fields[0] == "F")
      unwinder.name_file(StackWord(fields[1]).offset, std::string(line.substr(fields[1].size() + 3)));
    if (fields.size() >= 4 && fields[0] == "S") unwinder.add_sample(fields);
  }
  Profile profile = stacks.profile("Arbor's sampler");
  profile.libraries = unwinder.libraries();
  // The sampler charges kernel time to the function that caused it, so this group overlaps the others.
  if (profile.samples > 0) profile.groups["system"] = system_share;
  profile.diagnosis = diagnose(profile);
  if (profile.samples > 0 && profile.samples < 50)
    profile.diagnosis += " The run is short, so this rests on few samples.";
  return profile;
}

}  // namespace arbor
