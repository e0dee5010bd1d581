// What a user writes: arbor.toml, a peer's task, playbooks, skills, datasets and constraints.

#include <algorithm>
#include <cmath>

#include "campaign/steering.h"
#include "knowledge/playbook.h"
#include "knowledge/skills.h"
#include "parsers/targets.h"
#include "setup/import/import_config.h"
#include "setup/init/config_text.h"
#include "workload/registry.h"
#include "workload/server/questions.h"
#include "workload/server/serving.h"

namespace arbor::parsers {
namespace {

constexpr const char* k_program = R"([target]
build = "make"
bench = './app $ARBOR_SEED'
edit = ["src/**", "!src/gen"]
timeout = { build = "2h", bench = 300 }
ignore_output = ["^took "]
roots = { kernels = "../kernels" }
[objective]
metric = "P99 ms"
goal = "min"
target = "-30%"
min_gain = "1.02x"
limits = ["peak_memory <= 1.2 * baseline"]
[knobs.BATCH]
values = [32, 8, 1.5]
default = 8
[knobs]
RATE = { range = [0.001, 1.0], log = true, default = 0.5 }
THREADS = { range = [1, 64], layer = "runtime" }
MODE.values = ["a", true]
[budget]
time = "1h30m"
runs = "2k"
cost = "$5"
[sandbox]
caches = ["~/.triton"]
env = ["A_*", "B=1"]
memory = "2 GiB"
)";

constexpr const char* k_server = R"([serve]
command = """serve --port $ARBOR_PORT"""
engine = "vllm"
gpus = 2
[load]
concurrency = 8
requests = 32
rate = 2.5
sweep = [1, 4]
goodput = { ttft = "2s", tpot = 50 }
[model]
name = "m"
url = "localhost:8080"
price = { input = 3, output = 15 }
critic = false
[[model.race]]
name = "other"
timeout = "2 min"
[cluster]
engine = "slurm"
gpus = "h100:2"
options = ["--account=lab"]
)";

constexpr const char* k_kernel = R"toml([kernel] # a comment
source = "k.c"
signature = "void scale(int N, float y[N])"
shapes = [{ N = 8 }]
[search]
policy = "mcts"
memory = "clean slate"
crossover = 0.2
[agent]
command = '''my-agent --yes'''
)toml";

Spec spec_of(const std::string& text) {
  return read_spec(text, {.root = "/repo", .home = "/home/u"});
}

// Enough of a Spec to tell two readings apart.
std::string outline(const Spec& spec) {
  std::string text = fmt::format("{} {} {} {} {} {}", spec.workload.command, join(spec.target.edit, ","),
                                 join(spec.needed_metrics(), ","), spec.objective.min_gain, spec.budget.seconds,
                                 spec.workload.description);
  for (const auto& [name, value] : spec.all_knobs({})) text += name + value + spec.find_knob(name)->describe();
  return text;
}

bool is_amount(double value) {
  return std::isfinite(value) && value >= 0;
}

void check_knob(const Knob& knob) {
  REQUIRE(knob.accept(knob.initial) == knob.initial);
  REQUIRE(knob.range ? knob.range->low < knob.range->high : !knob.values.empty());
  for (const KnobValue& value : knob.values) REQUIRE(knob.accept(value.text) == value.text);
}

bool configuration(const std::string& input) try {
  const Spec spec = spec_of(input);
  const LoadSpec load = spec.workload.type == "serve" ? load_of(spec) : LoadSpec{};
  REQUIRE(!spec.workload.command.empty() && !spec.objective.metric.empty());
  REQUIRE(!spec.is_editable("arbor.toml") && !spec.is_editable(".git/config"));
  for (const double seconds : {spec.budget.seconds, spec.target.timeout.build, spec.target.timeout.bench})
    REQUIRE(is_amount(seconds) && seconds > 0);
  for (const double amount : {spec.objective.min_gain, spec.objective.target.value_or(0), spec.budget.cost.value_or(0),
                              load.rate, spec.search.exploration, spec.sandbox.memory.value_or(0)})
    REQUIRE(is_amount(amount));
  for (const auto& [name, bound] : load.goodput) REQUIRE(is_amount(bound));
  REQUIRE(load.concurrency >= 1 && load.concurrency <= load.requests);
  std::ranges::for_each(spec.knobs, check_knob);
  // A NUL would cut a path or a variable short.
  for (const Strings* list : {&spec.target.edit, &spec.sandbox.caches, &spec.sandbox.writable, &spec.sandbox.env})
    REQUIRE(join(*list, "").find('\0') == std::string::npos);

  if (is_plain_text(input))
    REQUIRE(outline(unrefused([&] { return spec_of("\xEF\xBB\xBF" + with_crlf(input)); })) == outline(spec));
  REQUIRE(outline(unrefused([&] { return spec_of(with_answers(input, "arbor.toml", {})); })) == outline(spec));
  return true;
} catch (const Error& error) {
  REQUIRE(error.fault() == Fault::usage && std::string_view(error.what()).starts_with("arbor.toml:"));
  throw;
}

// Whatever is imported makes a configuration that Arbor takes.
bool imports(const fs::path& root) {
  const TaskFolder folder = list_task_folder(root, {});
  const ImportedTask task = read_task(folder, "");
  REQUIRE(folder.has(task.seed) && folder.has(task.evaluator));
  const Spec spec = unrefused([&] { return spec_of(generated_files(folder, task, "arbor.toml").at("arbor.toml")); });
  REQUIRE(spec.is_editable(task.seed) && spec.objective.metric == "combined_score");
  return true;
}

