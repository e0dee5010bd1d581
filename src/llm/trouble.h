#pragma once

#include <optional>

#include "llm/http.h"
#include "llm/json.h"

namespace arbor {

// What a response that is no answer calls for. Nothing here has an effect.
struct Trouble {
  enum class Kind {
    passing,  // try again
    bad_key,
    no_credit,
    not_found,  // no such model or address
    overflow,
    no_tools,
    policy,       // the provider will not have this content
    bad_request,  // perhaps for one parameter
  };
  Kind kind = Kind::passing;
  std::string message;
  std::string parameter;           // that the server names
  std::optional<double> wait;      // that it asks for
  std::optional<int64_t> context;  // that it says the model has
};

// Looks at the status, and for an error in each event: one may come inside a 200.
std::optional<Trouble> trouble_in(const HttpResponse& response, const std::vector<Json>& events);

// A way round a parameter that a server has rejected.
struct Workaround {
  std::string parameter;
  std::string new_name;  // empty: it is dropped, or capped
  std::optional<int64_t> cap;

  bool operator==(const Workaround&) const = default;
  void apply(Json& body) const;
  [[nodiscard]] std::string text() const;
};

std::optional<Workaround> workaround_for(const Trouble& trouble, const Json& body);

// Seconds to wait after so many failures in a row. `jitter` is from 0 to 1.
double wait_after(int failures, const Trouble& trouble, double jitter);

}  // namespace arbor
