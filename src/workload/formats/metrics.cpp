#include "workload/formats/metrics.h"

#include <fmt/core.h>
#include <re2/re2.h>

#include <algorithm>
#include <cmath>

#include "base/byte_stream.h"
#include "config/limit.h"
#include "workload/formats/figures.h"
#include "workload/formats/skim.h"

namespace arbor {
namespace {

constexpr size_t k_most_suggestions = 100;
constexpr size_t k_largest_unpacked = 256'000'000;

bool is_arbors_own(const std::string& name) {
  return name == "time" || name == "peak_memory";
}

// The name under which the benchmark prints a wanted metric.
std::string printed_name(const std::string& wanted) {
  return wanted.starts_with("bench/") && is_arbors_own(wanted.substr(6)) ? wanted.substr(6) : wanted;
}

// "small/ms" is a case of "ms".
bool is_case_of(std::string_view name, std::string_view field) {
  return name.size() > field.size() && name.ends_with(field) && name[name.size() - field.size() - 1] == '/';
}

// Whether `name`, in `unit`, is one of the cases that stand beside `objective`.
bool is_beside(const std::string& objective, const std::string& name, const std::string& unit) {
  static const RE2 timing(R"((.*_)?([nuµm]s|secs?|seconds|millis|time|elapsed|duration|latency)|ns/op)");
  if (printed_name(name) != name || objective == "peak_memory") return false;
  if (objective != "time") return is_case_of(name, field_of(printed_name(objective)));
  const std::string field(field_of(name));
  return field != name && (unit.empty() ? RE2::FullMatch(field, timing) : convert({1, unit}, "s").has_value());
}

// In "throughput/mean" beside "latency/mean", the first part names another metric, and not another case.
bool is_statistic_of_a_merit(const std::string& name) {
  static const RE2 merit(R"((.*[_/])?(throughput|rate|speed|[qrtf]ps|ops|bandwidth|accuracy|recall|precision|score))"
                         R"(([_/].*)?/(mean|avg|average|median|min|max|p[\d.]+|value|total))");
  return RE2::FullMatch(name, merit);
}

bool is_rate(const std::string& unit) {
  return contains(unit, "/") && convert({1, unit.substr(unit.rfind('/') + 1)}, "s").has_value();
}

tl::unexpected<Failure> bad_metric(const std::string& name, const std::string& problem) {
  return tl::unexpected(Failure{Reason::bad_metric, fmt::format("\"{}\" {}", excerpt(name), problem)});
}

std::string form_of(const std::string& name, Clarity clarity) {
  return fmt::format("{}:{} ", name, static_cast<int>(clarity));
}

// What an output holds beside the wanted figures, for saying why one is missing.
struct Rest {
  std::string_view output;
  Strings names;
};

// Moves what was found into a Reported, in the baseline's units.
class Resolver {
 public:
  Resolver(std::vector<Figure> figures, Rest rest, const Units& units, Reported& reported)
      : m_figures(std::move(figures)), m_rest(std::move(rest)), m_units(units), m_reported(reported) {}

  [[nodiscard]] Attempt<void> resolve(const std::string& wanted) {
    const std::string field = printed_name(wanted);
    auto cases = clearest([&](const Figure& found) { return is_case_of(found.reading.name, field); });
    std::vector<const Figure*> direct;
    for (const Figure& found : m_figures) {
      if (found.reading.name == field) direct.push_back(&found);
    }
    if (!direct.empty() && (cases.empty() || outranks(direct[0]->reading, cases[0]->reading))) {
      if (direct.size() == 1) return take(*direct[0], wanted, true);
      cases = direct;
    }
    if (cases.empty()) return bad_metric(wanted, "is missing from what bench reported" + suggestion(field));
    for (const Figure* found : cases) {
      if (auto taken = take(*found, found->name, true); !taken) return taken;
    }
    return take_geometric_mean(wanted, cases);
  }