bool task_yaml(const std::string& input) {
  static const fs::path root = scratch_file("yaml/evaluator.py", "def evaluate(path): ...\n").parent_path();
  static const fs::path seed = scratch_file("yaml/initial_program.py", "");
  scratch_file("yaml/config.yaml", input);
  return imports(root);
}

bool playbook(const std::string& input) {
  const Playbook book = parse_playbook(input, "mine.toml");
  Strings ids;
  for (const Step& step : book.steps) {
    REQUIRE(!step.setting.id.empty() && !is_among(step.setting.id, ids) && !step.reaches.empty());
    REQUIRE(is_amount(step.speedup) && (step.speedup > 1 || step.is_only_a_remedy));
    REQUIRE(step.least_concurrency <= step.most_concurrency);
    for (const auto& [group, share] : step.reaches) REQUIRE(is_amount(share));
    ids.push_back(step.setting.id);
  }
  for (const Step& step : book.steps) {
    for (const std::string& id : step.needs) REQUIRE(is_among(id, ids));
  }
  return true;
}

bool skill(const std::string& input) {
  const Skills skills({scratch_file("skills/mine.md", input).parent_path()}, [](const std::string& /*warning*/) {});
  // Any words make a query, and what reaches a prompt is text of the size that was asked for.
  for (const std::string& text :
       {skills.for_audience({"kernel"}, 5000), unrefused([&] { return skills.look_up(input, false, 5000); })})
    REQUIRE(text.size() <= 5002 && printable(text) == text);
  return true;
}

bool dataset(const std::string& input) {
  const LoadSpec load{.requests = 3, .dataset = scratch_file("prompts.jsonl", input)};
  const QuestionMaker maker(load);
  const Questions questions = maker.make(load, 1);
  REQUIRE(questions.size() == 3);
  for (const Question& question : questions)
    REQUIRE(is_utf8(question.prompt) && question.tokens >= 1 && question.tokens <= 10'000'000);
  if (!is_plain_text(input)) return true;
  scratch_file("prompts.jsonl", "\xEF\xBB\xBF" + with_crlf(input));
  REQUIRE(unrefused([&] { return QuestionMaker(load).fingerprint(); }) == maker.fingerprint());
  return true;
}

bool constraint(const std::string& input) {
  static const Spec spec = spec_of(k_program);
  const std::vector<Condition> conditions = conditions_from(input, spec, {});
  Strings typed;
  for (const auto& [name, relation, value] : conditions) {
    REQUIRE(spec.find_knob(name) != nullptr);
    typed.push_back(fmt::format("{} {} {}", name, relation, value));
  }
  REQUIRE(unrefused([&] { return conditions_from(join(typed, " and "), spec, {}); }) == conditions);
  return true;
}

}  // namespace

ParserTargets configuration_targets() {
  const std::string least = "[target]\nbench = 'x'\n";
  return {
      {"arbor_toml",
       configuration,
       {k_program, k_server, k_kernel},
       {least + "[knobs.A]\nvalues = [1e-320, 1]", least + "[budget]\ncost = '1e308k'", least + "edit = [\"a\\u0000\"]",
        "[serve]\ncommand = 'x'\n[load]\ngoodput = { ttft = '1e308 s' }"}},
      {"task_yaml",
       task_yaml,
       {"max_iterations: 100\nusual: &usual\n  timeout: 60\nevaluator:\n  <<: *usual\n  cascade_thresholds: [0.5, "
        "1e-1]\nprompt:\n  system_message: |\n    Pack \"circles\".\nllm:\n  max_tokens: 4_000\n  models:\n    - name: "
        "m\n      api_base: http://localhost/v1\n      api_key: ${KEY}\n",
        "evo_config:\n  num_generations: 20\n  max_api_costs: 2.5\n  llm_models: [a/b]\n  init_program_path: "
        "initial_program.py\njob_config:\n  time: \"00:10:00\"\n  conda_env: e\n  extra_cmd_args: {n: 3, f: true}\n"},
       {"evaluator:\n  timeout: 1e308\n"}},
      {"playbook",
       playbook,
       {"[[step]]\nid = 'o3'\nspeedup = 1.2\nflags = { gcc = ['-O3'] }\nreaches = { program = 1 }\nlibrary = "
        "'libm'\n[[step]]\nid = 'huge'\nenv = { A = 1 }\nneeds = ['o3']\nmemory = '64 MB'\n",
        "[engine]\nhelp = '--help'\n[[engine.profiler]]\nstart = '/a'\nstop = '/b'\n[[step]]\nid = 'fa'\nargs = '-fa "
        "on'\nconcurrency = [1, 16]\ndevice = 'cuda'\n[[crash]]\npattern = 'out of (memory)'\ncause = 'c'\ntry = "
        "['fa']\n"},
       {"[[step]]\nid = 'a'\nargs = '-a'\nconcurrency = [nan, 16]"}},
      {"skill", skill, {"---\nfor: [kernel, critic]\n---\n# Tiles\n\nBlock for \"L1\" OR NEAR(a*).\n", "A manual.\n"}},
      {"dataset",
       dataset,
       {"{\"prompt\": \"One \\u00e9\", \"output_tokens\": 64}\n\n\"Two\"\n{\"text\": \"3\", \"max_tokens\": \"8\"}\n"}},
      {"constraint", constraint, {"BATCH >= 32 with THREADS = 4", "RATE<0.1 && MODE != a"}},
  };
}

}  // namespace arbor::parsers
