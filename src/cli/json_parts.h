#pragma once

#include "llm/json.h"
#include "store/claim.h"
#include "store/constraint.h"
#include "store/task.h"

namespace arbor {

// Pieces that several commands' JSON shares.

inline std::string printed(const Json& value) {
  return json_text(value) + "\n";
}

template <typename T>
Json or_null(const std::optional<T>& value) {
  return value ? Json(*value) : Json();
}

inline Json or_null(const std::string& text) {
  return text.empty() ? Json() : Json(text);
}

inline Json constraint_json(const Constraint& constraint) {
  return {
      {"text", constraint.text()}, {"evidence", constraint.evidence}, {"by", constraint.is_users ? "user" : "critic"}};
}

inline Json claims_json(const Claims& claims) {
  Json list = Json::array();
  for (const Claim& claim : all_six(claims))
    list.push_back({{"name", name_of(claim.name)}, {"holds", or_null(claim.holds)}, {"evidence", claim.evidence}});
  return list;
}

inline Json gain_json(const std::optional<Effect>& effect) {
  if (!effect) return {{"gain", nullptr}, {"low", nullptr}, {"high", nullptr}};
  return {{"gain", effect->value}, {"low", effect->low}, {"high", effect->high}};
}

// An unknown cost is null, and never zero.
inline Json bill_json(const Bill& bill) {
  return {{"cost_usd", or_null(bill.dollars())}, {"known_usd", bill.known_dollars},
          {"requests", bill.requests},           {"input_tokens", bill.usage.prompt()},
          {"cached_tokens", bill.usage.cached},  {"output_tokens", bill.usage.output}};
}

}  // namespace arbor
