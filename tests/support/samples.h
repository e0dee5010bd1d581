#pragma once

#include <gtest/gtest.h>

#include "base/files.h"

namespace arbor {

// Real files of other tools, from ../shared/samples. A test is skipped where that is not there.
class Samples : public testing::Test {
 protected:
  void SetUp() override {
    if (!fs::exists(m_folder)) GTEST_SKIP() << "the real samples in ../shared are not there";
  }
  [[nodiscard]] std::string sample(const std::string& name) const { return read_file(m_folder / name); }

 private:
  fs::path m_folder = fs::path(ARBOR_SOURCE_DIR) / "../shared/samples";
};

}  // namespace arbor
