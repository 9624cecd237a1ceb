#include <gtest/gtest.h>

#include "tests/unit/model_builder.h"

namespace ranktape::unit {
namespace {

struct Thrown {
  std::string classes = "ValueError Exception ";
  std::string message = "no such column";
  std::string frames = "9\tstep\t/work/fit.py\n15\t<module>\t/work/fit.py\n";
  job::Time time = kEnd - kSecond;
};

void throw_on(Model& model, int32_t rank, const Thrown& thrown = {}) {
  const job::PythonException exception{
      model.text(rank, thrown.classes), model.text(rank, thrown.message),
      model.text(rank, thrown.frames),  0,
      tape::ExceptionLink::uncaught,    hash_text(thrown.classes + thrown.frames)};
  model.incident(rank, exception).first = thrown.time;
}

TEST(Exception, LiesBehindTheHangOfTheOthersEvenIfMostHaveRaised) {
  Model model(3);
  model.collective(0, Call::MPI_Bcast);
  for (const int32_t rank : {1, 2}) model.block_in_finalize(rank);
  throw_on(model, 1);
  throw_on(model, 2, {.time = kEnd - 2 * kSecond});
  EXPECT_EQ(model.verdict(), "exception proven, culprits 2 proven, program");
  EXPECT_EQ(model.diagnosis().outcome, job::Outcome::hang);
  EXPECT_MENTIONS(model.finding(),
                  "Rank 2 raised an uncaught ValueError in step (fit.py:9): no such column.");
  EXPECT_MENTIONS(model.finding(), "rank 1 then raised the same");
  EXPECT_EQ(model.finding().victims, (Ranks{0}));
}

TEST(Exception, IsAnErrorButNoHangWhileTheOthersWork) {
  Model model(2, 0);
  throw_on(model, 1);
  EXPECT_EQ(model.verdict(), "exception proven, culprits 1 proven, program");
  EXPECT_EQ(model.diagnosis().outcome, job::Outcome::error);
}

TEST(Exception, IsAnEffectOfAnEarlierEnd) {
  Model model(2);
  model.fault(0, SIGSEGV, 0);
  throw_on(model, 1, {.time = kEnd + kSecond});
  EXPECT_EQ(model.verdict(), "signal proven, culprits 0 proven, program");
}

TEST(Exception, DoesNotExplainADeadlockOfOthers) {
  Model model(3);
  model.receive(0, 1);
  model.receive(1, 0);
  model.block_in_finalize(2);
  throw_on(model, 2);
  EXPECT_EQ(model.verdict(),
            "exception proven, culprits 2 proven, program; deadlock proven, culprits 0,1 proven, program");
}

TEST(Exception, ATimeLimitMayStrikeAVictim) {
  Model model(2, 0);
  throw_on(model, 0,
           {"RuntimeError ", "Timed out waiting 1000ms",
            "70\tbarrier\t/env/site-packages/lib/ring.py\n5\t<module>\t/work/fit.py\n"});
  EXPECT_EQ(model.verdict(), "exception proven, culprits 0 likely, unknown");
  EXPECT_MENTIONS(model.finding(), "RuntimeError in barrier, called from <module> (fit.py:5)");
  EXPECT_EQ(lines_of(model.finding()), (Lines{5}));
}

TEST(Exception, ThatOfAScriptWithoutCallsCountsOnceNoRankCanFollowIt) {
  Model model(1, 0);
  model[0].has_called = false;
  model[0].phase = tape::Phase::started;
  model.end(0, job::EndKind::exited).status = 1;
  throw_on(model, 0);
  EXPECT_EQ(model.verdict(), "exception proven, culprits 0 proven, program");
  model.job.manifest.command = {"mpirun", "wrapper"};
  model.job.manifest.status = -1;
  EXPECT_EQ(model.verdict(), "");
}

TEST(Exception, ItsTextsMayBeMissingOrDamaged) {
  Model model(1, 0);
  throw_on(model, 0, {"", "", "x\t\n\n7"});
  EXPECT_MENTIONS(model.finding(), "Rank 0 raised an uncaught exception.");
}

}  // namespace
}  // namespace ranktape::unit