  [[nodiscard]] Attempt<void> resolve_pattern(const std::string& pattern) {
    const auto cases =
        clearest([&](const Figure& found) { return !is_arbors_own(found.name) && name_matches(pattern, found.name); });
    for (const Figure* found : cases) {
      if (auto taken = take(*found, found->name, true); !taken) return taken;
    }
    const auto is_matched = [&](const auto& entry) { return name_matches(pattern, entry.first); };
    if (std::ranges::none_of(m_reported.metrics, is_matched))
      return bad_metric(pattern, "in limits matches no case that bench reported" + suggestion(pattern));
    for (const auto& [name, unit] : m_units) {
      if (!is_arbors_own(name) && !m_reported.metrics.contains(name) && name_matches(pattern, name))
        return bad_metric(name, "is missing from what bench reported");
    }
    return {};
  }

  // Those that cannot be read are left out. Once the baseline has one, a side that lacks it differs in its form,
  // unless it is a mere timing that the program prints beside Arbor's own.
  void add_cases_beside(const std::string& objective) {
    const auto is_case = [&](const Figure& found) {
      const Reading& reading = found.reading;
      if (!reading.quantity || !is_beside(objective, reading.name, reading.quantity->unit)) return false;
      if (reading.clarity == Clarity::logged && !m_reported.form.starts_with(form_of(objective, Clarity::logged)))
        return false;
      if (objective == "time") return reading.clarity != Clarity::tool || reading.name.ends_with("/time");
      const std::string& unit = m_reported.units.at(objective);
      return (unit.empty() || reading.quantity->unit.empty() || convert(*reading.quantity, unit)) &&
             (reading.clarity == Clarity::tool ||
              is_statistic_of_a_merit(reading.name) == is_statistic_of_a_merit(objective));
    };
    for (const Figure* found : clearest(is_case)) {
      const bool counts = objective != "time" || found->reading.clarity == Clarity::tool;
      (void)take(*found, found->name, counts && (m_units.empty() || m_units.contains(found->name)));
    }
  }

 private:
  // A total that is reported beside its cases counts, but a line of text does not replace a tool's own time.
  static bool outranks(const Reading& total, const Reading& a_case) {
    if (a_case.clarity != Clarity::tool)
      return total.clarity <= std::max(a_case.clarity, Clarity::own_label) && total.clarity != Clarity::last_words;
    return total.clarity == Clarity::tool || (total.clarity == Clarity::own_line && total.name != "time");
  }

  // The cases that `fits`: a tool's if there are any, or else those outside of logs, or else those in logs.
  template <class Test>
  [[nodiscard]] std::vector<const Figure*> clearest(const Test& fits) const {
    std::map<Clarity, std::vector<const Figure*>> ranks;
    for (const Figure& found : m_figures) {
      const Clarity clarity = found.reading.clarity;
      if (clarity != Clarity::last_words && fits(found))
        ranks[clarity == Clarity::own_label ? Clarity::own_line : clarity].push_back(&found);
    }
    return ranks.empty() ? std::vector<const Figure*>() : ranks.begin()->second;
  }

  Attempt<void> take(const Figure& found, const std::string& name, bool shapes_form) {
    if (m_reported.metrics.contains(name)) return {};
    if (!found.reading.quantity) return bad_metric(name, "cannot be read: " + found.reading.quantity.error());
    // The unit as it is stored, so that one in Latin-1 equals the baseline's.
    const Quantity quantity{found.reading.quantity->value, printable(found.reading.quantity->unit)};
    if (!std::isfinite(quantity.value)) return bad_metric(name, std::isnan(quantity.value) ? "is NaN" : "is infinite");
    if (found.rival) {
      return bad_metric(
          name, fmt::format("was reported twice, as {} and as {}. Report it once", quantity.value, found.rival->value));
    }
    const bool is_new = !m_units.empty() && !m_units.contains(name);
    // Both sides need one unit, also for a case that the baseline lacks.
    const std::string unit = m_units.contains(name)             ? m_units.at(name)
                             : is_new && convert(quantity, "s") ? "s"
                                                                : quantity.unit;
    auto value = convert(quantity, unit);
    // "1 item" and "2 items" are one unit; "5 ms" and a bare "5" cannot be compared, unless a tool fixes the unit.
    if (!value && (unit.empty() ? found.reading.clarity == Clarity::tool
                                : unit == quantity.unit + "s" || quantity.unit == unit + "s"))
      value = quantity.value;
    if (!value) {
      return bad_metric(name, fmt::format(R"(came in "{}", and the baseline's in "{}". Keep to one unit)",
                                          excerpt(quantity.unit), excerpt(unit)));
    }
    m_reported.metrics[name] = *value;
    m_reported.units[name] = unit;
    if (shapes_form) m_reported.form += form_of(name, found.reading.clarity);
    return {};
  }

