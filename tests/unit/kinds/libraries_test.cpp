#include <gtest/gtest.h>

#include "tests/unit/model_builder.h"

namespace ranktape::unit {
namespace {

tape::Binary binary_at(const char* path, uint64_t low) {
  return {.path = path, .bias = low, .low = low, .high = low + 0x4000};
}

TEST(UnloadedLibrary, AVariableThatWasThereMakesItProven) {
  Model model(1);
  model.details(0).unloaded = {{binary_at("/lib/plugin.so", 0x100000), kEnd - 2 * kSecond}};
  model.fault(0, SIGSEGV, 0x102800);
  EXPECT_EQ(model.verdict(), "unloaded-library likely, culprits 0 likely, program");
  model.symbols()["/lib/plugin.so"] = {{"registry", 0x2800, 64}};
  EXPECT_EQ(model.verdict(), "unloaded-library proven, culprits 0 proven, program");
  EXPECT_MENTIONS(model.finding(), "touched registry of plugin.so, which it had unloaded 2.0 s before");
}

TEST(SymbolClash, AVariableThatIsAnothersFunctionIsNamed) {
  Model model(1);
  model.details(0).binaries = {binary_at("/app", 0x100000), binary_at("/lib/libmpi.so", 0x200000)};
  model.symbols()["/app"] = {{"stats", 0x100, 16, true, true}};
  model.symbols()["/lib/libmpi.so"] = {{"stats", 0x900, 8, false, true}};
  model.fault(0, SIGSEGV, 0x100100, {kInLibrary, 40});
  EXPECT_EQ(model.verdict(), "symbol-clash proven, culprits 0 proven, program");
  EXPECT_MENTIONS(model.finding(), "libmpi.so and app both define stats");
}

TEST(AbiMismatch, IsAWarningUntilTheRankFails) {
  Model model(2, 0);
  for (const int32_t rank : {0, 1})
    model.incident(rank, job::WrongStride{model.text(rank, "ory"), 48, 52, 3});
  EXPECT_EQ(model.verdict(), "warning abi-mismatch proven, culprits 0,1 proven, environment");
  model.fault(1, SIGSEGV, 0x10, {kInLibrary, 40});
  EXPECT_EQ(model.verdict(), "abi-mismatch proven, culprits 1 proven, environment");
  EXPECT_MENTIONS(model.finding(), "to have 48 bytes, and the loaded libuct gives it 52");
}

}  // namespace
}  // namespace ranktape::unit
