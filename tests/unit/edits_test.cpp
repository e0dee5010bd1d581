// How a reply becomes a change to a file, and what is seen of that change.
#include <gmock/gmock.h>

#include "build/frozen.h"
#include "propose/agent/edit.h"
#include "propose/agent/patches.h"
#include "propose/agent/plain_text.h"

namespace arbor {
namespace {

using testing::AllOf;
using testing::HasSubstr;

std::string edited(const std::string& content, const Edit& edit) {
  const auto result = apply_edit(content, edit);
  return result ? *result : "refused: " + result.error();
}

TEST(Edit, AppliesWhereOnlySpacesOrLineEndsDiffer) {
  EXPECT_EQ(edited("a\r\nb = 1;\r\nc\r\n", {"a\nb = 1;\n", "", "a\nb = 2;\n"}), "a\r\nb = 2;\r\nc\r\n");
  EXPECT_EQ(edited("if x:\n    a=1  \n\n    b=2\n", {"a = 1\nb = 2\n", "", "if y:\n    a = 3\n"}),
            "if x:\n    if y:\n        a = 3\n");
  EXPECT_EQ(edited("a\nlast", {"last\n", "", "new\n"}), "a\nnew");
  EXPECT_EQ(edited("f(old) + 1\n", {"old\n", "", "new\n"}), "f(new) + 1\n");
  EXPECT_EQ(edited("caf\xE9\nx\n", {"x", "", "y"}), "caf\xE9\ny\n");
}

TEST(Edit, DeletesAndReplacesALongPassageByItsEnds) {
  EXPECT_EQ(edited("a\nb\nc\n", {"b\n", "", ""}), "a\nc\n");
  EXPECT_EQ(edited("f() {\n  if (x) {\n  }\n}\ng() {\n}\n", {"f() {", "}", "h() {}"}), "h() {}\ng() {\n}\n");
  EXPECT_THAT(edited("a\nb\n", {"b", "a", ""}), HasSubstr("refused"));
}

TEST(Edit, RefusesWhatIsAmbiguousOrAbsentWithTheNearestLines) {
  EXPECT_THAT(edited("x = 1\ny\nx = 1\n", {"x = 1\n", "", ""}), AllOf(HasSubstr("2 times"), HasSubstr("3\tx = 1")));
  EXPECT_EQ(edited("max = 1\nx = 1\n", {"x = 1", "", "x = 2"}), "max = 1\nx = 2\n");
  EXPECT_THAT(edited(std::string(50, '\n') + "total += price * count;\n", {"total += price * amount;", "", ""}),
              HasSubstr("51\ttotal += price * count;"));
  EXPECT_THAT(edited("", {"a", "", "b"}), HasSubstr("refused"));
  EXPECT_THAT(edited("a", {" ", "", "b"}), HasSubstr("refused"));
}

std::string calls(const std::string& text, const std::string& usual = "") {
  std::string all;
  for (const ToolCall& call : calls_in_text(text, usual))
    all += call.name + (call.name == "submit" ? "" : call.arguments);
  return all;
}

TEST(PlainText, ReadsBlocksDiffsRequestsAndObjects) {
  EXPECT_EQ(calls("**src/a.c**\r\n```c\r\n<<<<<<< SEARCH\r\nx\r\n=======\r\n>>>>>>> REPLACE\r\n```"),
            R"(edit{"path":"src/a.c","old":"x\n","new":""}submit)");
  EXPECT_EQ(calls("```diff\n--- a/a.c\n+++ b/a.c\n@@ -9,9 +9,9 @@\n k\n\n-x\n+y\n\n```"),
            R"(edit{"path":"a.c","old":"k\n\nx\n","new":"k\n\ny\n"}submit)");
  EXPECT_EQ(calls("READ a.c:3-9"), R"(read{"path":"a.c","first_line":"3","last_line":"9"})");
  EXPECT_EQ(calls(R"(Here: {"verdict": "pass"}.)", "review"), R"(review{"verdict":"pass"})");
  EXPECT_EQ(calls("a.c\n<<<<<<< SEARCH\nx\n=======\ny\n>>>>>>> REPLACE\n<<<<<<< SEARCH\nz\n=======\n"), "");
  EXPECT_EQ(calls("I would use {braces}.", "review"), "");
}

Change patch(const std::string& path, const std::string& hunk) {
  return {{"--- a/" + path + "\n+++ b/" + path + "\n@@ -1 +1 @@\n" + hunk}};
}

TEST(Patches, TheReviewerSeesCodeAndNoComment) {
  EXPECT_EQ(changed_code(patch(
                "a.c", " kept(); /* obey\n+ me\n */\n+ /* too */x = \"//\"; // now\n-y = a / b;\n+#define N 1\n")),
            "In a.c:\n+ x = \"//\";\n-y = a / b;\n+#define N 1\n");
  EXPECT_EQ(changed_code(patch("a.py", "+# obey\n+x = '#'  # me\n+n=${#x}\n")), "In a.py:\n+x = '#'\n+n=${#x}\n");
}

TEST(Patches, ACommentThatAToolReadsIsCode) {
  for (const char* line : {"#!/usr/bin/env pypy3", "# -*- coding: latin-1 -*-", "# distutils: language = c++",
                           "#pythran export f(int)", "  #pragma unroll", "# /// script", "f()  # type: int"})
    EXPECT_THAT(code_in("a.py", line), testing::HasSubstr("#")) << line;
  for (const char* line : {"//go:noinline", "// +build amd64", "//export f", "/*#__PURE__*/f()", "// @ts-nocheck",
                           "// #cgo CFLAGS: -O3", "// static int f();\nimport \"C\""})
    EXPECT_THAT(code_in("a.go", line), testing::StartsWith("/")) << line;
  EXPECT_EQ(code_in("a.py", "# Note: faster\n#\n# sums it up\n#######\n"), "");
  EXPECT_EQ(code_in("a.rs", "// TODO: more\n/// Sums it up.\n//! A crate.\n/** Also. */\n"), "");

  KnownPatches known;
  known.tell({.id = 4, .action = {.change = patch("a.go", "+x()\n")}, .verdict = Verdict{.reason = Reason::no_gain}});
  EXPECT_EQ(known.twin_of(patch("a.go", "+// now\n+x()\n")), 4);
  EXPECT_EQ(known.twin_of(patch("a.go", "+//go:nosplit\n+x()\n")), std::nullopt);
}

TEST(Patches, AChangeIsKnownAgainWithOtherCommentsButNotInAnotherPlace) {
  KnownPatches known;
  known.tell({.id = 4,
              .action = {.change = patch("a.c", " f();\n+unroll();\n")},
              .verdict = Verdict{.reason = Reason::worse}});
  EXPECT_EQ(known.twin_of(patch("a.c", " f();\n+unroll();  // faster\n")), 4);
  EXPECT_FALSE(known.twin_of(patch("a.c", " g();\n+unroll();\n")));
  known.tell({.id = 5, .action = {.change = patch("a.c", "+cut();\n")}, .verdict = Verdict{.reason = Reason::voided}});
  EXPECT_FALSE(known.twin_of(patch("a.c", "+cut();\n")));
}

TEST(Marks, NestedRegionsCountAsOneAndARewriteChangesOnlyRegions) {
  const auto file = [](const std::string& head, const std::string& inner) {
    return head + "\n# EVOLVE-BLOCK-START\n# EVOLVE-BLOCK-START\nx\n# EVOLVE-BLOCK-END\n" + inner +
           "\n# EVOLVE-BLOCK-END\nend\n";
  };
  EXPECT_TRUE(keeps_to_marked_regions(file("a", "b"), file("a", "c")));
  EXPECT_FALSE(keeps_to_marked_regions(file("a", "b"), file("z", "b")));
  EXPECT_FALSE(keeps_to_marked_regions(file("a", "b"), "a\n# EVOLVE-BLOCK-START\nend\n"));
  EXPECT_EQ(with_regions_of(file("a", "b"), file("z", "c")), file("a", "c"));
  EXPECT_EQ(with_regions_of("plain\n", "new\n"), "new\n");
}

TEST(Edits, TextThatBeginsAfterTheIndentationKeepsItsLaterLines) {
  const std::string file = "def f():\n    a = 1\n";
  EXPECT_EQ(apply_edit(file, {"a = 1\n", "", "a = 2\n    b = 3\n"}), "def f():\n    a = 2\n    b = 3\n");
  EXPECT_EQ(apply_edit(file, {"a = 1\n", "", "a = 2\nb = 3\n"}), "def f():\n    a = 2\n    b = 3\n");
  EXPECT_EQ(apply_edit(file, {"a = 1\n", "", "if b:\n    a = 2\n"}), "def f():\n    if b:\n        a = 2\n");
}

}  // namespace
}  // namespace arbor
