#pragma once

#include <gtest/gtest.h>

#include "support/temporary_folder.h"

namespace arbor {

// Gives each test an empty folder, and removes it afterwards.
class InFolder : public testing::Test {
 private:
  TemporaryFolder m_folder;

 protected:
  const fs::path& folder = m_folder.path();
};

}  // namespace arbor
