#include <gmock/gmock.h>

#include <random>

#include "exec/git.h"
#include "exec/git_command.h"
#include "exec/new_repository.h"
#include "support/in_folder.h"

namespace arbor {
namespace {

// Each answer is held against git's own.
class Objects : public InFolder {
 protected:
  void SetUp() override {
    for (const char* path : {"a.c", "a/b.c", "a-b", "deep/er/c.py", "with space"})
      write_file(folder / "r" / path, random_text());
    write_file(folder / "r/run.sh", "true\n", true);
    commit_paths(folder / "r", {"a.c", "a/b.c", "a-b", "deep/er/c.py", "with space", "run.sh"}, "Start");
    repository.emplace(folder / "r");
    start = repository->resolve("HEAD^{tree}").value();
  }

  std::string git(const Strings& arguments) {
    return run_git(folder / "r", arguments, "", environment_for_another_repository()).out;
  }

  std::string random_text() {
    const Strings lines{"int f() {\n", "  one;\n", "  two;\n", "}\n", "\n", "dos\r\n", "-- x\n", "\xc3\xa9\xff\n"};
    std::string text;
    for (size_t count = random() % 30; count > 0; --count) text += lines[random() % lines.size()];
    return random() % 4 == 0 ? text + "no end" : text;
  }

