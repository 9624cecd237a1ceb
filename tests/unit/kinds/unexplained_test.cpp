#include <gtest/gtest.h>

#include "tests/unit/model_builder.h"

namespace ranktape::unit {
namespace {

TEST(LibraryError, IsTheProgramsFaultOnlyOnEvidence) {
  Model model(2);
  model.receive(0, 1);
  model.end(0, job::EndKind::failed, {kInLibrary, 10}).message = "MPI_ERR_INTERN: internal error";
  EXPECT_EQ(model.verdict(), "library-error likely, culprits 0 likely, library");
  model[0].end.message = "MPI_ERR_OTHER: known error not in list";
  EXPECT_EQ(model.verdict(), "library-error proven, culprits 0 likely, unknown");
  model[0].end.message = "MPI_ERR_RANK: invalid rank";
  EXPECT_EQ(model.verdict(), "library-error proven, culprits 0 proven, program");
}

TEST(LibraryError, ATruncatedMessageNamesItsSender) {
  Model model(2);
  model.has_sent(1, 0);
  model.receive(0, 1).bytes = 4;
  model.end(0, job::EndKind::failed, {10});
  EXPECT_EQ(model.verdict(), "library-error proven, culprits 0 likely, program");
  EXPECT_MENTIONS(model.finding(), "rank 1 sent (app.c:11) 8 bytes, and the receive has room for 4");
}

TEST(Stall, AMatchedOperationBlamesNoRank) {
  Model model(2);
  model.send(0, 1);
  model.receive(1, 0);
  EXPECT_EQ(model.verdict(), "stall likely, culprits  likely, library");
  EXPECT_EQ(model.finding().victims, (Ranks{0, 1}));
  EXPECT_MENTIONS(model.finding(), "The operation is matched");
}

TEST(Stall, AWaitForABusyRankIsAGuess) {
  Model model(2);
  model.collective(0, Call::MPI_Barrier);
  model[1].threads[0].quiet_ns = 0;
  EXPECT_EQ(model.verdict(), "stall likely, culprits 1 likely, unknown");
  EXPECT_MENTIONS(model.finding(), "keeps making other calls");
}

}  // namespace
}  // namespace ranktape::unit
