// Hangs that lie outside the wait-for graph of one world: in jobs with no calls, and between worlds.
#include <gtest/gtest.h>

#include "tests/unit/model_builder.h"

namespace ranktape::unit {
namespace {

constexpr uint64_t kInGloo = kInLibrary + 0x9000;

// Each rank has been idle at its stack, which is innermost first.
Model idle_at(const std::vector<std::vector<uint64_t>>& stacks) {
  Model model(static_cast<int32_t>(stacks.size()));
  model.job.frames_at = [others = model.job.frames_at](const job::Rank& rank, uint64_t address) {
    return address + 1 != kInGloo ? others(rank, address)
                                  : std::vector<stacks::Frame>{{"gloo::allreduce", "", 0, "/lib/libtorch.so",
                                                                address, stacks::Origin::system}};
  };
  for (job::Rank& rank : model.job.worlds[0].ranks) {
    rank.standing = tape::Standing::launched;
    rank.library = tape::Library::none;
    rank.phase = tape::Phase::started;
    rank.has_called = false;
    rank.has_current_stacks = true;
    rank.threads = {{.tid = kMainThread, .quiet_ns = kLongWait}};
    tape::RawStack& stack = model.details(rank.rank).stacks.emplace_back(tape::RawStack{kMainThread});
    for (const uint64_t place : stacks[static_cast<size_t>(rank.rank)]) stack.addresses.push_back(place - 1);
  }
  return model;
}

TEST(AwaitedIdler, IsWhoeverIsNotInTheCollectiveLibraryEvenAsAMajority) {
  const Model model = idle_at({{10}, {kInGloo, 20}, {10}});
  EXPECT_EQ(model.verdict(), "rank-outside likely, culprits 0,2 likely, unknown");
  EXPECT_MENTIONS(model.finding(), "Rank 1 waits in gloo::allreduce (app.c:20)");
}

TEST(AwaitedIdler, IsNotToldWhileAnyRankWorks) {
  Model model = idle_at({{10}, {kInGloo, 20}, {kInGloo, 20}});
  model[0].threads[0].quiet_ns = kSecond;
  EXPECT_EQ(model.verdict(), "");
}

TEST(IdleJob, SuspectsOnlyThoseThatDifferFromAMajority) {
  EXPECT_EQ(idle_at({{kInGloo, 20}, {kInGloo, 30}, {kInGloo, 20}}).finding().culprits, Ranks{1});
  EXPECT_EQ(idle_at({{20}, {30}}).finding().culprits, Ranks{});
}

TEST(IdleJob, SuspectsNobodyIfAStackIsMissing) {
  Model model = idle_at({{10}, {kInGloo, 20}, {kInGloo, 20}});
  model[0].has_current_stacks = false;
  EXPECT_EQ(model.finding().kind, "stall");
  EXPECT_EQ(model.finding().culprits, Ranks{});
}

// A parent and its one child each receive from the other, under tag 7.
Model parent_and_child() {
  Model model(1);
  const job::CommId id = model.add_comm({0}, Call::MPI_Comm_spawn);
  job::Comm& comm = model.comm(0, id);
  comm.created = kStart + kSecond;
  comm.spans_worlds = true;
  comm.remote = {1, {{0, 1, tape::far_peer(0), 0}}};
  model.receive(0, tape::far_peer(0), 7).comm = id;
  job::World child = model.job.worlds[0];
  child.index = child.ranks[0].world = 1;
  child.ranks[0].comms.back().call = Call::none;
  model.job.worlds.push_back(std::move(child));
  return model;
}

TEST(FarDeadlock, IsToldOnceForBothWorlds) {
  const Model model = parent_and_child();
  EXPECT_EQ(model.verdict(), "deadlock likely, culprits 0 likely, program");
  EXPECT_MENTIONS(model.finding(), "for rank 0 of world 1");
}

TEST(FarDeadlock, IsNoneIfOneMessageIsUnderWay) {
  Model model = parent_and_child();
  model[0].far_channels = {{model[0].comms.back().id, tape::far_peer(0), 7, 1}};
  const std::vector<job::Finding> findings = model.findings();
  ASSERT_EQ(findings.size(), 2U);
  EXPECT_EQ(findings[0].kind + " " + findings[1].kind, "stall stall");
  EXPECT_MENTIONS(findings[1], "has posted the other half");
}

}  // namespace
}  // namespace ranktape::unit
