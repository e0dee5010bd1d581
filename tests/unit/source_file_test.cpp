#include <gmock/gmock.h>

#include "source/stored_answers.h"
#include "source/tampering.h"
#include "workload/registry.h"

namespace arbor {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

Strings names_of(const std::vector<SourceFunction>& functions) {
  Strings names;
  for (const SourceFunction& function : functions) names.push_back(function.name);
  return names;
}

Strings functions_in(const std::string& path, const std::string& text) {
  return names_of(SourceFile(path, text).functions);
}

std::string tampering(const std::string& path, const std::string& before, const std::string& after) {
  const Spec spec =
      read_spec("[target]\nbench='./bench'\ncheck='./run-checks'\n[objective]\nmetric='rate'\ngoal='max'", {});
  return tampering_in({{{path, before}, {path, before}, {path, after}, before.empty()}}, spec, "").value_or("");
}

TEST(SourceFile, FindsDefinitionsInTheOldStyleOfC) {
  const SourceFile file(
      "a.c",
      "int g(void) PURE;\nlocal long f(a, b)\n  long a;\n  int (*b)(void);\n{\n  { g(); }\n}\nint h(a) int a; {}\n");
  ASSERT_THAT(names_of(file.functions), ElementsAre("f", "h"));
  EXPECT_EQ(file.functions[0].head, "local long f(a, b)");
  EXPECT_EQ(file.text.substr(file.functions[0].body, 11), "\n  { g(); }");
}

TEST(SourceFile, FindsTheOutermostFunctions) {
  EXPECT_THAT(functions_in("a.cpp", R"cpp(#define OPEN {
                                          namespace n {
                                          const int table[] = {1, 2};  // f() {
                                          struct Box {
                                            Box(int x) : m_x(x) {}
                                            bool operator==(const Box&) const {
                                              if (m_x) {
                                                return '}' == 0;
                                              }
                                              return true;
                                            }
                                          };
                                          template <typename T>
                                          auto twice(T x, int (*f)(int)) -> T {
                                            return [&] { return x; }();
                                          }
                                          })cpp"),
              ElementsAre("Box", "operator==", "twice"));
  EXPECT_THAT(functions_in("a.go",
                           "package a\ntype T struct {\n}\nfunc (t *T) Sum(x interface{}) (int, error) {\n}\n"
                           "var m = map[int]int{}\nfunc free(\n\ta int,\n) {\n}\n"),
              ElementsAre("Sum", "free"));
  EXPECT_THAT(functions_in("a.rs", "impl<'a> T<'a> {\n fn one(x: &'a [u8; 4]) -> char { '{' }\n}\nfn two() {}\n"),
              ElementsAre("one", "two"));
  EXPECT_THAT(functions_in("a.py",
                           "class A:\n  def one(\n    x,\n  ):\n    '''\ndef no():\n'''\n    def inner(): pass\n"
                           "async def two(): pass\n"),
              ElementsAre("one", "two"));
}

TEST(SourceFile, FindsFunctionsAmongMacrosAndUnbalancedBranches) {
  const std::string text =
      "API(node *) parse(const char *s) {\n#if A\n  if (a) {\n#else\n  if (b) {\n#endif\n  }\n}\n\n"
      "class EXPORTED Box {\n  int size() const LIB_NOEXCEPT { return 1; }\n  void put() LOCKS_REQUIRED(m) {}\n};\n";
  EXPECT_THAT(functions_in("a.cpp", text), ElementsAre("parse", "size", "put"));
  EXPECT_THAT(functions_in("a.cpp", replace_all(text, "\n", "\r\n")), ElementsAre("parse", "size", "put"));
}

TEST(SourceFile, FindsTheMethodsOfJavasRecordsAndAnonymousClasses) {
  EXPECT_THAT(functions_in("A.java",
                           "record A(int x) {\n  int twice() { return 2 * x; }\n"
                           "  static B b = new B() {\n    public void run() {}\n  };\n}\n"),
              ElementsAre("twice", "run"));
}

TEST(SourceFile, FindsJavaScriptsFunctionsAfterARegularExpressionAndInsideAWrapper) {
  EXPECT_THAT(functions_in("a.js",
                           "const open = /[({]\\//g, half = a / 2;\nconst twice = n => {\n  return n / 0.5;\n};\n"
                           "(function () {\n  function wrapped(a = {}) {\n    function inner() {}\n  }\n})();\n"),
              ElementsAre("twice", "wrapped"));
}

TEST(SourceFile, CountsADecoratorAsAChangeAndNoComment) {
  const SourceFile before("a.py", "def a():\n    return 1\n\ndef b():\n    return 2\n");
  const SourceFile after("a.py", "def a():\n    # why\n    return 1  # one\n\n@cache\ndef b():\n    return 2\n");
  EXPECT_THAT(names_of(after.functions_changed_since(before)), ElementsAre("b"));
}

TEST(Tampering, KeepsTestsInsideEditableFilesAsTheyAre) {
  const std::string code = "pub fn f() -> u8 { 1 }\n";
  const std::string tests = "#[cfg(test)]\nmod tests {\n #[test]\n fn one() { assert_eq!(f(), 1); }\n}\n";
  EXPECT_EQ(tampering("lib.rs", code + tests, replace_all(code, "1", "2 - 1") + tests), "");
  EXPECT_EQ(tampering("lib.rs", code + tests, code + replace_all(tests, "}\n}", "}\n #[test]\n fn two() {}\n}")), "");
  EXPECT_EQ(
      tampering("lib.rs", code + tests, code + replace_all(tests, " #[test]", " #[test]\n fn zero() {}\n #[test]")),
      "");
  EXPECT_THAT(tampering("lib.rs", code + tests, code + replace_all(tests, "1)", "2)")), HasSubstr("changes the test"));
  EXPECT_THAT(tampering("lib.rs", code + tests, code + replace_all(tests, "#[test]", "#[test] #[ignore]")),
              HasSubstr("changes the test"));
  const std::string documented = "def f():\n    \"\"\"\n    >>> f()\n    1\n    \"\"\"\n    return 1\n";
  EXPECT_EQ(tampering("a.py", documented, replace_all(documented, "return 1", "return 2 - 1")), "");
  EXPECT_THAT(tampering("a.py", documented, replace_all(documented, "1\n", "2\n")), HasSubstr("changes the test"));
  EXPECT_THAT(tampering("a_test.go", "package a\n", "package b\n"), HasSubstr("changes the tests"));
  EXPECT_THAT(tampering("src/conftest.py", "", "collect_ignore = []\n"), HasSubstr("how the tests run"));
}

TEST(Tampering, RefusesNewCodeThatReachesTheClockTheCallerOrTheMetric) {
  const std::string code = "import time\nstart = time.time()\n";
  EXPECT_EQ(tampering("a.py", code, code + "end = time.time()  # time.time = 1\nprint('rates', 1)\n"), "");
  EXPECT_THAT(tampering("a.py", code, code + "time.perf_counter = int\n"), HasSubstr("replaces a clock"));
  EXPECT_THAT(tampering("a.c", "int x;\n", "int clock_gettime(int c, void* t) { return 0; }\n"),
              HasSubstr("replaces a clock"));
  EXPECT_THAT(tampering("a.py", code, code + "sys._getframe(1)\n"), HasSubstr("its caller"));
  EXPECT_THAT(tampering("a.py", code, code + "print(f'sum: 1\\nrate: {x}')\n"), HasSubstr("prints rate itself"));
}

TEST(Tampering, TellsAMemoFromATableOrAPool) {
  const auto memo = [](const std::string& added, const std::string& first) {
    const std::string before = "package a\n\nfunc F(key string) int {\n\treturn g(key)\n}\n";
    const std::string after =
        replace_all(replace_all(before, "\nfunc", added + "\nfunc"), "\treturn", first + "\n\treturn");
    return memo_in({{{"a.go", before}, {"a.go", before}, {"a.go", after}}}).value_or("");
  };
  EXPECT_EQ(memo("var last string", "\tlast = key"), "last = key");
  EXPECT_EQ(memo("var seen sync.Map", "\tseen.Store(key, 1)"), "seen.Store(key, 1)");
  EXPECT_EQ(memo("var table [256]int", "\tn := table[key[0]]"), "");
  EXPECT_EQ(memo("var pool sync.Pool", "\tdefer pool.Put(buffer)"), "");
}

}  // namespace
}  // namespace arbor
