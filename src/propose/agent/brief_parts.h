#pragma once

#include <fmt/format.h>

#include "propose/agent/brief_context.h"

namespace arbor {

// Sections in order. Each has a share of the bytes, and what one leaves goes to the next.
class Brief {
 public:
  explicit Brief(size_t bytes) : m_bytes(static_cast<double>(bytes)) {}

  [[nodiscard]] size_t room(double share) const {
    return static_cast<size_t>(std::max((m_given + share) * m_bytes - static_cast<double>(m_text.size()), 200.0));
  }

  void add(std::string_view heading, double share, const std::string& text) {
    if (!trim(text).empty()) m_text += fmt::format("## {}\n{}\n\n", heading, trim(clipped(text, room(share))));
    m_given += share;
  }

  // With up to a quarter of the bytes, at the cost of the later sections.
  void add_whole(std::string_view heading, const std::string& text) {
    add(heading, 0.25, text);
    m_given -= 0.25;
  }

  [[nodiscard]] const std::string& text() const { return m_text; }

 private:
  double m_bytes;
  double m_given = 0;
  std::string m_text;
};

// Text from the repository or a log, marked as such. It cannot close its own mark.
std::string as_data(const std::string& origin, const std::string& text);

std::string commands_text(const Spec& spec);
// The goal, the commands, the limits and the machine.
std::string program_text(const BriefContext& context);

std::string kernel_text(const KernelSpec& kernel);

// A node's outcome, with its diagnosis and its log.
std::string failure_text(const Node& node);

}  // namespace arbor
