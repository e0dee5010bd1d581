#include "cli/verify_command.h"

#include <fmt/format.h>

#include "campaign/verify.h"
#include "cli/console.h"
#include "cli/json_parts.h"
#include "cli/text_views.h"

namespace arbor {

Answer verify_command(const Arguments& arguments) {
  const Verification result = [&] {
    Console console;
    return arguments.subject.empty()
               ? verify_campaign(Project(fs::current_path(), arguments.config), seconds_of(arguments), console)
               : verify_export(arguments.subject, seconds_of(arguments), console);
  }();
  const int status = result.holds() ? 0 : 1;
  if (arguments.json) {
    Json object{{"verified", result.holds()}};
    object.update(gain_json(result.effect));
    object.update({{"runs", result.runs}, {"claims", claims_json(result.claims)}});
    return {printed(object), status};
  }
  const std::string reservations = reservations_of(result.claims);
  return {printable(fmt::format("{}{}{}\n{}", result.holds() ? "Verified" : "Not verified",
                                result.effect ? ": " + describe(*result.effect) : "",
                                reservations.empty() ? "" : " (" + reservations + ")", claims_text(result.claims))),
          status};
}

}  // namespace arbor
