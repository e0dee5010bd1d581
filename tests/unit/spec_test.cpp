#include <gmock/gmock.h>

#include "base/error.h"
#include "knowledge/playbook.h"
#include "setup/import/import_config.h"
#include "workload/registry.h"
#include "workload/server/serving.h"

namespace arbor {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;

Spec parse(const std::string& rest) {
  return read_spec("[target]\nbench = './app'\n" + rest,
                   {.root = "/repo", .home = "/home/u", .playbooks = {"compiler", "runtime"}});
}

std::string mistake(const std::string& rest) {
  try {
    parse(rest);
  } catch (const Error& error) {
    return error.fault() == Fault::usage ? error.what() : "the wrong fault";
  }
  return "accepted";
}

TEST(Spec, HasTheContractsDefaults) {
  const Spec spec = parse("");
  EXPECT_EQ(spec.objective.metric, "time");
  EXPECT_EQ(spec.objective.goal, Goal::min);
  EXPECT_EQ(spec.objective.min_gain, 0.02);
  EXPECT_EQ(spec.budget.seconds, 1800);
  EXPECT_FALSE(spec.is_editable("main.c"));
  EXPECT_EQ(parse("[objective]\nmetric = 'Output_Throughput'").objective.goal, Goal::max);
}

TEST(Spec, NamesMistakesInTreeSearchesKernelsAndClusters) {
  EXPECT_EQ(parse("[search]\npolicy = 'MCTS'\nmemory = 'clean slate'").search.memory, MemoryMode::clean_slate);
  EXPECT_THAT(mistake("[search]\nmemory = 'inherits'"), HasSubstr(R"(Did you mean "inherit")"));
  EXPECT_THAT(mistake("[search]\ncrossover = 15"), HasSubstr("from 0 to 1"));
  EXPECT_THAT(mistake("[cluster]\npartition = 'a'"), HasSubstr(R"(engine = "slurm")"));
  EXPECT_THAT(mistake("[cluster]\nengine = 'slurm'\ngpus = 'many'"), HasSubstr("h100:2"));
  EXPECT_THAT(mistake("[cluster]\nengine = 'slurm'\noptions = ['-A lab']"), HasSubstr("--account=lab"));
  EXPECT_THAT(mistake("[kernel]\nsource = 'k.f90'"), HasSubstr(".cu"));
  EXPECT_THAT(mistake("[kernel]\nsource = '../k.c'"), HasSubstr("outside the repository"));
  EXPECT_THAT(mistake("[kernel]\nsource = 'k.c'\nshape = []"), HasSubstr("shapes"));
  EXPECT_THAT(mistake("[[kernel]]\nsource = 'a/k.c'\n[[kernel]]\nsource = 'b/k.c'"), HasSubstr("k twice"));
}

TEST(Spec, AKernelsSourceIsEditableAndItsReferenceNever) {
  const Spec spec = parse("edit = ['**']\n[kernel]\nsource = 'k.c'\nreference = './ref.c'");
  EXPECT_FALSE(spec.kernel);
  EXPECT_TRUE(spec.is_editable("k.c"));
  EXPECT_FALSE(micro_spec(spec, spec.program_kernels.at(0)).is_editable("ref.c"));
}

TEST(Spec, ReadsAFileHoweverItWasSaved) {
  const std::string text = "[target]\r\nbench = '''\r\na\r\nb'''\r\n";
  std::string utf16 = "\xFF\xFE";
  for (const char c : text) utf16 += {c, '\0'};
  for (const std::string& bytes : {"\xEF\xBB\xBF" + text, utf16, "# caf\xE9\n" + text, replace_all(text, "\r\n", "\r")})
    EXPECT_EQ(read_spec(bytes, {}).target.bench, "a\nb");
}

TEST(Spec, ReadsOrdinarySpellings) {
  for (const std::string time :
       {"90", "90.0", "'90'", "'90s'", "'90 S'", "'1.5 min'", "'1m30s'", "'1 min 30 sec'", "'0:01:30'"}) {
    EXPECT_EQ(parse("[budget]\ntime = " + time).budget.seconds, 90) << time;
  }
  for (const std::string gain : {"'+50%'", "'50 %'", "'1.5x'", "0.5"})
    EXPECT_EQ(parse("[objective]\ntarget = " + gain).objective.target, 0.5);
  EXPECT_EQ(parse("[objective]\ntarget = '-50%'").objective.target, 1);
  EXPECT_EQ(parse("[objective]\nmetric = 'x'\ngoal = 'MAXIMISE'").objective.goal, Goal::max);
  EXPECT_EQ(parse("timeout = { build = '2h', bench = 5 }").target.timeout.bench, 5);
  EXPECT_EQ(parse("timeout = '2 min'").target.timeout.build, 120);
  EXPECT_EQ(parse("[budget]\nruns = '1,000'").budget.runs, 1000);
  EXPECT_EQ(parse("[sandbox]\ncaches = '~/.triton/'").sandbox.caches, Strings{"/home/u/.triton"});
  EXPECT_EQ(parse("[search]\nplaybooks = ['Compiler']").search.playbooks, Strings{"compiler"});
}

TEST(Spec, AMistakeGivesFileLineKeyAndTheNearestSpelling) {
  EXPECT_THAT(mistake("biuld = 'make'"), AllOf(HasSubstr("arbor.toml:3: target.biuld"), HasSubstr("\"build\"")));
  EXPECT_THAT(mistake("\n[objectve]"), AllOf(HasSubstr("arbor.toml:4: objectve"), HasSubstr("\"objective\"")));
  EXPECT_THAT(mistake("[objective]\ngoal = 'maxx'"), AllOf(HasSubstr(":4: objective.goal"), HasSubstr("\"max\"")));
  EXPECT_THAT(mistake("[knobs.N]\nvalues = [1]\ndefualt = 1"),
              AllOf(HasSubstr(":5: knobs.N.defualt"), HasSubstr("\"default\"")));
  EXPECT_THAT(mistake("[search]\nplaybooks = ['compilr']"), HasSubstr("\"compiler\""));
  EXPECT_THAT(mistake("metric = 'x'"), HasSubstr("under [objective]"));
  EXPECT_THAT(mistake("build = make"), HasSubstr("arbor.toml:3: `build = make`"));
  EXPECT_THAT(mistake("[objective]\nmetric = 'score'"), HasSubstr("objective.goal is missing"));
  EXPECT_THAT(mistake("[objective]\nmin_gain = 5"), HasSubstr("ambiguous"));
  EXPECT_THAT(mistake("[objective]\nlimits = ['p99 about 5']"), HasSubstr(":4: objective.limits"));
  EXPECT_THAT(mistake("[budget]\ntime = 'soon'"), HasSubstr(":4: budget.time"));
  EXPECT_THAT(mistake("[budget]\nruns = -1"), HasSubstr("budget.runs"));
  EXPECT_THAT(mistake("[knobs.N]\nvalues = [1, 2]\ndefault = 3"), HasSubstr("one of 1, 2"));
  EXPECT_THAT(mistake("[knobs.N]\nrange = [0, 2]\nlog = true"), HasSubstr("above zero"));
  EXPECT_THAT(mistake("[knobs.a-b]\nvalues = [1]"), HasSubstr("environment variable"));
  EXPECT_THAT(mistake("ignore_output = ['(']"), HasSubstr("regular expression"));
  EXPECT_THAT(mistake("edit = ['../x']"), HasSubstr("target.edit"));
}

TEST(Spec, ReadsLimits) {
  const Limit plain = *parse_limit("P99_ms<=200");
  EXPECT_EQ(plain.metric, "p99_ms");
  EXPECT_TRUE(plain.holds(200, 0));
  EXPECT_FALSE(parse_limit("x < 200")->holds(200, 0));
  for (const char* text : {"a >= 0.99 * baseline", "a ≥ Baseline*0.99", "a >= 99% of baseline", "a >= baseline - 1%",
                           "a >= 0.99x baseline"}) {
    EXPECT_DOUBLE_EQ(parse_limit(text).value().bound(100), 99) << text;
  }
  EXPECT_EQ(parse_limit("a <= baseline")->bound(7), 7);
  EXPECT_FALSE(parse_limit("a <= baseline + 3"));
}

TEST(Spec, KnowsWhatIsEditable) {
  const Spec spec = parse("edit = ['src/**', './lib/', '*.py', 'a/**/b.c', '!src/check.c']");
  for (const char* path : {"src/x.c", "src/a/b/x.c", "lib/x/y.h", "top.py", "a/b.c", "a/x/y/b.c"})
    EXPECT_TRUE(spec.is_editable(path)) << path;
  for (const char* path : {"srcs/x.c", "t/top.py", "src/check.c", "src/.git/config"})
    EXPECT_FALSE(spec.is_editable(path)) << path;
  EXPECT_FALSE(parse("edit = ['**']").is_editable("arbor.toml"));
}

TEST(Spec, KnobsTakeTheirOwnSpellingOfAValue) {
  const Spec spec = parse(
      "[knobs.A]\nvalues = ['Fast', true, 2.0]\n[knobs.B]\nrange = [1, 9]\ndefault = '3'\n[knobs.C]\nrange = [0, "
      "1]\ndefault = 0.5");
  EXPECT_EQ(spec.knobs[0].accept("fast"), "Fast");
  EXPECT_EQ(spec.knobs[0].accept("2"), "2.0");
  EXPECT_EQ(spec.knobs[1].accept("4.0"), "4");
  EXPECT_EQ(spec.knobs[1].accept("4.5"), std::nullopt);
  EXPECT_EQ(spec.knobs[2].accept(".25"), "0.25");
}

TEST(Playbooks, BuiltInOnesLoadAndMistakesArePlaced) {
  EXPECT_EQ(load_playbooks("/nonexistent").size(), 5);
  EXPECT_THAT([] { parse_playbook("[[step]]\nid = 'x'\nflags.gc = ['-O3']", "mine.toml"); },
              testing::ThrowsMessage<Error>(AllOf(HasSubstr("mine.toml:3"), HasSubstr("\"gcc\""))));
}

TEST(Spec, RolesTakeWhatTheyDoNotSayFromTheModelButNeverAnotherServersKey) {
  const Team team = parse(
                        "[model]\nname = 'big'\nurl = 'localhost:1'\nkey_env = 'A'\nprice = { input = 1, output = 2 "
                        "}\ncritic = 'small'\n"
                        "[model.orchestrator]\neffort = 'High'\n[[model.race]]\nurl = 'https://other/v1'")
                        .team;
  EXPECT_EQ(team.orchestrator->effort, "high");
  EXPECT_EQ(team.orchestrator->price->output, 2);
  EXPECT_EQ(team.critic->url, "http://localhost:1");
  EXPECT_FALSE(team.critic->price);
  ASSERT_EQ(team.specialists.size(), 2);
  EXPECT_EQ(team.specialists[0].key_env, "A");
  EXPECT_EQ(team.specialists[1].key_env, "");
}

TEST(Spec, AKeyInTheFileIsRefusedAndNotRepeated) {
  for (const char* line : {"key_env = 'sk-hidden-1'", "key = 'sk-hidden-1'", "url = 'https://me:sk-hidden-1@host'"})
    EXPECT_THAT(mistake(std::string("[model]\n") + line),
                AllOf(HasSubstr("arbor.toml:4"), testing::Not(HasSubstr("hidden"))));
  EXPECT_THAT(mistake("[model]\nprice = { input = 1 }"), HasSubstr("lacks output"));
  EXPECT_THAT(mistake("[model.critic]\nnmae = 'x'"), HasSubstr("Did you mean \"name\""));
  EXPECT_THAT(mistake("[agent]"), HasSubstr("command is missing"));
}

TEST(Spec, AKnobMayHaveADenormalValue) {
  const Knob knob = parse("[knobs.EPSILON]\nvalues = [1.0, 1e-310]").knobs.at(0);
  EXPECT_EQ(knob.values.at(0).text, "1e-310");
  EXPECT_EQ(knob.accept("1"), "1.0");
}

TEST(Spec, OnlyAnImportedTaskIsJudgedByItsBenchmark) {
  EXPECT_FALSE(is_judged_by_its_benchmark(parse("[objective]\nmetric = 'combined_score'\ngoal = 'max'")));
  const ImportedTask task{.evaluator = "it's \"here\".py", .seed = "seed.py"};
  const std::string config = generated_files({}, task, "arbor.toml").at("arbor.toml");
  const Spec spec = read_spec(replace_all(config, "combined_score", "radius"), {.root = "/repo"});
  EXPECT_TRUE(is_judged_by_its_benchmark(spec));
  EXPECT_THAT(spec.target.bench, HasSubstr(shell_quote(task.evaluator)));
}

Spec parse_served(const std::string& rest) {
  return read_spec("[serve]\ncommand = 'x'\n" + rest,
                   {.root = "/repo", .home = "/home/u", .engines = {{"llama.cpp", {.caches = {"~/.c"}}}}});
}

TEST(ServingSpec, HasTheContractsDefaults) {
  const Spec spec = parse_served("engine = 'Llama-CPP'\n[load]\nsweep = [16, 1, 4]\ngoodput = { ttft = '2s' }");
  EXPECT_EQ(
      std::tuple(spec.objective.metric, spec.objective.goal, serve_of(spec).health, spec.objective.limits.at(0).text),
      std::tuple("output_throughput_per_gpu", Goal::max, "/health", "accuracy >= 0.99"));
  EXPECT_THAT(load_of(spec).sweep, ElementsAre(1, 4, 16));
  EXPECT_EQ(load_of(spec).goodput.at("ttft"), 2000);
  EXPECT_THAT(spec.sandbox.caches, ElementsAre("/home/u/.c"));
  EXPECT_EQ(parse_served("[objective]\nlimits = ['accuracy >= 0.9']").objective.limits.size(), 1);
}

TEST(ServingSpec, MistakesNameTheirRemedy) {
  for (const auto& [rest, remedy] :
       std::map<std::string, std::string>{{"engine = 'lama.cpp'", "Did you mean \"llama.cpp\""},
                                          {"[target]\nbench = 'x'", "has no use beside [serve]"},
                                          {"[load]\nconcurrency = 0", "must be from 1 to 10000"},
                                          {"[load]\nrequests = 100000\ninput_tokens = 100000", "Ask for fewer"},
                                          {"[objective]\nmetric = 'p99_ttft'", "Did you mean \"p99_ttft_ms\""},
                                          {"[objective]\nmetric = 'request_goodput'", "add goodput"}}) {
    const auto parse = [text = rest] { parse_served(text); };
    EXPECT_THAT(parse, testing::ThrowsMessage<Error>(HasSubstr(remedy)));
  }
}

}  // namespace
}  // namespace arbor
