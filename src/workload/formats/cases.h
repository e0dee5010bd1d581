#pragma once

#include <map>
#include <vector>

#include "workload/formats/readings.h"

namespace arbor {

// One result in a benchmark tool's report.
struct ToolRow {
  std::string_view tool;  // as Reported names it
  std::string name;       // may be empty
  // These become part of the case's name where rows of one name differ in them.
  std::string scope;  // its file, package or suite, with the mark that joins it to the name
  std::map<std::string, std::string> parameters;
  bool may_repeat = false;     // rows that differ in nothing are then one case, whose median counts
  bool is_from_table = false;  // the same case in the tool's JSON replaces it
  std::map<std::string, Quantity> fields;
};

// All the rows of one output, from which it makes cases. Rows that cannot be told apart are numbered: "2/sort/time".
class Cases {
 public:
  void add(ToolRow row);
  void fail(std::string_view tool, const std::string& what);
  // A scope for the rows of one more report.
  std::string next_suite();
  void report_to(const Listener& listener) const;

 private:
  std::vector<ToolRow> m_rows;
  std::string_view m_tool;
  std::string m_failure;
  int m_suites = 0;
};

}  // namespace arbor
