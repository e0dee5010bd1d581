#pragma once

#include <map>
#include <string_view>

namespace arbor {

using Resources = std::map<std::string_view, std::string_view>;

// The files built into the binary, by name: "playbooks/compiler.toml", "arbor-init".
const Resources& resources();

}  // namespace arbor
