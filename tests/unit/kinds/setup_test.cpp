#include <gtest/gtest.h>

#include "tests/unit/model_builder.h"

namespace ranktape::unit {
namespace {

TEST(WrongLauncher, IsProvenUnlessSlurmMayHaveMeantIt) {
  Model model(2);
  for (const int32_t rank : {0, 1}) model[rank].numbering = {0, tape::Launcher::hydra, rank, 2, 0, 1};
  EXPECT_EQ(model.verdict(), "wrong-launcher proven, culprits 0,1 proven, environment");
  EXPECT_MENTIONS(model.finding(), "uses Open MPI, and was started by Hydra");
  model[0].numbering.launcher = tape::Launcher::slurm;
  EXPECT_FALSE(model.finding().proven);
}

TEST(Configuration, ASelectionThatLeavesNoTransportIsNamed) {
  Model model(2);
  for (const int32_t rank : {0, 1}) model.details(rank).settings["UCX_TLS"] = "rc";
  model.block(1, {.call = Call::MPI_Init});
  model.incident(1, job::UcxFailure{model.text(1, "ucp_init"), job::UcxStatus::no_device, 0});
  model.end(1, job::EndKind::failed);
  EXPECT_EQ(model.verdict(), "configuration proven, culprits 1 proven, environment");
  EXPECT_MENTIONS(model.finding(), "with UCX_TLS=rc");
  EXPECT_MENTIONS(model.finding(), "ucp_init returned UCS_ERR_NO_DEVICE on rank 1");
}

TEST(Configuration, TheOddRankExplainsAStallButNoDeadlock) {
  Model model(3);
  model.details(2).settings["OMPI_MCA_btl"] = "tcp";
  for (const int32_t rank : {0, 1, 2}) model.collective(rank, Call::MPI_Barrier);
  EXPECT_EQ(model.verdict(), "configuration likely, culprits 2 likely, environment");
  EXPECT_MENTIONS(model.finding(), "rank 2 has OMPI_MCA_btl=tcp, where ranks 0,1 have no OMPI_MCA_btl");
  EXPECT_EQ(model.finding().victims, (Ranks{0, 1}));

  Model other(3);
  other.details(2).settings["OMPI_MCA_btl"] = "tcp";
  other.receive(0, 1);
  other.receive(1, 0);
  EXPECT_EQ(other.finding().kind, "deadlock");
}

TEST(ResourceLimit, ARegistrationPastTheLimitExplainsOnlyItsOwnCall) {
  Model model(2);
  model.send(1, 0);
  job::Incident& lack = model.incident(
      1, job::Exhaustion{model.text(1, "ibv_reg_mr"), ENOMEM, 1 << 20, tape::Limit::locked_memory, 64 << 10});
  model.end(1, job::EndKind::failed);
  EXPECT_EQ(model.verdict(), "resource-limit proven, culprits 1 proven, environment");
  EXPECT_MENTIONS(model.finding(), "lock only 64 KiB");

  lack.first = lack.latest = kStart;
  EXPECT_EQ(model.finding().kind, "library-error");
}

TEST(ResourceLimit, ACrashAtTheLimitIsOnlyLikelyItsEffect) {
  Model model(1);
  model.fault(0, SIGSEGV, 0).descriptors = {1024, 1024};
  EXPECT_EQ(model.verdict(), "resource-limit likely, culprits 0 likely, environment");
  EXPECT_EQ(model.finding().outcome, job::Outcome::crash);
}

TEST(ResourceLimit, WhatRanOutOnOneRankMayFailAnother) {
  Model model(2);
  model.receive(0, 1);
  model.send(1, 0);
  model.incident(1, job::Exhaustion{model.text(1, "socket"), EMFILE, 0, tape::Limit::descriptors, 64});
  model.end(0, job::EndKind::failed, {kInLibrary, 10});
  EXPECT_EQ(model.verdict(), "resource-limit likely, culprits 1 likely, environment");
  EXPECT_EQ(model.finding().victims, Ranks{0});
}

}  // namespace
}  // namespace ranktape::unit
