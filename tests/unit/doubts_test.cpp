// What looks like a hang or an early exit, and may be neither.
#include <gtest/gtest.h>

#include "job/load/gaps.h"
#include "tests/unit/model_builder.h"

namespace ranktape::unit {
namespace {

TEST(Doubts, CallsThatMayBeUnseenLeaveALikelyHangAndANote) {
  using tape::Loss;
  for (const Loss loss : {Loss::bound_past, Loss::looked_up, Loss::unchecked, Loss::fault_tolerance}) {
    Model model(2);
    model.receive(0, 1);
    model.receive(1, 0);
    EXPECT_TRUE(model.finding().proven);
    model[1].losses.set(static_cast<size_t>(loss));
    EXPECT_FALSE(model.finding().proven);
    job::note_gaps(model.job, model.job.worlds[0]);
    EXPECT_TRUE(model.job.notes.at(0).ends_with("so a hang that depends on this is at most likely."));
  }
}

TEST(Doubts, AProcessThatAWrapperRanIsNotYetTheRank) {
  Model model(2, 3 * kSecond);
  model[1].phase = tape::Phase::initializing;
  model.block(1, {.call = Call::MPI_Init});
  model.finish(0);
  model.job.live = true;
  model[0].has_called = false;
  model[0].phase = tape::Phase::started;
  model[0].parent_pid = model[1].parent_pid = 50;
  EXPECT_EQ(model.finding().kind, "rank-exited");
  model[0].parent_pid = 51;
  EXPECT_EQ(model.verdict(), "");
  model.job.live = false;
  EXPECT_EQ(model.finding().kind, "rank-exited");
}

}  // namespace
}  // namespace ranktape::unit
