#include "config/parse_kernel.h"

#include <fmt/format.h>
#include <re2/re2.h>

#include "base/files.h"

namespace arbor {
namespace {

constexpr size_t k_most_kernels = 16;

std::string file_in_repository(const Table& table, const std::string& key, const SpecContext& context) {
  if (table.text(key).empty()) return "";
  const fs::path path = context.absolute(table.text(key));
  if (!is_within(path, context.root))
    table.fail(key, "is outside the repository. Give a path from its root, and commit the file");
  return path.lexically_relative(context.root);
}

KernelSpec parse_kernel(const Table& table, const SpecContext& context) {
  table.allow_only({"source", "signature", "updates", "reference", "shapes", "multiples", "inputs", "flops",
                    "tolerance", "threads", "flags", "python"});
  KernelSpec kernel{.source = file_in_repository(table, "source", context),
                    .reference = file_in_repository(table, "reference", context)};
  if (kernel.source.empty()) table.fail("source", R"(is missing. Name the kernel's file: source = "kernel.c")");
  if (kernel.language().empty())
    table.fail("source", "is in no language that the harness knows. Use a .c, .cpp, .cl, .cu, .hip or .py file");
  if (kernel.reference == kernel.source)
    table.fail("reference", "is the source itself. Leave it out, and the source as it is now is the reference");
  if (!RE2::PartialMatch(table.text("signature"), R"((\w+)\s*\()", &kernel.name)) {
    kernel.name = fs::path(kernel.source).stem();
    RE2::GlobalReplace(&kernel.name, R"(\W)", "_");
  }
  if (const std::string python = table.text("python"); !python.empty())
    kernel.python = contains(python, "/") ? context.absolute(python) : python;
  kernel.plan = table.json({{"source", kernel.source}, {"reference", kernel.reference}});
  return kernel;
}

}  // namespace

std::vector<KernelSpec> parse_kernels(const Table& root, const SpecContext& context) {
  const toml::node* node = root.find("kernel");
  if (node == nullptr) return {};
  std::vector<KernelSpec> kernels;
  for (const Table& table : node->is_array() ? root.tables("kernel") : std::vector{root.table("kernel")}) {
    const KernelSpec kernel = parse_kernel(table, context);
    if (std::ranges::find(kernels, kernel.name, &KernelSpec::name) != kernels.end())
      root.fail("kernel", fmt::format("has {} twice. Put all of its shapes in one table", kernel.name));
    kernels.push_back(kernel);
  }
  if (kernels.size() > k_most_kernels)
    root.fail("kernel", fmt::format("has over {} tables. Remove some", k_most_kernels));
  return kernels;
}

}  // namespace arbor
