#pragma once

#include <nlohmann/json.hpp>
#include <optional>

// ARBOR_FIELDS(Type, fields...) gives a struct a JSON form in which a missing field keeps its default.

template <typename T>
struct nlohmann::adl_serializer<std::optional<T>> {
  static void to_json(json& target, const std::optional<T>& value) { target = value ? json(*value) : json(); }
  static void from_json(const json& source, std::optional<T>& value) {
    value = source.is_null() ? std::nullopt : std::optional(source.get<T>());
  }
};

// NOLINTBEGIN: the library's macros
#define ARBOR_LOAD_FIELD(field)                                                        \
  if (const auto found = nlohmann_json_j.find(#field); found != nlohmann_json_j.end()) \
    found->get_to(nlohmann_json_t.field);
#define ARBOR_FIELDS_AND(Type, store, load, ...)                                 \
  void to_json(nlohmann::json& nlohmann_json_j, const Type& nlohmann_json_t) {   \
    NLOHMANN_JSON_EXPAND(NLOHMANN_JSON_PASTE(NLOHMANN_JSON_TO, __VA_ARGS__))     \
    store;                                                                       \
  }                                                                              \
  void from_json(const nlohmann::json& nlohmann_json_j, Type& nlohmann_json_t) { \
    NLOHMANN_JSON_EXPAND(NLOHMANN_JSON_PASTE(ARBOR_LOAD_FIELD, __VA_ARGS__))     \
    load;                                                                        \
  }
// For a type whose fields another file lists.
#define ARBOR_HAS_FIELDS(Type)                \
  void to_json(nlohmann::json&, const Type&); \
  void from_json(const nlohmann::json&, Type&);
#define ARBOR_FIELDS(Type, ...) ARBOR_FIELDS_AND(Type, , , __VA_ARGS__)
// NOLINTEND
