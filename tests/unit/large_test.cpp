// Hangs of more ranks than a test host can run. Each has one cause, and gives one finding.
#include <gtest/gtest.h>

#include "tests/unit/model_builder.h"

namespace ranktape::unit {
namespace {

constexpr int32_t kRanks = 30'000;

template <typename Enter>
Model all_ranks(Enter enter) {
  Model model(kRanks);
  const job::CommId window = model.add_window();
  for (int32_t rank = 0; rank < kRanks; rank++) enter(model, rank, window);
  return model;
}

TEST(Large, OneOddRank) {
  const Model model = all_ranks([](Model& all, int32_t rank, job::CommId) {
    all.collective(rank, rank == 12'345 ? Call::MPI_Barrier : Call::MPI_Allreduce);
  });
  EXPECT_EQ(model.verdict(), "collective-mismatch proven, culprits 12345 proven, program");
  EXPECT_EQ(model.finding().victims.size(), kRanks - 1U);
}

TEST(Large, HalfTheRanksMissingFromACollective) {
  const Model model = all_ranks([](Model& all, int32_t rank, job::CommId) {
    if (rank < kRanks / 2) all.collective(rank, Call::MPI_Barrier);
  });
  EXPECT_EQ(model.verdict(), "rank-outside likely, culprits 15000-29999 proven, program");
}

TEST(Large, AChainLeadsToItsCycle) {
  const Model model =
      all_ranks([](Model& all, int32_t rank, job::CommId) { all.receive(rank, rank == 0 ? 1 : rank - 1); });
  EXPECT_EQ(model.verdict(), "deadlock proven, culprits 0,1 proven, program");
  EXPECT_EQ(model.finding().victims.size(), kRanks - 2U);
}

TEST(Large, ARing) {
  const Model model =
      all_ranks([](Model& all, int32_t rank, job::CommId) { all.send(rank, (rank + 1) % kRanks); });
  EXPECT_EQ(model.verdict(), "deadlock proven, culprits 0-29999 proven, program");
}

TEST(Large, PairsThatDeadlockAtOneLine) {
  const Model model = all_ranks([](Model& all, int32_t rank, job::CommId) { all.receive(rank, rank ^ 1); });
  EXPECT_EQ(model.verdict(), "deadlock proven, culprits 0-29999 proven, program");
  EXPECT_MENTIONS(model.finding(), "Ranks 0,1 wait for each other");
  EXPECT_MENTIONS(model.finding(), "the same has happened to ranks 2-29999");
}

TEST(Large, PairsWithOneWrongTag) {
  const Model model = all_ranks([](Model& all, int32_t rank, job::CommId) {
    all.has_sent(rank, rank ^ 1, 1);
    all.receive(rank, rank ^ 1, 2);
  });
  EXPECT_EQ(model.verdict(), "unmatched-message proven, culprits 0-29999 proven, program");
}

TEST(Large, AllFlushToOneRankThatIsAway) {
  for (const Call call : {Call::MPI_Win_flush, Call::MPI_Win_flush_all}) {
    const Model model = all_ranks([&](Model& all, int32_t rank, job::CommId window) {
      if (rank != 7)
        all.block(rank,
                  {.comm = window, .peer = call == Call::MPI_Win_flush ? 7 : tape::kAnyPeer, .call = call});
    });
    EXPECT_EQ(model.verdict(), "flush-stalled likely, culprits 7 proven, unknown");
    EXPECT_EQ(model.finding().victims.size(), kRanks - 1U);
  }
}

TEST(Large, RanksThatOnlyWaitInAFlushAreVictims) {
  const Model model = all_ranks([](Model& all, int32_t rank, job::CommId window) {
    if (rank == 7) all.collective(rank, Call::MPI_Barrier);
    if (rank != 7) all.block(rank, {.comm = window, .peer = tape::kAnyPeer, .call = Call::MPI_Win_flush_all});
  });
  EXPECT_EQ(model.verdict(), "flush-stalled likely, culprits 7 likely, library");
}

TEST(Large, AllWaitForOneLock) {
  const Model model = all_ranks([](Model& all, int32_t rank, job::CommId window) {
    all[rank].locks = {{kStart, 10, window, 0, 0, true, rank == 7, rank == 7}};
    if (rank != 7) all.block(rank, {.comm = window, .peer = 0, .call = Call::MPI_Win_lock});
  });
  EXPECT_EQ(model.verdict(), "lock-held likely, culprits 7 proven, program");
}

}  // namespace
}  // namespace ranktape::unit
