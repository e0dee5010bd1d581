#pragma once

#include <yaml-cpp/yaml.h>

#include <string>
#include <tl/expected.hpp>

namespace arbor {

struct YamlMistake {
  int line = 0;
  std::string problem;  // reads on from "this"
};

// The first document of `text`. Its aliases count as if they were written out, so walking it takes bounded time.
tl::expected<YAML::Node, YamlMistake> parse_yaml(const std::string& text);

}  // namespace arbor
