#include "workload/registry.h"

#include <algorithm>

#include "workload/command/command_workload.h"
#include "workload/kernel/kernel_workload.h"
#include "workload/server/server_type.h"

namespace arbor {
namespace {

const std::vector<WorkloadType>& workload_types() {
  static const std::vector types{
      command_workload_type(),
      kernel_workload_type(),
      server_workload_type(),
  };
  return types;
}

}  // namespace

Spec read_spec(std::string_view bytes, SpecContext context) {
  for (const WorkloadType& type : workload_types()) context.workloads.push_back(type.tables);
  return parse_spec(bytes, context);
}

const WorkloadType& workload_type_of(const Spec& spec) {
  const auto type = std::ranges::find(workload_types(), spec.workload.type, &WorkloadType::name);
  if (type == workload_types().end()) throw std::logic_error("no type of workload is named " + spec.workload.type);
  return *type;
}

}  // namespace arbor
