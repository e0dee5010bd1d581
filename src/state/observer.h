#pragma once

#include "store/node.h"

namespace arbor {

// Where a campaign says what it is doing.
class Observer {
 public:
  virtual ~Observer() = default;
  virtual void on_note(const std::string& text) = 0;
  virtual void on_warning(const std::string& text) = 0;
  virtual void on_verdict(const Node& node) = 0;
  // What is going on now. `used` is the share of the budget that is gone, where one applies.
  virtual void on_progress(const std::string& activity, std::optional<double> used, const std::string& left) = 0;
};

}  // namespace arbor
