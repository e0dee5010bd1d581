#include "executor/evaluator.h"

#include <algorithm>

#include "base/error.h"

namespace arbor {
namespace {

std::optional<Spec> micro_spec_of(const Spec& spec, const std::string& name) {
  if (name.empty()) return std::nullopt;
  const auto kernel = std::ranges::find(spec.program_kernels, name, &KernelSpec::name);
  if (kernel == spec.program_kernels.end())
    throw Error(Fault::usage,
                "this campaign is searching the kernel {}. Put its table back, or start again with `arbor run --fresh`",
                name);
  return micro_spec(spec, *kernel);
}

}  // namespace

Evaluator::Evaluator(const Spec& program, const std::string& kernel, Header& header)
    : m_header(header),
      m_micro(micro_spec_of(program, kernel)),
      m_spec(m_micro ? *m_micro : program),
      m_baseline(m_micro ? header.micro_baselines[kernel] : header.baseline) {}

const Original& Evaluator::original() {
  if (!m_original) m_original = build_original();
  return *m_original;
}

}  // namespace arbor
