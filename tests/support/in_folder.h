#pragma once

#include <gtest/gtest.h>

#include "base/files.h"

namespace arbor {

// Gives each test an empty folder, and removes it afterwards.
class InFolder : public testing::Test {
 protected:
  void SetUp() override {
    std::string pattern = fs::temp_directory_path() / "arbor-test-XXXXXX";
    folder = fs::canonical(mkdtemp(pattern.data()));
  }
  void TearDown() override { remove_tree(folder); }

  fs::path folder;
};

}  // namespace arbor
