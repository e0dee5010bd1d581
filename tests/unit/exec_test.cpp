// Mirroring a folder, and reading what the machine's own tools print.
#include <gmock/gmock.h>

#include "exec/cgroup.h"
#include "exec/compilers.h"
#include "exec/gpus.h"
#include "exec/mirror.h"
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
