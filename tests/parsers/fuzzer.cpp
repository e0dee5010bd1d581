// libFuzzer's entry points, for the target that ARBOR_FUZZ_TARGET names. scripts/sanitize builds and runs it.

#include <algorithm>
#include <cstdlib>

#include "parsers/mutation.h"
#include "parsers/targets.h"

namespace {

const arbor::parsers::ParserTarget* g_target = nullptr;

}  // namespace

extern "C" size_t LLVMFuzzerMutate(uint8_t* data, size_t size, size_t most);

// Writes the target's seeds to the folder ARBOR_FUZZ_CORPUS, if that is set. With no known target, lists them all.
extern "C" int LLVMFuzzerInitialize(int* /*count*/, char*** /*words*/) {
  using namespace arbor;
  for (const auto& target : parsers::all_targets()) {
    if (target.name == environment_value("ARBOR_FUZZ_TARGET")) g_target = &target;
  }
  if (g_target == nullptr) {
    for (const auto& target : parsers::all_targets()) fmt::print("{}\n", target.name);
    std::exit(environment_value("ARBOR_FUZZ_TARGET").empty() ? 0 : 2);
  }
  if (const fs::path corpus = environment_value("ARBOR_FUZZ_CORPUS"); !corpus.empty()) {
    for (const Strings* inputs : {&g_target->seeds, &g_target->regressions}) {
      for (const std::string& input : *inputs) write_file(corpus / digest(input), input);
    }
  }
  return 0;
}

// libFuzzer's own changes know nothing of lines and numbers.
extern "C" size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t most, unsigned seed) {
  std::mt19937_64 random(seed);
  if (random() % 2 == 0) return LLVMFuzzerMutate(data, size, most);
  const std::string changed = arbor::parsers::mutated({data, data + size}, g_target->seeds, random).substr(0, most);
  std::copy(changed.begin(), changed.end(), data);
  return changed.size();
}

// An exception that escapes ends the process, which libFuzzer takes for a finding.
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  arbor::parsers::check(*g_target, {data, data + size});
  return 0;
}
