#include "setup/yaml.h"

#include <fmt/core.h>
#include <yaml-cpp/eventhandler.h>

#include <sstream>

#include "base/nesting.h"
#include "base/text.h"
#include "base/units.h"

namespace arbor {
namespace {

constexpr size_t k_most_values = 20'000;
constexpr size_t k_most_bytes = 4'000'000;

struct PastLimit : YAML::Exception {
  using YAML::Exception::Exception;
};

// Adds up a document as it is parsed, and throws at the first limit that it passes.
class Measure final : public YAML::EventHandler {
 public:
  using Mark = YAML::Mark;
  using Anchor = YAML::anchor_t;
  using Style = YAML::EmitterStyle::value;

  void OnDocumentStart(const Mark& /*mark*/) override {}
  void OnDocumentEnd() override {}
  void OnNull(const Mark& mark, Anchor anchor) override { add(mark, m_named[anchor] = {1, 0}); }
  void OnScalar(const Mark& mark, const std::string& /*tag*/, Anchor anchor, const std::string& text) override {
    add(mark, m_named[anchor] = {1, text.size()});
  }
  void OnAlias(const Mark& mark, Anchor anchor) override {
    if (!m_named.contains(anchor)) throw PastLimit(mark, "is an alias that holds itself");
    add(mark, m_named[anchor]);
  }
  void OnSequenceStart(const Mark& mark, const std::string& /*tag*/, Anchor anchor, Style /*style*/) override {
    open(mark, anchor);
  }
  void OnMapStart(const Mark& mark, const std::string& /*tag*/, Anchor anchor, Style /*style*/) override {
    open(mark, anchor);
  }
  void OnSequenceEnd() override { close(); }
  void OnMapEnd() override { close(); }

 private:
  struct Size {
    size_t values = 0, bytes = 0;
  };

  void add(const Mark& mark, Size size) {
    m_total = {m_total.values + size.values, m_total.bytes + size.bytes};
    if (m_total.values > k_most_values || m_total.bytes > k_most_bytes) {
      throw PastLimit(mark, fmt::format("passes the limit of {} values or {}, with aliases written out", k_most_values,
                                        format_bytes(k_most_bytes)));
    }
  }
  void open(const Mark& mark, Anchor anchor) {
    m_open.emplace_back(anchor, m_total);
    if (m_open.size() > k_deepest_nesting)
      throw PastLimit(mark, fmt::format("is nested over {} levels deep", k_deepest_nesting));
    add(mark, {1, 0});
  }
  void close() {
    const auto [anchor, before] = m_open.back();
    m_named[anchor] = {m_total.values - before.values, m_total.bytes - before.bytes};
    m_open.pop_back();
  }

  Size m_total;
  std::map<Anchor, Size> m_named;
  std::vector<std::pair<Anchor, Size>> m_open;  // with the total before each
};

}  // namespace

tl::expected<YAML::Node, YamlMistake> parse_yaml(const std::string& text) try {
  std::istringstream stream(text);
  Measure measure;
  YAML::Parser(stream).HandleNextDocument(measure);
  return YAML::Load(text);
} catch (const PastLimit& limit) {
  return tl::unexpected(YamlMistake{limit.mark.line + 1, limit.msg});
} catch (const YAML::Exception& error) {
  return tl::unexpected(YamlMistake{error.mark.line + 1, fmt::format("is not valid YAML ({})", excerpt(error.msg))});
}

}  // namespace arbor
