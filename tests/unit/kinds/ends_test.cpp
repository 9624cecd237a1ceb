#include <gtest/gtest.h>

#include "tests/unit/model_builder.h"

namespace ranktape::unit {
namespace {

using job::EndKind;

TEST(RankKilled, IsProvenOnlyIfTheOthersWereSeenToOutliveIt) {
  Model model(3);
  for (const int32_t rank : {0, 1, 2}) model.end(rank, EndKind::killed).signal = SIGKILL;
  model[1].end.time -= kSecond;
  EXPECT_EQ(model.verdict(), "rank-killed likely, culprits 1 likely, environment");
  model[1].end.died_alone = true;
  model[1].end.oom_kills = 1;
  EXPECT_EQ(model.verdict(), "rank-killed proven, culprits 1 proven, environment");
  EXPECT_MENTIONS(model.finding(), "OOM killer");
  EXPECT_EQ(model.finding().victims, (Ranks{0, 2}));
}

TEST(RankKilled, ALostHostLiesBehindTheErrorOfItsPeer) {
  Model model(2);
  model[1].host = std::make_shared<const job::Host>(job::Host{"node1"});
  model[1].is_lost = true;
  model.receive(0, 1);
  model[1].seen = model.end(0, EndKind::failed).time - kSecond;
  EXPECT_EQ(model.verdict(), "rank-killed likely, culprits 1 likely, environment");
  EXPECT_MENTIONS(model.finding(), "Host node1 was lost");
  model[1].seen += 30 * kSecond;
  EXPECT_EQ(model.finding().kind, "library-error");
}

TEST(RankExited, TheRanksThatWaitAreVictims) {
  Model model(3);
  for (const int32_t rank : {0, 1}) model.collective(rank, Call::MPI_Barrier);
  model.end(2, EndKind::exited).status = 3;
  EXPECT_EQ(model.verdict(), "rank-exited proven, culprits 2 proven, program");
  EXPECT_MENTIONS(model.finding(), "exited with status 3 (app.c:40) without calling MPI_Finalize");
  EXPECT_EQ(model.finding().victims, (Ranks{0, 1}));
}

TEST(RankExited, AFailingStatusAfterFinalizingIsAnError) {
  Model model(3);
  for (const int32_t rank : {0, 1, 2}) model.finish(rank, 0);
  EXPECT_EQ(model.diagnosis().outcome, job::Outcome::healthy);
  for (const int32_t rank : {1, 2}) model.finish(rank, 1);
  EXPECT_EQ(model.verdict(), "rank-exited proven, culprits 1,2 proven, unknown");
  EXPECT_EQ(model.diagnosis().outcome, job::Outcome::error);
}

TEST(RankKilled, IsAWarningIfTheJobGoesOnAndSucceeds) {
  Model model(2);
  model.finish(0, 0);
  model.end(1, EndKind::killed).time -= 9 * kSecond;
  model.job.manifest.status = 137;
  EXPECT_EQ(model.diagnosis().outcome, job::Outcome::crash);
  model.job.manifest.status = 0;
  EXPECT_EQ(model.diagnosis().outcome, job::Outcome::healthy);
  EXPECT_EQ(model.verdict(), "warning rank-killed likely, culprits 1 likely, environment");
}

// Rank 0's write through its queue pair to rank 1 has failed.
Model failed_write(tape::Status status) {
  Model model(2, 0);
  for (const int32_t rank : {0, 1}) {
    const auto own = static_cast<uint32_t>(rank + 1);
    model[rank].queue_pair_ids = {own};
    model.details(rank).endpoints = {{{.site = 50, .layer = tape::Layer::verbs},
                                      7,
                                      0,
                                      3 - own,
                                      "rc/mlx5_0",
                                      job::QueuePair{.id = own,
                                                     .number = own,
                                                     .peer_number = 3 - own,
                                                     .state = tape::QueueState::sending,
                                                     .rights = tape::kRemoteWrite}}};
  }
  model[1].regions = {
      {{.site = 51, .layer = tape::Layer::verbs}, 0x9000, 0x100, 0, 0, 0xab, tape::kRemoteWrite}};
  model[0].bad_completions = {{kEnd,
                               53,
                               7,
                               2,
                               1,
                               status,
                               0,
                               tape::Layer::verbs,
                               true,
                               {{{kEnd - 1, 52, 0x9000, 8, 0xab, tape::Opcode::write}}}}};
  return model;
}

TEST(CompletionError, OneStatusHasSeveralCauses) {
  Model model = failed_write(tape::Status::remote_access);
  job::Post& post = model[0].bad_completions[0].posts[0];
  EXPECT_EQ(model.verdict(), "completion-error likely, culprits 0 likely, unknown");
  model[1].regions[0].rights = 0;
  EXPECT_EQ(model.verdict(), "completion-error proven, culprits 1 proven, program");
  EXPECT_EQ(lines_of(model.finding()).at(0), 51);
  post.bytes = 0x101;
  EXPECT_EQ(model.verdict(), "out-of-bounds proven, culprits 0 proven, program");
  model[1].regions[0].life.ended = kStart;
  EXPECT_EQ(model.verdict(), "stale-mkey proven, culprits 1 proven, program");
  post.key = 0xcd;
  EXPECT_EQ(model.verdict(), "unregistered-address likely, culprits 0 likely, program");
}

TEST(CompletionError, LiesBehindTheExitThatFollowsIt) {
  Model model = failed_write(tape::Status::retries_exceeded);
  model.details(1).endpoints[0].life.ended = kStart;
  model.end(0, EndKind::exited).time = kEnd + kMillisecond;
  EXPECT_EQ(model.verdict(), "completion-error proven, culprits 1 proven, program");
  EXPECT_MENTIONS(model.finding(), "how it showed: Rank 0 exited");
}

TEST(Signal, InTheProgramsOwnCodeIsItsFault) {
  Model model(3);
  model.fault(2, SIGSEGV, 0).time -= kMillisecond;
  model.fault(0, SIGSEGV, 0);
  EXPECT_EQ(model.verdict(), "signal proven, culprits 2 proven, program");
  EXPECT_MENTIONS(model.finding(), "which is a null pointer");
  EXPECT_MENTIONS(model.finding(), "rank 0 then ended in the same way");
  EXPECT_EQ(lines_of(model.finding()), Lines{40});
}

TEST(Signal, InsideTheLibraryIsTheProgramsFaultOnlyInItsBuffer) {
  Model model(2);
  model.receive(0, 1).buffer = 0x8000;
  model.fault(0, SIGSEGV, 0x30, {kInLibrary, 10});
  EXPECT_EQ(model.verdict(), "signal proven, culprits 0 likely, unknown");
  model.fault(0, SIGSEGV, 0x8004, {kInLibrary, 10});
  EXPECT_EQ(model.verdict(), "signal proven, culprits 0 proven, program");
}

TEST(Signal, FromTheUserIsAnInterruption) {
  Model model(2, 0);
  model.terminate(false);
  EXPECT_EQ(model.verdict(), "");
  EXPECT_EQ(model.diagnosis().outcome, job::Outcome::interrupted);
}

}  // namespace
}  // namespace ranktape::unit
