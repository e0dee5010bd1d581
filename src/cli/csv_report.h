#pragma once

#include "store/store.h"

namespace arbor {

// Every stored measurement, a row for each run and a column for each metric. No cell is a formula to a spreadsheet.
std::string csv_report(const Store& store);

bool is_csv_report(const std::string& text);

}  // namespace arbor
