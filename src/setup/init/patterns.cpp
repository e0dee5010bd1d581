#include "setup/init/patterns.h"

#include <re2/re2.h>

#include <map>

namespace arbor {
namespace {

const RE2& compiled(const std::string& pattern) {
  thread_local std::map<std::string, RE2> known;
  return known.try_emplace(pattern, pattern, RE2::Options(RE2::Latin1)).first->second;
}

re2::StringPiece piece(std::string_view text) {
  return {text.data(), text.size()};
}

}  // namespace

bool finds(std::string_view text, const std::string& pattern) {
  return RE2::PartialMatch(piece(text), compiled(pattern));
}

bool fits(std::string_view text, const std::string& pattern) {
  return RE2::FullMatch(piece(text), compiled(pattern));
}

std::string capture(std::string_view text, const std::string& pattern) {
  std::string group;
  RE2::PartialMatch(piece(text), compiled(pattern), &group);
  return group;
}

Strings captures(std::string_view text, const std::string& pattern) {
  Strings groups;
  re2::StringPiece rest = piece(text);
  for (std::string group; RE2::FindAndConsume(&rest, compiled(pattern), &group);) groups.push_back(group);
  return groups;
}

std::string rewritten(std::string text, const std::string& pattern, const std::string& replacement) {
  RE2::GlobalReplace(&text, compiled(pattern), replacement);
  return text;
}

}  // namespace arbor
