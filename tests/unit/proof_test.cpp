// When a hang is proven, when it is only likely, and when threads make it none at all.
#include <gtest/gtest.h>

#include "tests/unit/model_builder.h"

namespace ranktape::unit {
namespace {

Model receiving_pair(uint64_t quiet_ns = 3 * kSecond) {
  Model model(3, quiet_ns);
  model.receive(0, 1);
  model.receive(1, 0);
  return model;
}

TEST(Proof, NeedsTwoSecondsOfStillness) {
  EXPECT_TRUE(receiving_pair().finding().proven);
  EXPECT_EQ(receiving_pair(kSecond).verdict(), "");
}

TEST(Proof, IsNotGivenWhereAnythingIsUnknown) {
  const std::vector<std::function<void(job::Rank&)>> doubts = {
      [](job::Rank& rank) { rank.losses.set(static_cast<size_t>(tape::Loss::channels)); },
      [](job::Rank& rank) { rank.comms[0].is_partly_recorded = true; },
      [](job::Rank& rank) { rank.is_thread_multiple = true; },
      [](job::Rank& rank) { rank.threads[0].is_nested = true; },
      [](job::Rank& rank) { rank.operations[0].peer = tape::kAnyPeer; },
      [](job::Rank& rank) {
        rank.channels.push_back({tape::kWorldComm, 0, 0, 1});
      },
      [](job::Rank& rank) { rank.is_stale = true; }};
  for (size_t i = 0; i < doubts.size(); i++) {
    Model model = receiving_pair();
    doubts[i](model[1]);
    EXPECT_EQ(model.verdict(), "") << "doubt " << i;
  }
}

TEST(Proof, ThatTheLastSnapshotLacksLeavesALikelyHangIfTheJobWasEndedForIt) {
  Model model = receiving_pair();
  model[1].is_thread_multiple = true;
  model.terminate(false);
  EXPECT_EQ(model.diagnosis().outcome, job::Outcome::interrupted);
  EXPECT_TRUE(model.diagnosis().notes.at(0).starts_with("Too early to call a hang"));
  model.terminate(true);
  EXPECT_EQ(model.diagnosis().outcome, job::Outcome::hang);
  EXPECT_EQ(model.verdict(), "deadlock likely, culprits 0,1 proven, program");
}

TEST(Proof, NeedsTheSampledStackToShowTheThreadInItsCall) {
  Model model = receiving_pair();
  model[1].has_current_stacks = true;
  model.details(1).binaries = {{.path = "/app", .low = 0, .high = 100},
                               {.path = "/lib/libmpi.so.40", .low = kInLibrary, .high = 2 * kInLibrary}};
  model.details(1).stacks = {{kMainThread, 0, {kInLibrary, 9, 1}}};
  EXPECT_TRUE(model.finding().proven);
  model.details(1).stacks = {{kMainThread, 0, {14, 9, 1}}};
  EXPECT_EQ(model.verdict(), "");
  model.details(1).stacks = {{kMainThread, 0, {14, kInLibrary, 9, 1}}};
  EXPECT_EQ(model.verdict(), "");
}

TEST(Proof, IsNotGivenWhileACallbackInALibraryRunsUnderTheCall) {
  constexpr uint64_t kMpi = kInLibrary, kRecorder = 2 * kInLibrary, kLibc = 3 * kInLibrary,
                     kSolver = 4 * kInLibrary;
  const auto is_proven = [&](const std::vector<uint64_t>& addresses, bool is_truncated = false) {
    Model model = receiving_pair();
    model[1].has_current_stacks = true;
    model.details(1).binaries = {{.path = "/app", .low = 0, .high = 100},
                                 {.path = "/lib/libmpi.so.40", .low = kMpi, .high = kRecorder},
                                 {.path = "/lib/libranktape.so", .low = kRecorder, .high = kLibc},
                                 {.path = "/lib/libc.so.6", .low = kLibc, .high = kSolver},
                                 {.path = "/opt/libsolver.so", .low = kSolver, .high = kSolver + 100}};
    model.details(1).stacks = {{kMainThread, 0, addresses}};
    model.details(1).stacks[0].truncated = is_truncated;
    return !model.verdict().empty();
  };
  EXPECT_TRUE(is_proven({kLibc, kMpi, kRecorder, kSolver, 9, 1}));
  EXPECT_TRUE(is_proven({kMpi, kRecorder, kSolver, kRecorder, 9, 1})) << "a tool has made the call";
  EXPECT_TRUE(is_proven({kLibc, kMpi}, true));
  EXPECT_FALSE(is_proven({kLibc, kSolver, kMpi, kRecorder, 9, 1}));
  EXPECT_FALSE(is_proven({kMpi, kSolver, kMpi, kRecorder, 9, 1})) << "the callback asks MPI for the time";
  EXPECT_FALSE(is_proven({kLibc, kSolver, kMpi}, true));
}

TEST(Proof, IsNotGivenWhereAReductionMayRunUnseen) {
  Model pending = receiving_pair();
  pending[1].operations.push_back(
      {.comm = tape::kWorldComm, .call = Call::MPI_Ireduce, .action = Action::collective});
  EXPECT_TRUE(pending.finding().proven);
  pending[1].operations.back().has_user_reduction = true;
  EXPECT_EQ(pending.verdict(), "");

  Model blocked(2, 3 * kSecond);
  blocked.collective(0, Call::MPI_Allreduce);
  blocked.receive(1, 0);
  blocked[0].operations[0].has_user_reduction = true;
  EXPECT_TRUE(blocked.finding().proven);
  blocked[0].has_current_stacks = true;  // and none is of the waiting thread
  EXPECT_EQ(blocked.verdict(), "");
}

TEST(Proof, ThatIsLackingIsExplained) {
  Model model = receiving_pair(kLongWait);
  model[0].threads[0].is_nested = true;
  EXPECT_MENTIONS(model.finding(), "a callback or a tool runs under that call");
  model[2].comms[0].is_partly_recorded = true;
  EXPECT_MENTIONS(model.finding(), "the effect of some calls on that communicator is not known");
}

TEST(Proof, IsNotGivenByAMismatchThatTheJobSurvived) {
  for (const uint64_t quiet_ns : {3 * kSecond, kLongWait}) {
    Model model(3, quiet_ns);
    for (const int32_t rank : {0, 1, 2}) {
      model.has_done(rank, Call::MPI_Bcast).bytes = rank == 0 ? 10 : 256;
      model.collective(rank, Call::MPI_Alltoallv);
    }
    EXPECT_EQ(model.verdict(),
              quiet_ns == kLongWait ? "collective-mismatch likely, culprits 0 proven, program" : "");
  }
}

TEST(Proof, ThatRanksAreStrandedNeedsThemToWaitForTheOneThatLeft) {
  Model model(3, 3 * kSecond);
  model.end(2, job::EndKind::exited);
  model.job.live = true;
  model.receive(0, 1);
  EXPECT_FALSE(model.diagnosis().has_stranded_ranks);
  model.receive(1, 2);
  EXPECT_TRUE(model.diagnosis().has_stranded_ranks);
}

TEST(Proof, ThatTheJobWasEndedForStandsThoughTheRanksMovedAtTheLastMoment) {
  const job::Finding told = receiving_pair().finding();
  Model model(3, 0);
  model.terminate(true);
  model.job.manifest.ended_for = {told};
  EXPECT_EQ(model.diagnosis().outcome, job::Outcome::hang);
  EXPECT_EQ(model.finding().summary, told.summary);
}

TEST(Threads, AHeartbeatLeavesADeadlockLikely) {
  for (const uint64_t since_last_beat : {0 * kMillisecond, 900 * kMillisecond, 5000 * kMillisecond}) {
    Model model = receiving_pair(kLongWait);
    for (const int32_t rank : {0, 1}) model.add_thread(rank, since_last_beat);
    EXPECT_EQ(model.verdict(), "deadlock likely, culprits 0,1 proven, program") << since_last_beat;
    EXPECT_MENTIONS(model.finding(), "its thread 101 still makes calls");
  }
}

TEST(Threads, AHeartbeatThatWaitsForItsPeersBeatHidesNothing) {
  Model model = receiving_pair(kLongWait);
  model.add_thread(0, 600 * kMillisecond);
  model.receive(0, 2, 9, kMainThread + 1);
  model[2].threads[0].quiet_ns = 0;
  EXPECT_EQ(model.verdict(), "deadlock likely, culprits 0,1 proven, program");
}

TEST(Threads, ListenersBesideThreadsAtWorkAreNoHang) {
  for (const bool is_wildcard : {false, true}) {
    Model model(2, 0);
    for (const int32_t rank : {0, 1}) {
      model.add_thread(rank, kLongWait);
      model.receive(rank, is_wildcard ? tape::kAnyPeer : 1 - rank, 9, kMainThread + 1);
    }
    EXPECT_EQ(model.verdict(), "");
  }
}

TEST(Threads, AWaitForRanksAtWorkIsNoStallWhileItsOwnRankWorksToo) {
  Model model(2);
  model.collective(0, Call::MPI_Barrier);
  model.add_thread(0, 0);
  model[1].threads[0].quiet_ns = 0;
  EXPECT_EQ(model.verdict(), "");
}

}  // namespace
}  // namespace ranktape::unit
