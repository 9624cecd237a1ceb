#include <gtest/gtest.h>

#include "tests/unit/model_builder.h"

namespace ranktape::unit {
namespace {

TEST(RankStopped, ComesBeforeTheFlushThatWaitsForIt) {
  Model model(3);
  model[1].stopped_ns = kLongWait;
  model.block(0, {.comm = model.add_window(), .peer = 1, .call = Call::MPI_Win_flush});
  model.receive(2, 0);
  EXPECT_EQ(model.verdict(), "rank-stopped likely, culprits 1 proven, environment");
  EXPECT_EQ(model.finding().victims, (Ranks{0, 2}));
}

TEST(LockHeld, IsProvenWhenTheHolderWaitsForTheWaiter) {
  Model model(2);
  const job::CommId window = model.add_window();
  model[0].locks = {{kStart, 33, window, 0, 0, true, true, true}};
  model[1].locks = {{kStart, 10, window, 0, 0, true}};
  model.block(1, {.comm = window, .peer = 0, .call = Call::MPI_Win_lock});
  EXPECT_EQ(model.verdict(), "lock-held likely, culprits 0 proven, program");
  model.collective(0, Call::MPI_Barrier);
  EXPECT_EQ(model.verdict(), "lock-held proven, culprits 0 proven, program");
  EXPECT_EQ(lines_of(model.finding()), (Lines{33, 20, 10}));
  EXPECT_EQ(model.finding().victims, Ranks{1});
}

TEST(FlushStalled, WhoseFaultItIsDependsOnWhatTheTargetDoes) {
  Model model(3);
  model.block(0, {.comm = model.add_window(), .peer = 1, .call = Call::MPI_Win_flush});
  model.collective(2, Call::MPI_Barrier);
  EXPECT_EQ(model.verdict(), "flush-stalled likely, culprits 1 proven, unknown");
  model.collective(1, Call::MPI_Barrier);
  EXPECT_EQ(model.verdict(), "flush-stalled likely, culprits 1 likely, library");
  model[0].transport_requests = {
      {.life = {.created = kStart, .tid = kMainThread}, .endpoint = 1, .peer = 77}};
  model[1].workers = {{.id = 77, .polls = 9, .idle_ns = kLongWait}};
  EXPECT_EQ(model.verdict(), "flush-stalled likely, culprits 1 proven, library");
  EXPECT_MENTIONS(model.finding(), "has stopped progressing the UCX worker that serves this window");
  EXPECT_EQ(model.finding().victims, (Ranks{0, 2}));
}

void wait_for_variable(Model& model, int32_t rank, uint64_t variable) {
  model.block(rank, {.buffer = 0x4000, .bytes = 8, .variable = variable, .call = Call::shmem_wait_until});
}

void has_written(Model& model, int32_t rank, int32_t target, uint64_t variable) {
  model[rank].accesses.push_back(
      {kStart, 34, tape::kAllPes, 0, variable, 0, 8, target, Call::shmem_put, true});
}

TEST(WaitUnsatisfied, TheLastWriterIsAGuess) {
  Model model(2);
  wait_for_variable(model, 0, 0x100);
  has_written(model, 1, 0, 0x100);
  EXPECT_EQ(model.verdict(), "wait-unsatisfied likely, culprits 1 likely, program");
  EXPECT_EQ(lines_of(model.finding()).at(0), 34);
}

TEST(WaitUnsatisfied, ThoseThatATokenNeverReachedAreVictims) {
  Model model(4);
  for (const int32_t rank : {0, 1, 2, 3}) wait_for_variable(model, rank, 0x100);
  has_written(model, 0, 1, 0x100);
  EXPECT_EQ(model.verdict(), "wait-unsatisfied likely, culprits 0 likely, program");
  EXPECT_MENTIONS(model.finding(), "Rank 1 has waited");
  EXPECT_EQ(model.finding().victims, (Ranks{1, 2, 3}));
}

TEST(CollectiveMismatch, AMinorityIsProvenOnlyOnceTheRestCannotOutvoteIt) {
  Model model(5);
  model.collective(0, Call::MPI_Barrier, tape::kWorldComm, 21);
  for (const int32_t rank : {1, 2}) model.collective(rank, Call::MPI_Allreduce);
  EXPECT_EQ(model.findings().at(0).culprits, Ranks{0});
  EXPECT_FALSE(model.findings().at(0).culprits_proven);
  for (const int32_t rank : {3, 4}) model.collective(rank, Call::MPI_Allreduce);
  EXPECT_EQ(model.verdict(), "collective-mismatch proven, culprits 0 proven, program");
  EXPECT_EQ(lines_of(model.finding()), (Lines{21, 20}));
}

TEST(CollectiveMismatch, ATieNamesBothSidesAsAGuess) {
  Model model(2);
  model.collective(0, Call::MPI_Barrier);
  model.block_in_finalize(1);
  EXPECT_EQ(model.verdict(), "collective-mismatch proven, culprits 0,1 likely, program");
  EXPECT_MENTIONS(model.finding(), "is a guess");
}

TEST(CollectiveMismatch, LiesBehindAnErrorInThatCollective) {
  Model model(3);
  for (const int32_t rank : {0, 1, 2}) model.collective(rank, Call::MPI_Allreduce).bytes = rank == 2 ? 16 : 8;
  model.end(0, job::EndKind::failed);
  EXPECT_EQ(model.verdict(), "collective-mismatch proven, culprits 2 proven, program");
  EXPECT_EQ(model.finding().outcome, job::Outcome::error);
}

TEST(CollectiveMismatch, OfCrossedCommunicatorsTheSmallerGroupIsAGuess) {
  Model model(3);
  const job::CommId copy = model.add_comm({0, 1, 2});
  for (const int32_t rank : {0, 1, 2})
    model.collective(rank, Call::MPI_Barrier, rank == 1 ? copy : tape::kWorldComm);
  EXPECT_EQ(model.verdict(), "collective-mismatch proven, culprits 1 likely, program");
}

TEST(RankOutside, AnIdleRankThatNobodyAwaitsIsLeftOut) {
  Model model(4);
  model.receive(0, 1);
  model.receive(2, 0);
  EXPECT_EQ(model.verdict(), "rank-outside likely, culprits 1 proven, program");
  EXPECT_EQ(model.finding().victims, (Ranks{0, 2}));
}

TEST(RankOutside, IsNotToldBeforeHangAfter) {
  Model model(2, 10 * kSecond);
  model.receive(0, 1);
  EXPECT_EQ(model.verdict(), "");
}

TEST(UnmatchedMessage, ANearMissOutweighsTheCycleThatItIsIn) {
  Model model(3);
  model.receive(0, 1, 7);
  model.has_sent(1, 0, 8);
  model.receive(1, 0);
  model.block_in_finalize(2);
  EXPECT_EQ(model.verdict(), "unmatched-message proven, culprits 0,1 proven, program");
  EXPECT_MENTIONS(model.finding(), "It has sent one with tag 8.");
  EXPECT_EQ(model.finding().victims, Ranks{2});
}

TEST(UnmatchedMessage, TheSourceThatAWildcardLacksIsAGuess) {
  Model model(4);
  model.receive(0, tape::kAnyPeer);
  for (const int32_t rank : {1, 2, 3}) model.block_in_finalize(rank);
  for (const int32_t rank : {1, 3}) {
    model.has_sent(rank, 0);
    model.has_received(0, rank, 0, true);
  }
  EXPECT_EQ(model.verdict(), "unmatched-message proven, culprits 0,2 likely, program");
}

TEST(UnmatchedMessage, SourcesThatLagAreRankedByTheirClues) {
  Model model(5);
  model.receive(0, tape::kAnyPeer);
  model.has_sent(1, 0);
  model.has_received(0, 1, 0, true);
  for (const int32_t rank : {1, 2, 3}) model.block_in_finalize(rank);
  model.receive(4, 0, 5);
  EXPECT_EQ(model.verdict(), "unmatched-message proven, culprits 0,2 likely, program");
  EXPECT_MENTIONS(model.finding(), "Any of ranks 2-4 could be the one");
  model.has_sent(3, 0, 6);
  model.has_received(0, 3, 6);
  EXPECT_EQ(model.verdict(), "unmatched-message proven, culprits 0,3 likely, program");
  model.has_sent(0, 4, 5);
  model.has_received(4, 0, 5);
  EXPECT_EQ(model.verdict(), "unmatched-message proven, culprits 0,4 likely, program");
}

TEST(UnmatchedMessage, NoSourceIsNamedWhereNoneHasSentAndNoneStandsOut) {
  Model model(4);
  model.receive(0, tape::kAnyPeer);
  for (const int32_t rank : {1, 2, 3}) model.block_in_finalize(rank);
  EXPECT_EQ(model.verdict(), "unmatched-message proven, culprits 0 likely, program");
}

TEST(UnmatchedMessage, AWildcardThatTookItsMessageLeavesTheCulpritsInDoubt) {
  Model model(3);
  model.receive(0, 1);
  model.has_sent(1, 0);
  model.has_received(0, 1, 0, true);
  for (const int32_t rank : {1, 2}) model.block_in_finalize(rank);
  EXPECT_FALSE(model.finding().culprits_proven);
  EXPECT_MENTIONS(model.finding(), "a wildcard receive or probe (app.c:12) took such a message");
}

TEST(Deadlock, OnlyTheRanksOfTheCycleAreCulprits) {
  Model model(5);
  model.send(1, 2);
  model.send(2, 3);
  model.send(3, 1);
  model.receive(0, 1);
  model.collective(4, Call::MPI_Barrier);
  EXPECT_EQ(model.verdict(), "deadlock proven, culprits 1-3 proven, program");
  EXPECT_MENTIONS(model.finding(), "1 -> 2 -> 3 -> 1");
  EXPECT_EQ(model.finding().victims, (Ranks{0, 4}));
}

TEST(Deadlock, ARankThatUsedUpTheWildcardsIsSuspectedToo) {
  Model model(3);
  for (int i = 0; i < 2; i++) {
    model.has_sent(2, 0);
    model.has_received(0, 2, 0, true);
  }
  model.send(1, 0);
  for (const int32_t rank : {0, 2}) model.block_in_finalize(rank);
  EXPECT_EQ(model.verdict(), "deadlock proven, culprits 0-2 likely, program");
  EXPECT_MENTIONS(model.finding(), "Ranks 0,1 wait for each other");
  EXPECT_MENTIONS(model.finding(), "rank 2 has sent (app.c:11) 2 messages with tag 0 to rank 0");
}

TEST(Deadlock, OfOneRanksThreads) {
  Model model(2);
  model.add_thread(1, kLongWait);
  model[1].has_all_threads = true;
  for (job::Thread& thread : model[1].threads) {
    thread.awaited_thread = thread.mutex_owner = thread.tid == kMainThread ? kMainThread + 1 : kMainThread;
    thread.is_parked = true;
    thread.asleep_ns = kLongWait;
  }
  model.receive(0, 1);
  EXPECT_EQ(model.verdict(), "deadlock proven, culprits 1 proven, program");
  EXPECT_EQ(model.finding().victims, Ranks{0});
}

}  // namespace
}  // namespace ranktape::unit
