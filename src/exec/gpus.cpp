#include "exec/gpus.h"

#include <fmt/core.h>
#include <re2/re2.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "base/units.h"
#include "exec/process.h"

namespace arbor {
namespace {

using nlohmann::json;

constexpr double k_mebibyte = 1 << 20;

// Empty if it is not installed, or fails.
std::string output_of(const std::string& tool, Strings arguments) {
  const fs::path program = find_program(tool, environment_value("PATH") + ":/opt/rocm/bin");
  if (program.empty()) return "";
  arguments.insert(arguments.begin(), program);
  const Finished finished = run({.arguments = arguments, .environment = host_environment(), .seconds = 60});
  return finished.succeeded() ? finished.out : "";
}

double plausible(double number) {
  return std::clamp(number, 0.0, 1e9);
}

// 0 for "[N/A]", where a GPU shares the host's memory.
double number_in(std::string_view text) {
  return plausible(parse_quantity(text).value_or(Quantity{}).value);
}

// From {"value": 512, "unit": "MB"}, which means mebibytes; 0 for "N/A".
double bytes_at(const json& entry, const std::string& key) {
  const json& amount = entry.at("mem_usage").at(key);
  return amount.is_object() && amount.at("value").is_number() ? k_mebibyte * plausible(amount["value"]) : 0;
}

}  // namespace

std::vector<Gpu> read_nvidia_smi(std::string_view csv) {
  std::vector<Gpu> gpus;
  for (const auto line : split(csv, "\r\n")) {
    const auto fields = split(line, ",");
    if (fields.size() < 6 || !parse_quantity(trim(fields[0]))) continue;
    const double capability = number_in(trim(fields[4]));
    gpus.push_back({"cuda", static_cast<int>(number_in(trim(fields[0]))), excerpt(trim(fields[1])),
                    excerpt(trim(fields[5])), k_mebibyte * number_in(trim(fields[2])),
                    k_mebibyte * number_in(trim(fields[3])), capability, fmt::format("sm_{:.0f}", 10 * capability)});
  }
  return gpus;
}

std::vector<Gpu> with_instances(const std::vector<Gpu>& gpus, std::string_view listing) {
  static const RE2 instance(R"(\s+MIG (\S*?(\d{1,4})gb\S*)\s.*\(UUID: (MIG-[\w/-]+)\)\s*)");
  std::vector<Gpu> all;
  for (const Gpu& gpu : gpus) {
    const size_t before = all.size();
    const auto lines = lines_of(listing.substr(std::min(listing.find(gpu.id + ")"), listing.size())));
    Gpu part = gpu;
    std::string size;
    for (size_t i = 1;
         i < lines.size() && RE2::FullMatch(std::string(lines[i]), instance, &size, &part.memory, &part.id); ++i) {
      part.name = gpu.name + " MIG " + excerpt(size);
      part.memory *= 1024 * k_mebibyte;
      part.used = 0;  // nvidia-smi tells it only for the whole GPU
      all.push_back(part);
    }
    if (all.size() == before) all.push_back(gpu);
  }
  return all;
}

std::vector<Gpu> read_amd_smi(std::string_view facts, std::string_view usage, std::string_view listing) try {
  std::vector<Gpu> gpus;
  const json none = json::array();
  const json listed = json::parse(facts);
  const json usages = json::parse(usage, nullptr, false);
  const json orders = json::parse(listing, nullptr, false);
  for (const json& entry : listed.at("gpu_data")) {
    const int index = static_cast<int>(plausible(entry.at("gpu").get<double>()));
    const json& chip = entry.at("asic");
    Gpu gpu{.device = "rocm",
            .index = index,
            .id = fmt::format("amd-{}", index),
            .name = excerpt(chip.value("market_name", "AMD GPU")),
            .architecture = excerpt(chip.value("target_graphics_version", ""))};
    for (const json& own : usages.contains("gpu_data") ? usages["gpu_data"] : none) {
      if (own.at("gpu") != index) continue;
      gpu.memory = bytes_at(own, "total_vram");
      gpu.used = bytes_at(own, "used_vram");
    }
    for (const json& own : orders.is_array() ? orders : none) {
      if (own.at("gpu") == index && own.contains("hip_id") && own["hip_id"].is_number())
        gpu.index = static_cast<int>(plausible(own["hip_id"]));
    }
    gpus.push_back(gpu);
  }
  return gpus;
} catch (const json::exception&) {
  return {};
}

std::vector<Gpu> list_gpus() {
  auto gpus =
      read_nvidia_smi(output_of("nvidia-smi", {"--query-gpu=index,uuid,memory.total,memory.used,compute_cap,name",
                                               "--format=csv,noheader,nounits"}));
  if (!gpus.empty()) return with_instances(gpus, output_of("nvidia-smi", {"-L"}));
  return read_amd_smi(output_of("amd-smi", {"static", "--asic", "--json"}),
                      output_of("amd-smi", {"metric", "--mem-usage", "--json"}),
                      output_of("amd-smi", {"list", "-e", "--json"}));
}

std::string describe(const Gpu& gpu) {
  return fmt::format("{} ({}, {})", gpu.name, format_bytes(gpu.memory), gpu.architecture);
}

}  // namespace arbor
