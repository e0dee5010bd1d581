#pragma once

#include <random>

#include "base/text.h"

namespace arbor::parsers {

// `input` after one change of a kind that upsets parsers. Some changes take a piece from one of `seeds`.
std::string mutated(std::string input, const Strings& seeds, std::mt19937_64& random);

}  // namespace arbor::parsers
