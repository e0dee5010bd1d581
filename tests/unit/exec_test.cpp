// Mirroring a folder, and reading what the machine's own tools print.
#include <fmt/core.h>
#include <gmock/gmock.h>

#include <fstream>
#include <random>

#include "exec/cgroup.h"
#include "exec/compilers.h"
#include "exec/gpus.h"
#include "exec/live_copy.h"
#include "executor/slurm/slurm.h"
#include "support/in_folder.h"

namespace arbor {
namespace {

TEST_F(InFolder, TheTightestLimitsOfACgroupAndItsAncestorsHold) {
  const auto limits_of = [&](const std::string& membership, const std::map<std::string, std::string>& files) {
    remove_tree(folder / "mount");
    for (const auto& [path, text] : files) write_file(folder / "mount" / path, text + "\n");
    write_file(folder / "cgroup", membership);
    const CgroupLimits limits = cgroup_limits(folder / "cgroup", folder / "mount");
    return std::vector{limits.cores, limits.memory, limits.available_memory};
  };
  EXPECT_THAT(limits_of("0::/pod/app\n", {{"pod/cpu.max", "250000 100000"},
                                          {"pod/memory.max", "1000"},
                                          {"pod/memory.current", "900"},
                                          {"pod/memory.stat", "file 500\ninactive_file 200\nactive_file 100"},
                                          {"pod/app/cpu.max", "max 100000"},
                                          {"pod/app/memory.max", "max"}}),
              testing::ElementsAre(2.5, 1000, 400));
  EXPECT_THAT(limits_of("4:memory:/docker/a\n2:cpu,cpuacct:/docker/a\n0::/\n",
                        {{"cpu,cpuacct/cpu.cfs_quota_us", "200000"},
                         {"cpu,cpuacct/cpu.cfs_period_us", "50000"},
                         {"memory/memory.limit_in_bytes", "800"},
                         {"memory/memory.usage_in_bytes", "500"},
                         {"memory/memory.stat", "inactive_file 1\ntotal_inactive_file 100"}}),
              testing::ElementsAre(4, 800, 400));
  EXPECT_THAT(limits_of("1:cpu:/\n", {{"cpu/cpu.cfs_quota_us", "-1"}}), testing::Each(INFINITY));
}

TEST_F(InFolder, MirrorUndoesAnEditThatKeptSizeAndTime) {
  write_file(folder / "a/x/kept", "one");
  mirror(folder / "a", folder / "b");
  const auto time = fs::last_write_time(folder / "b/x/kept");
  write_file(folder / "b/x/kept", "two");
  fs::last_write_time(folder / "b/x/kept", time);
  write_file(folder / "b/extra/file", "");
  mirror(folder / "a", folder / "b");
  EXPECT_EQ(read_file(folder / "b/x/kept"), "one");
  EXPECT_EQ(fs::last_write_time(folder / "b/x/kept"), fs::last_write_time(folder / "a/x/kept"));
  EXPECT_FALSE(fs::exists(folder / "b/extra"));
}

TEST_F(InFolder, ALinkThatABuildPlantedIsNeverFollowed) {
  write_file(folder / "a/src/file", "new");
  write_file(folder / "outside/file", "precious");
  fs::create_directories(folder / "b");
  fs::create_directory_symlink(folder / "outside", folder / "b/src");
  EXPECT_TRUE(path_inside(folder / "b", "src/file").empty());
  EXPECT_TRUE(path_inside(folder / "b", "../outside/file").empty());
  mirror(folder / "a", folder / "b");
  EXPECT_EQ(read_file(folder / "outside/file"), "precious");
}

// Every file's content, and every link's text, by its path.
std::map<std::string, std::string> content_of(const Shown& shown, const std::string& path = "") {
  std::map<std::string, std::string> files;
  if (shown && !shown.is_folder())
    files[path] =
        fs::is_symlink(shown.paths[0]) ? fs::read_symlink(shown.paths[0]).string() : read_file(shown.paths[0]);
  for (const std::string& name : shown.names())
    files.merge(content_of(shown.child(name), fmt::format("{}/{}", path, name)));
  return files;
}

// What a command might do, on so few names that files, folders and links often take each other's place.
void change_at_random(const std::vector<fs::path>& tops, const fs::path& outside, std::mt19937& random) {
  const auto any_path = [&] {
    fs::path path;
    for (auto depth = random() % 3 + 1; depth-- > 0;) path /= std::string(1, static_cast<char>('a' + random() % 2));
    return path;
  };
  const fs::path path = any_path();
  const fs::path other = any_path();
  const auto action = random() % 7;
  const std::string text = std::to_string(random());
  for (const fs::path& top : tops) {
    if (path_inside(top, path).empty() || path_inside(top, other).empty()) continue;
    std::error_code refused;
    if (action == 0 && fs::exists(fs::symlink_status(top / path, refused))) remove_tree(top / path);
    if (action == 1) fs::rename(top / path, top / other, refused);
    if (action == 2) fs::create_symlink(outside, top / path, refused);
    if (action > 2) fs::create_directories((top / path).parent_path(), refused);
    if (action > 2 && !fs::is_symlink(top / path, refused)) std::ofstream(top / path) << text;
  }
}

TEST_F(InFolder, ALiveCopyShowsEachVersionAsItWasSavedWhateverCommandsHaveDone) {
  std::mt19937 random(1);  // NOLINT(cert-msc32-c,cert-msc51-cpp): the same steps each time
  write_file(folder / "outside/a", "precious");
  for (const char* path : {"a/a/a", "a/a/b", "a/b", "b/a/a"}) write_file(folder / "seed" / path, path);
  for (const char* version : {"0", "1"}) copy_tree(folder / "seed", folder / "plain" / version);
  std::optional<LiveCopy> live(std::in_place, folder / "live");
  for (int step = 0; step < 300; ++step) {
    if (random() % 20 == 0) live.emplace(folder / "live");  // as in a new process
    const std::string version = std::to_string(random() % 2);
    const Layers layers{{folder / "seed", folder / version}, 1};
    const fs::path plain = folder / "plain" / version;
    live->show(layers);
    ASSERT_EQ(content_of(Shown::of(live->folder(), false)), content_of(Shown::of(plain, false))) << step;
    const bool is_kept = random() % 2 == 0;
    for (auto count = random() % 4; count-- > 0;)
      change_at_random(is_kept ? std::vector{live->folder(), plain} : std::vector{live->folder()}, folder / "outside",
                       random);
    if (is_kept) live->save();
    ASSERT_EQ(content_of(layers.at("")), content_of(Shown::of(plain, false))) << step;
  }
  EXPECT_EQ(content_of(Shown::of(folder / "outside", false)).at("/a"), "precious");
  EXPECT_EQ(list_files(folder / "seed").size(), 4);
}

TEST_F(InFolder, ALiveCopyUndoesAWriteThroughASecondNameThatIsGone) {
  write_file(folder / "seed/deep/frozen", "one");
  const Layers layers{{folder / "seed", folder / "top"}, 1};
  LiveCopy live(folder / "live");
  live.show(layers);
  fs::create_hard_link(folder / "live/deep/frozen", folder / "live/twin");
  std::ofstream(folder / "live/twin") << "two";
  fs::remove(folder / "live/twin");
  live.show(layers);
  EXPECT_EQ(read_file(folder / "live/deep/frozen"), "one");
}

TEST(Compilers, TheLogGivesSourcesAndProductsWithoutConfigureTrials) {
  const Compilation seen = read_compiler_log(
      replace_all(replace_all("gcc|/r/b|-c|../a.c|-o|a.o|;gcc|/r|-c|x/b.cpp|;gcc|/r/b|a.o|-oapp|;clang|/r|--version|;"
                              "clang|/r/b/CMakeFiles/CMakeScratch/t|-c|t.c|;gcc|/r|-c|/usr/src/c.c|-o|/tmp/c.o|;",
                              "|", "\037"),
                  ";", "\036"),
      "/r");
  using Set = std::set<std::string>;
  EXPECT_EQ(seen.toolchains, Set{"gcc"});
  EXPECT_EQ(seen.sources, (Set{"a.c", "x/b.cpp"}));
  EXPECT_EQ(seen.objects, (Set{"b/a.o", "b.o"}));
  EXPECT_EQ(seen.programs, Set{"b/app"});
}

TEST(Gpus, AreReadFromBothVendorsTools) {
  const auto nvidia =
      read_nvidia_smi("0, GPU-1, 81559, 4, 9.0, NVIDIA H100 80GB HBM3\n1, GPU-2, [N/A], [N/A], 12.1, GB10\n");
  ASSERT_EQ(nvidia.size(), 2);
  EXPECT_EQ(std::tuple(nvidia[0].memory, nvidia[0].architecture, nvidia[1].memory),
            std::tuple(81559.0 * 1048576, "sm_90", 0));
  EXPECT_TRUE(read_nvidia_smi("NVIDIA-SMI has failed, as, it, could, not, communicate").empty());
  const auto amd = read_amd_smi(
      R"({"gpu_data":[{"gpu":1,"asic":{"market_name":"MI300X","target_graphics_version":"gfx942"}}]})",
      R"({"gpu_data":[{"gpu":1,"mem_usage":{"total_vram":{"value":2,"unit":"MB"},"used_vram":{"value":1}}}]})");
  ASSERT_EQ(amd.size(), 1);
  EXPECT_EQ(std::tuple(amd[0].index, amd[0].architecture, amd[0].memory, amd[0].used),
            std::tuple(1, "gfx942", 2097152, 1048576));
}

TEST(Gpus, AreNamedAsHipAndMigNameThem) {
  const auto amd = read_amd_smi(R"({"gpu_data":[{"gpu":0,"asic":{}},{"gpu":1,"asic":{}}]})", "",
                                R"([{"gpu":0,"hip_id":3},{"gpu":1,"hip_id":0}])");
  EXPECT_EQ(amd.at(0).selector() + amd.at(1).selector(), "30");
  const auto split = with_instances(read_nvidia_smi("0, GPU-a, 81920, 0, 9.0, H100\n1, GPU-b, 81920, 0, 9.0, H100\n"),
                                    "GPU 0: H100 (UUID: GPU-a)\n"
                                    "  MIG 3g.40gb     Device  0: (UUID: MIG-1-x)\n"
                                    "  MIG 1g.10gb     Device  1: (UUID: MIG-2-y)\n"
                                    "GPU 1: H100 (UUID: GPU-b)\n");
  ASSERT_EQ(split.size(), 3);
  EXPECT_EQ(std::tuple(split[1].selector(), split[1].memory, split[2].selector()),
            std::tuple("MIG-2-y", 10.0 * (1 << 30), "1"));
}

TEST(Slurm, TellsALostJobFromOneThatFailedOrGoesOn) {
  const JobStatuses statuses = read_squeue(
      "PENDING /my project/jobs/1-1\nCOMPLETING /x/2-1\nPREEMPTED /x/3-1\nNODE_FAIL /x/4-2\n"
      "TIMEOUT /x/5-1\nCOMPLETED /x/6-1\nCANCELLED /x/7-1\nRUNNING /x/7-1\nSOMETHING_NEW /x/8-1\nCLUSTER: other\n");
  std::vector<JobState> states;
  for (const auto& [name, status] : statuses) states.push_back(status.state);
  using enum JobState;
  EXPECT_THAT(states, testing::ElementsAre(waiting, running, lost, lost, failed, completed, running, running));
  EXPECT_TRUE(statuses.contains("4-2"));
}

}  // namespace
}  // namespace arbor
