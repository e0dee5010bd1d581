#include <gmock/gmock.h>

#include "base/error.h"
#include "exec/compilers.h"
#include "exec/mirror.h"
#include "support/in_folder.h"
#include "tree/store.h"
#include "workload/questions.h"

namespace arbor {
namespace {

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

TEST_F(InFolder, StoreKeepsAPatchInAnyEncoding) {
  Store::create(folder / "tree.db", {});
  const Node node{.action = {.change = {.patches = {std::string("caf\xE9 \0 caf\xC3\xA9", 12)}}}};
  Store(folder / "tree.db").save(node);
  EXPECT_EQ(Store(folder / "tree.db").node(k_root)->action.change, node.action.change);
}

TEST_F(InFolder, StoreRefusesANewerFormat) {
  Store::create(folder / "tree.db", {});
  Database(folder / "tree.db", Database::IfMissing::fail).run("PRAGMA user_version = 99");
  EXPECT_THAT([&] { Store(folder / "tree.db"); }, testing::ThrowsMessage<Error>(testing::HasSubstr("newer Arbor")));
}

TEST_F(InFolder, ADatasetIsReadAgainOnceItHasChanged) {
  const LoadSpec load{.requests = 1, .dataset = folder / "prompts.jsonl"};
  for (const char* prompt : {"one", "two", "two", "one"}) {
    write_file(load.dataset, fmt::format(R"({{"prompt": "{}"}})", prompt));
    EXPECT_THAT(QuestionMaker(load).make(load, 1).at(0).prompt, testing::EndsWith(prompt));
  }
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

}  // namespace
}  // namespace arbor
