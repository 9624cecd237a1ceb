// Every kind of finding has tests in this folder, in a suite that is named like its facts.
#include <gtest/gtest.h>

#include "diagnose/kinds.h"

namespace ranktape::unit {
namespace {

bool has_suite(std::string_view name) {
  const ::testing::UnitTest& all = *::testing::UnitTest::GetInstance();
  for (int i = 0; i < all.total_test_suite_count(); i++)
    if (all.GetTestSuite(i)->name() == name) return true;
  return false;
}

TEST(Kinds, EachHasTests) {
#define RANKTAPE_EXPECT_SUITE(Type, name) \
  EXPECT_TRUE(has_suite(#Type)) << name " has no TEST(" #Type ", ...)";
  RANKTAPE_KINDS(RANKTAPE_EXPECT_SUITE)
}

}  // namespace
}  // namespace ranktape::unit
