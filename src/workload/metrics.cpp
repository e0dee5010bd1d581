#include "workload/metrics.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "base/byte_stream.h"
#include "workload/readings.h"

namespace arbor {
namespace {

constexpr size_t k_most_cases = 1000;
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
bool is_case_of(const std::string& name, const std::string& field) {
  return name.size() > field.size() && name.ends_with(field) && name[name.size() - field.size() - 1] == '/';
}

tl::unexpected<Failure> bad_metric(const std::string& name, const std::string& problem) {
  return tl::unexpected(Failure{Reason::bad_metric, fmt::format("\"{}\" {}", excerpt(name), problem)});
}

struct Found {
  Reading reading;
  std::optional<Quantity> rival;  // a second, different value
};

class Collector {
 public:
  explicit Collector(Strings fields) : m_fields(std::move(fields)) {}

  void add(const Reading& reading) {
    const auto wants = [&](const std::string& field) {
      return reading.name == field || is_case_of(reading.name, field);
    };
    if (std::ranges::none_of(m_fields, wants)) {
      if (reading.clarity != Clarity::last_words && m_others.size() < k_most_suggestions)
        m_others.push_back(reading.name);
      return;
    }
    if (m_found.size() > k_most_cases) return;
    const auto [entry, is_new] = m_found.try_emplace(reading.name, Found{reading});
    Found& found = entry->second;
    if (is_new || reading.clarity > found.reading.clarity) return;
    if (reading.clarity < found.reading.clarity || !reading.quantity) {
      found = {reading};
    } else if (found.reading.quantity) {
      const Quantity& first = *found.reading.quantity;
      const double second = convert(*reading.quantity, first.unit).value_or(reading.quantity->value);
      if (!(std::abs(second - first.value) <= 1e-12 * std::abs(first.value))) found.rival = *reading.quantity;
    }
  }

  [[nodiscard]] Attempt<void> resolve(const std::string& wanted, const Units& units, Reported& reported) const {
    const std::string field = printed_name(wanted);
    if (m_found.size() > k_most_cases)
      return bad_metric(wanted, fmt::format("has over {} cases. Report fewer", k_most_cases));
    std::vector<const Found*> cases;
    for (const auto& [name, found] : m_found) {
      if (is_case_of(name, field)) cases.push_back(&found);
    }
    const auto direct = m_found.find(field);
    if (direct != m_found.end() && (cases.empty() || direct->second.reading.clarity != Clarity::last_words)) {
      return take(direct->second, wanted, units, reported);
    }
    if (cases.empty()) return bad_metric(wanted, "is missing from what bench reported" + suggestion(field));
    double logs = 0;
    for (const Found* found : cases) {
      const std::string& name = found->reading.name;
      if (auto taken = take(*found, name, units, reported); !taken) return taken;
      reported.units.emplace(wanted, reported.units[name]);
      reported.metrics[wanted] = reported.metrics[name];
      if (cases.size() == 1) return {};
      if (reported.metrics[name] <= 0)
        return bad_metric(name, "is not above zero, so the cases have no geometric mean");
      logs += std::log(convert({reported.metrics[name], reported.units[name]}, reported.units[wanted])
                           .value_or(reported.metrics[name]));
    }
    reported.metrics[wanted] = std::exp(logs / static_cast<double>(cases.size()));
    return {};
  }

 private:
  static Attempt<void> take(const Found& found, const std::string& name, const Units& units, Reported& reported) {
    if (!found.reading.quantity) return bad_metric(name, "cannot be read: " + found.reading.quantity.error());
    // The unit as it is stored, so that one in Latin-1 equals the baseline's.
    const Quantity quantity{found.reading.quantity->value, printable(found.reading.quantity->unit)};
    if (!std::isfinite(quantity.value)) return bad_metric(name, std::isnan(quantity.value) ? "is NaN" : "is infinite");
    if (found.rival) {
      return bad_metric(
          name, fmt::format("was reported twice, as {} and as {}. Report it once", quantity.value, found.rival->value));
    }
    const std::string unit = units.contains(name) ? units.at(name) : quantity.unit;
    auto value = convert(quantity, unit);
    // "1 item" and "2 items" are one unit; "5 ms" and a bare "5" cannot be compared.
    if (!value && !unit.empty() && (unit == quantity.unit + "s" || quantity.unit == unit + "s")) value = quantity.value;
    if (!value) {
      return bad_metric(name, fmt::format(R"(came in "{}", and the baseline's in "{}". Keep to one unit)",
                                          excerpt(quantity.unit), excerpt(unit)));
    }
    reported.metrics[name] = *value;
    reported.units[name] = unit;
    reported.form += fmt::format("{}:{} ", name, static_cast<int>(found.reading.clarity));
    return {};
  }

  [[nodiscard]] std::string suggestion(const std::string& field) const {
    if (m_others.empty()) return fmt::format(". Print a line such as \"{}: 12.5\"", field);
    return fmt::format(". The nearest name there is \"{}\"", excerpt(nearest(field, m_others)));
  }

  Strings m_fields;
  Strings m_others;
  std::map<std::string, Found> m_found;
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

Attempt<Reported> read_metrics(std::string_view output, const Strings& wanted, const Units& units) {
  Reported reported;
  Strings fields;
  for (const std::string& name : wanted) {
    if (!is_arbors_own(name)) fields.push_back(printed_name(name));
  }
  if (fields.empty()) return reported;
  const auto plain = is_gzipped(output) ? unpacked(output) : std::string();
  if (!plain) return bad_metric(fields[0], "cannot be read from the results: " + plain.error());
  if (is_gzipped(output)) output = *plain;
  Collector collector(fields);
  std::string failure;
  read_output(output,
              {[&](const Reading& reading) { collector.add(reading); },
               [&](const std::string& text, bool certain) { (certain ? failure : reported.complaint) = text; }});
  if (!failure.empty())
    return tl::unexpected(Failure{Reason::bench_failed, "bench exited with 0 but reported " + failure});
  for (const std::string& name : wanted) {
    if (is_arbors_own(name)) continue;
    if (const auto resolved = collector.resolve(name, units, reported); !resolved)
      return tl::unexpected(resolved.error());
  }
  return reported;
}

std::string without_metrics(std::string_view line, const Strings& wanted) {
  const std::string plain = strip_colours(line);
  const auto field_of = [](const std::string& name) { return name.substr(name.rfind('/') + 1); };
  std::string rest;
  size_t copied = 0;
  const auto skip_if_wanted = [&](const Reading& reading) {
    const auto start = static_cast<size_t>(reading.spelling.data() - plain.data());
    const auto is_it = [&](const std::string& name) {
      return !is_arbors_own(name) && field_of(name) == field_of(reading.name);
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