  Attempt<void> take_geometric_mean(const std::string& wanted, const std::vector<const Figure*>& cases) {
    const std::string& first = cases[0]->name;
    const std::string unit = m_reported.units.at(first);
    bool has_one_unit = true;
    double logs = 0;
    for (const Figure* found : cases) {
      const Quantity quantity{m_reported.metrics.at(found->name), m_reported.units.at(found->name)};
      if (quantity.value <= 0 && cases.size() > 1)
        return bad_metric(found->name, "is not above zero, so the cases have no geometric mean");
      if (!unit.empty() && !quantity.unit.empty() && is_rate(unit) != is_rate(quantity.unit)) {
        return bad_metric(wanted,
                          fmt::format(R"(has cases that improve in opposite ways: "{}" in {}, and "{}" in {}. )"
                                      "Name one case, or report one kind",
                                      excerpt(first), excerpt(unit), excerpt(found->name), excerpt(quantity.unit)));
      }
      const auto value = convert(quantity, unit);
      has_one_unit = has_one_unit && value;
      logs += std::log(value.value_or(quantity.value));
    }
    m_reported.metrics[wanted] =
        cases.size() == 1 ? m_reported.metrics.at(first) : std::exp(logs / static_cast<double>(cases.size()));
    m_reported.units[wanted] = has_one_unit ? unit : "";
    return {};
  }

