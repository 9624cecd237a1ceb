#include <gtest/gtest.h>

#include "job/load/launcher_file.h"
#include "tests/unit/model_builder.h"

namespace ranktape::unit {
namespace {

Model with_lingering_launcher() {
  Model model(2);
  for (const int32_t rank : {0, 1}) model.finish(rank);
  model.job.launcher = {0, "node0", 70, "mpirun", kLongWait, {{80, "logger", 1, {5, 6}}}};
  return model;
}

TEST(LauncherStuck, NamesWhoHoldsItAndTheirRank) {
  const Model model = with_lingering_launcher();
  EXPECT_EQ(model.verdict(), "launcher-stuck likely, culprits 1 proven, program");
  EXPECT_EQ(model.diagnosis().outcome, job::Outcome::hang);
  EXPECT_MENTIONS(model.finding(), "mpirun (pid 70 on node0)");
  EXPECT_MENTIONS(model.finding(), "logger (pid 80), which came from rank 1");
}

TEST(LauncherStuck, BlamesNobodyWithoutAHolder) {
  Model model = with_lingering_launcher();
  model.job.launcher->holders.clear();
  EXPECT_EQ(model.finding().culprits, Ranks{});
  EXPECT_EQ(model.finding().blame, job::Blame::unknown);
}

TEST(LauncherStuck, IsNoFindingBeforeItsTimeOrAfterAFailure) {
  Model early = with_lingering_launcher();
  early.job.launcher->lingered_ns = kSecond;
  EXPECT_EQ(early.verdict(), "");
  Model failed = with_lingering_launcher();
  failed[0].end.status = 3;
  EXPECT_EQ(failed.finding().kind, "rank-exited");
}

job::LingeringLauncher with_silent_shell(uint64_t age_ns) {
  return {.host = "login",
          .pid = 70,
          .name = "mpirun",
          .lingered_ns = age_ns,
          .starters = {{71, "ssh", "node1"}}};
}

TEST(LauncherStuck, NeedsNoRankToSayWhatKeepsItFromStarting) {
  Model model(1);
  model.job.worlds.clear();
  model.job.launcher = with_silent_shell(kLongWait);
  EXPECT_EQ(model.finding().kind, "launcher-stuck");
  EXPECT_EQ(model.finding().blame, job::Blame::environment);
  EXPECT_MENTIONS(model.finding(), "started no rank");
  EXPECT_MENTIONS(model.finding(), "ssh to node1 (pid 71)");
  model.job.launcher = with_silent_shell(kSecond);
  EXPECT_EQ(model.verdict(), "");
}

TEST(LauncherStuck, AStartThatCameLateIsNoFinding) {
  Model model(2);
  model.job.launcher = with_silent_shell(kLongWait);
  EXPECT_EQ(model.verdict(), "");
}

TEST(LauncherStuck, ItsFileIsReadBackOrRefused) {
  const std::string text = job::launcher_text(*with_lingering_launcher().job.launcher);
  EXPECT_EQ(job::parse_launcher(text).value().holders.at(0).descriptors, (std::vector<int32_t>{5, 6}));
  for (const std::string& damaged : {text.substr(0, text.size() / 2), std::string("[]"), std::string()})
    EXPECT_FALSE(job::parse_launcher(damaged)) << damaged;
}

}  // namespace
}  // namespace ranktape::unit