  std::mt19937_64 random{1};
  std::optional<Repository> repository;
  std::string start;
};

TEST_F(Objects, PatchesAreThoseOfGit) {
  std::string from = start;
  for (int round = 0; round < 40; ++round) {
    const FileContents files{{"a.c", random_text()}, {"deep/er/c.py", random_text()}, {"run.sh", random_text()}};
    const std::string to = repository->with_files(from, files, {"run.sh"});
    ASSERT_EQ(git({"cat-file", "blob", to + ":deep/er/c.py"}), files.at("deep/er/c.py"));
    const std::string patch = repository->diff(from, to);
    ASSERT_EQ(patch, git({"diff-tree", "-r", "-p", "--binary", "--full-index", "--no-renames", from, to}));
    EXPECT_EQ(repository->apply(from, patch), to);
    EXPECT_EQ(Repository(folder / "r").apply(from, patch), to);  // which has not seen the patch
    from = to;
  }
}

TEST_F(Objects, ChangesComeInGitsOrderWhereAFileBecomesAFolder) {
  const std::string bare = repository->with_files(start, {{"a-b", std::nullopt}, {"a/b.c", std::nullopt}}, {});
  const std::string to = repository->with_files(bare, {{"a", "1"}, {"a-b/c", "2"}, {"a.c", "3"}}, {"a.c"});
  std::string listed;
  const std::vector<FileChange> changes = repository->changes(start, to);
  for (const FileChange& change : changes) listed += change.path + "\n";
  EXPECT_EQ(listed, git({"diff-tree", "-r", "--name-only", "--no-renames", start, to}));
  EXPECT_THAT(changes, testing::Contains(testing::FieldsAre("a/b.c", "000000", std::string(40, '0'),
                                                            repository->resolve("HEAD:a/b.c"))));
  EXPECT_THAT(changes, testing::Contains(testing::FieldsAre("a.c", "100755", testing::_, testing::Ne(""))));
}

TEST_F(Objects, EveryKindOfChangeMakesAPatchThatApplies) {
  for (const FileContents& files : {FileContents{{"with space", "x"}},
                                    {{"a.c", std::string("\0", 1)}},
                                    {{"a.c", std::string(3'000'000, 'x')}},
                                    {{"new", "x"}, {"a.c", ""}},
                                    {{"two\nlines", "x"}},
                                    {{"a.c", std::nullopt}},
                                    {{"run.sh", "no longer a program"}}}) {
    const std::string to = repository->with_files(start, files, {});
    for (const auto& [path, content] : files) {
      const std::string name = fmt::format("{}:{}", to, path);
      EXPECT_TRUE(content ? repository->blob(name) == content : !repository->resolve(name)) << path;
    }
    EXPECT_EQ(Repository(folder / "r").apply(start, repository->diff(start, to)), to);
  }
}

TEST_F(Objects, APatchKeepsTheFilesLineEndsHoweverItWasSaved) {
  for (const std::string ending : {"\n", "\r\n"}) {
    const auto tree_with = [&](const std::string& line) {
      return repository->with_files(start, {{"a/b.c", replace_all("1\n" + line + "\n3\n", "\n", ending)}}, {});
    };
    for (const std::string names : {"--- a/a/b.c\n+++ b/a/b.c\n", "--- a/b.c.orig\t2026\n+++ a/b.c\t2026\n"}) {
      const std::string hunk = "@@ -1,3 +1,3 @@\n 1\n-2\n+two\n 3\n";
      for (const std::string& patch :
           {names + replace_all(hunk, "\n", ending), "\xEF\xBB\xBF" + replace_all(names + hunk, "\n", "\r\n")})
        EXPECT_EQ(repository->apply(tree_with("2"), patch), tree_with("two")) << patch;
    }
  }
}

TEST_F(Objects, APatchIsMergedWithALaterChangeUnlessTheyClash) {
  const auto tree_with = [&](const char* text) { return repository->with_files(start, {{"a.c", text}}, {}); };
  const std::string patch = repository->diff(tree_with("1\n2\n3\n"), tree_with("one\n2\n3\n"));
  EXPECT_EQ(repository->apply(tree_with("1\n2\nthree\n"), patch), tree_with("one\n2\nthree\n"));
  EXPECT_THAT(repository->apply(tree_with("uno\n2\n3\n"), patch).error(), testing::HasSubstr("a.c"));
}

TEST_F(Objects, AFailureIsAnErrorAndTheNextRequestIsAnswered) {
  EXPECT_THROW(std::ignore = repository->blob(std::string(40, 'a')), Error);
  EXPECT_THROW(std::ignore = repository->changes(start, std::string(40, 'a')), Error);
  EXPECT_THROW(std::ignore = repository->blob(start + ":../outside"), Error);  // which ends git
  EXPECT_EQ(repository->blob(start + ":run.sh"), "true\n");
  EXPECT_EQ(repository->files(repository->head()).size(), 6);
}

TEST_F(Objects, AreFoundAfterGcAndWrittenAgainIfItRemovedThem) {
  const std::string content = repository->blob(start + ":a.c");
  const std::string to = repository->with_files(start, {{"a/b.c", "new\n"}}, {});
  const std::string patch = repository->diff(start, to);
  git({"gc", "--quiet", "--prune=now"});
  ASSERT_THAT(git({"count-objects"}), testing::StartsWith("0 objects"));
  EXPECT_EQ(repository->apply(start, patch), to);
  EXPECT_EQ(git({"cat-file", "blob", to + ":a/b.c"}), "new\n");
  for (int i = 0; i < 2500; ++i) ASSERT_EQ(repository->blob(start + ":a.c"), content);  // git starts anew on the way
}

TEST_F(Objects, ACheckoutHeedsAttributesAndSettings) {
  const auto checked_out = [&](const FileContents& files) {
    const Repository fresh(folder / "r");
    write_file(folder / "out/a/b.c", "old");
    fresh.check_out(fresh.with_files(start, files, {}), {"a/b.c"}, folder / "out");
    return read_file(folder / "out/a/b.c");
  };
  EXPECT_EQ(checked_out({{"a/b.c", "1\n"}}), "1\n");
  EXPECT_EQ(checked_out({{"a/b.c", "1\n"}, {".gitattributes", "*.c eol=crlf\n"}}), "1\r\n");
  write_file(folder / "r/.git/info/attributes", "*.c eol=crlf\n");
  EXPECT_EQ(checked_out({{"a/b.c", "2\n"}}), "2\r\n");
  fs::remove(folder / "r/.git/info/attributes");
  git({"config", "core.autocrlf", "yes"});
  EXPECT_EQ(checked_out({{"a/b.c", "3\n"}}), "3\r\n");
}

}  // namespace
}  // namespace arbor