  [[nodiscard]] std::string suggestion(const std::string& field) const {
    const RE2 named(fmt::format(R"((?i)([^\n]{{0,40}}\b{}["']? *[:=][^\n]{{0,80}}))", RE2::QuoteMeta(field)),
                    RE2::Latin1);
    if (std::string line; RE2::PartialMatch({m_rest.output.data(), m_rest.output.size()}, named, &line))
      return fmt::format(". No number follows that name in \"{}\"", excerpt(line));
    Strings names = m_rest.names;
    for (size_t i = 0; i < std::min(m_figures.size(), k_most_suggestions); ++i) names.push_back(m_figures[i].name);
    if (names.empty()) return fmt::format(". Print a line such as \"{}: 12.5\"", replace_all(field, "*", "small"));
    return fmt::format(". The nearest name there is \"{}\"", excerpt(nearest(field, names)));
  }

  std::vector<Figure> m_figures;
  Rest m_rest;
  const Units& m_units;
  Reported& m_reported;
};

}  // namespace

tl::expected<std::string, std::string> unpacked(std::string_view results) {
  std::string plain;
  ByteStream stream(results);
  while (stream.append_to(plain)) {
    if (plain.size() > k_largest_unpacked) return tl::unexpected<std::string>("they unpack to over 256 MB");
  }
  if (!stream.fault().empty()) return tl::unexpected(stream.fault());
  return plain;
}

Attempt<Reported> read_metrics(std::string_view output, const Strings& wanted, const Units& units,
                               const std::vector<Knob>& knobs) {
  Reported reported;
  if (wanted.empty()) return reported;
  Strings fields;
  for (const std::string& name : wanted) {
    if (!is_arbors_own(name)) fields.push_back(printed_name(name));
  }
  const auto plain = is_gzipped(output) ? unpacked(output) : std::string();
  if (!plain && fields.empty()) return reported;
  if (!plain) return bad_metric(fields[0], "cannot be read from the results: " + plain.error());
  if (is_gzipped(output)) output = *plain;
  const std::string telling = skimmed(output, fields);
  output = telling;

  Figures figures;
  Strings others;
  std::string failure;
  const auto collect = [&](const Reading& reading) {
    const auto wants = [&](const std::string& field) {
      return contains(field, "*") ? name_matches(field, reading.name)
                                  : reading.name == field || is_case_of(reading.name, field);
    };
    if (std::ranges::any_of(fields, wants) ||
        (reading.quantity && is_beside(wanted[0], reading.name, reading.quantity->unit))) {
      figures.add(reading);
    } else if (reading.clarity != Clarity::last_words && others.size() < k_most_suggestions) {
      others.push_back(reading.name);
    }
  };
  read_output(output,
              {collect, [&](const std::string& text, bool certain) { (certain ? failure : reported.complaint) = text; },
               [&](std::string_view tool) { reported.tool = tool; }});
  // Where no metric comes from the output, it may be any data; only failed requests are sure to be the run's.
  if (!failure.empty() && (!fields.empty() || reported.tool == "serving"))
    return tl::unexpected(Failure{Reason::bench_failed, "bench exited with 0 but reported " + failure});
  if (fields.empty()) reported.complaint = reported.tool.empty() ? "" : failure;
  if (figures.is_full() && !fields.empty())
    return bad_metric(fields[0], fmt::format("has over {} cases. Report fewer", Figures::k_most));

  std::vector<Figure> named = figures.named();
  take_baseline_names(named, units, knobs, reported.tool);
  Resolver resolver(std::move(named), {output, others}, units, reported);
  const auto is_pattern = [](const std::string& name) { return contains(name, "*"); };
  for (const std::string& name : wanted) {
    if (is_arbors_own(name) || is_pattern(name)) continue;
    if (const auto resolved = resolver.resolve(name); !resolved) return tl::unexpected(resolved.error());
  }
  resolver.add_cases_beside(wanted[0]);
  for (const std::string& name : wanted) {
    if (!is_pattern(name)) continue;
    if (const auto resolved = resolver.resolve_pattern(name); !resolved) return tl::unexpected(resolved.error());
  }
  return reported;
}

Strings cases_of(const Metrics& metrics, const std::string& objective_metric, const Units& units) {
  Strings names;
  for (const auto& [name, value] : metrics) {
    if (is_beside(objective_metric, name, units.contains(name) ? units.at(name) : "")) names.push_back(name);
  }
  return names;
}

std::string without_metrics(std::string_view line, const Strings& wanted) {
  const std::string plain = strip_colours(line);
  const auto last_part = [](const std::string& name) { return name.substr(name.rfind('/') + 1); };
  std::string rest;
  size_t copied = 0;
  const auto skip_if_wanted = [&](const Reading& reading) {
    const auto start = static_cast<size_t>(reading.spelling.data() - plain.data());
    const auto is_it = [&](const std::string& name) {
      return !is_arbors_own(name) && name_matches(last_part(name), last_part(reading.name));
    };
    if (start < copied || std::ranges::none_of(wanted, is_it)) return;
    rest += trim(std::string_view(plain).substr(copied, start - copied));
    copied = start + reading.spelling.size();
  };
  read_line(plain, {skip_if_wanted});
  return copied == 0 ? std::string(line) : rest + plain.substr(copied);
}

std::string complaint_in(std::string_view output) {
  constexpr size_t k_looked_at = 8000;
  std::string complaint;
  read_output(output.substr(output.size() - std::min(output.size(), k_looked_at)),
              {.on_complaint = [&](const std::string& text, bool /*certain*/) { complaint = text; }});
  return complaint;
}

}  // namespace arbor
