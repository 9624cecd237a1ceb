#include <gtest/gtest.h>

#include <random>

#include "report/ignored.h"
#include "tests/unit/model_builder.h"

namespace ranktape::unit {
namespace {

// All ranks have finished after `seconds`, of which they spent `share` in one reduction at line 20.
Model timed_model(const std::vector<float>& shares, float seconds = 100) {
  Model model(static_cast<int32_t>(shares.size()));
  model.job.live = false;
  for (int32_t rank = 0; rank < std::ssize(shares); rank++) {
    const float share = shares[static_cast<size_t>(rank)];
    model.has_done(rank, Call::MPI_Allreduce);
    model.finish(rank);
    model[rank].timing = {
        .seconds = seconds, .in_calls = share * seconds, .runnable_threads = 1, .step = seconds / 20};
    model[rank].timing.series.fill(static_cast<uint8_t>(100 * share));
    model.details(rank).time.sites = {{20, Call::MPI_Allreduce, tape::kNoPeer, share * seconds, seconds}};
  }
  return model;
}

// All the time in calls of these ranks went to that one.
void wait_in(Model& model, const Ranks& ranks, Call call, job::Site line) {
  for (const int32_t rank : ranks)
    model.details(rank).time.sites = {{line, call, tape::kNoPeer, model[rank].timing.in_calls, 100}};
}

void send_from(Model& model, const Ranks& ranks, job::Site line) {
  for (const int32_t rank : ranks) model[rank].channels.push_back({.sent = 100, .last_send_site = line});
}

TEST(SlowRank, IsTheOneThatWaitsLeast) {
  const Model model = timed_model({0.6F, 0.55F, 0.02F, 0.6F});
  EXPECT_EQ(model.verdict(), "warning slow-rank likely, culprits 2 proven, unknown");
  EXPECT_MENTIONS(model.finding(), "from the start. Those wait most in MPI_Allreduce (app.c:20)");
  EXPECT_MENTIONS(model.finding(), "about 58 s of its 100 s. Rank 2 computes longer");
}

TEST(SlowRank, NeedsTenSecondsAndAQuarterOfThem) {
  EXPECT_EQ(timed_model({0.9F, 0.9F, 0}, 9).verdict(), "");
  EXPECT_EQ(timed_model({0.3F, 0.3F, 0.1F}).verdict(), "");
  Model reads_input = timed_model({0, 0.5F, 0.5F});
  reads_input[0].timing.longest_absence = 45;
  EXPECT_EQ(reads_input.verdict(), "");
}

TEST(SlowRank, RanksWithOtherRolesAreNoFinding) {
  EXPECT_EQ(timed_model({0.95F, 0.05F, 0.05F, 0.05F}).verdict(), "");
  Model model = timed_model({0.9F, 0.02F});
  model.details(1).collective_counts[0].first.site = 30;
  EXPECT_EQ(model.verdict(), "");
}

TEST(SlowRank, SaysSinceWhenAndWhyAndWhetherItsHostIs) {
  Model model = timed_model({0.4F, 0.4F, 0.4F, 0, 0});
  model.place({3, 4}, "node1", "10.0.0.2");
  for (const int32_t rank : {0, 1, 2})
    for (size_t i = 0; i < 20; i++) model[rank].timing.series[i] = i < 10 ? 0 : 80;
  for (const int32_t rank : {3, 4}) model.details(rank).time.queued_share = 0.5F;
  EXPECT_EQ(model.verdict(), "warning slow-rank likely, culprits 3,4 proven, environment");
  EXPECT_MENTIONS(model.finding(), "all those on node1, have been slower than the others since about 50 s");
  EXPECT_MENTIONS(model.finding(), "kept off the processor for 50%");
}

TEST(SlowRank, MayBeAwaitedInANonblockingCollective) {
  Model model = timed_model({0.6F, 0.02F});
  wait_in(model, {0, 1}, Call::MPI_Wait, 31);
  EXPECT_EQ(model.verdict(), "");
  for (const int32_t rank : {0, 1}) model.has_done(rank, Call::MPI_Iallreduce, tape::kWorldComm, 30);
  EXPECT_EQ(model.finding().culprits, Ranks{1});
}

TEST(SlowRank, MaySendLikeOnlySomeOfTheOthers) {
  Model model = timed_model({0.7F, 0.02F, 0.7F, 0.6F});
  wait_in(model, {0, 2}, Call::MPI_Recv, 31);
  wait_in(model, {1, 3}, Call::MPI_Recv, 32);
  model.details(1).time.sites.clear();
  send_from(model, {0, 2}, 30);
  send_from(model, {1}, 33);
  EXPECT_EQ(model.verdict(), "");
  send_from(model, {3}, 33);
  EXPECT_EQ(model.finding().culprits, Ranks{1});
}

TEST(SlowRank, MayShareOnlyALesserWait) {
  Model model = timed_model({0.6F, 0.02F});
  std::vector<tape::SiteTime>& sites = model.details(0).time.sites;
  sites = {{31, Call::MPI_Recv, 1, 57, 100}, {20, Call::MPI_Allreduce, tape::kNoPeer, 3, 100}};
  EXPECT_EQ(model.verdict(), "");
  sites[0].in_calls = 40;
  sites[1].in_calls = 20;
  EXPECT_EQ(model.finding().culprits, Ranks{1});
}

TEST(SlowRank, MayHeadAPipeline) {
  Model model = timed_model({0, 0.7F});
  wait_in(model, {0, 1}, Call::MPI_Recv, 30);
  send_from(model, {0}, 31);
  EXPECT_EQ(model.finding().culprits, Ranks{0});
}

TEST(SlowRank, MayBeLeftBehindByRanksThatFinishEarly) {
  Model model = timed_model({0.02F, 0.02F, 0.02F}, 5);
  model[2].timing.seconds = 20;
  EXPECT_MENTIONS(model.finding(),
                  "Those wait most in MPI_Finalize, and the job has lost about 15 s of its 20 s");
  model[2].timing.longest_absence = 15;
  EXPECT_EQ(model.verdict(), "");
}

TEST(SlowRank, IsNotOneWhoseHostHasWrittenLater) {
  Model model(3, 0);
  for (const int32_t rank : {0, 1, 2}) {
    model.has_done(rank, Call::MPI_Allreduce);
    model[rank].timing = {.seconds = rank == 2 ? 30.0F : 15.0F, .in_calls = rank == 2 ? 2.0F : 1.0F};
    wait_in(model, {rank}, Call::MPI_Allreduce, 20);
  }
  EXPECT_EQ(model.verdict(), "");
  for (const int32_t rank : {0, 1}) model[rank].timing.in_calls = 10;
  EXPECT_EQ(model.finding().culprits, Ranks{2});
}

TEST(SlowRank, ItsReasonIsWhatAddsMostToItsTime) {
  Model sleepers = timed_model({0.5F, 0.5F, 0});
  for (const int32_t rank : {0, 1, 2}) sleepers.details(rank).time.asleep_share = rank == 2 ? 0.5F : 1;
  EXPECT_MENTIONS(sleepers.finding(), "computes longer");

  Model busy_host = timed_model({0.9F, 0.9F, 0});
  for (const int32_t rank : {0, 1, 2})
    busy_host[rank].timing.queued_threads = busy_host.details(rank).time.queued_share = 0.7F;
  busy_host.details(2).time.disk_share = 0.3F;
  EXPECT_MENTIONS(busy_host.finding(), "waits for I/O for 30%");
  busy_host.details(2).time.major_faults = 200;
  EXPECT_MENTIONS(busy_host.finding(), "swaps, with 200 major page faults");
  busy_host.details(2).time.throttled_share = 0.4F;
  EXPECT_MENTIONS(busy_host.finding(), "throttled by its cgroup's quota for 40%");
}

TEST(SlowRank, IsNotTheUnluckiestOfManyThatWereSeldomLookedAt) {
  std::seed_seq seed{1};
  std::mt19937 chance(seed);
  std::binomial_distribution looks_inside(40, 0.5);
  std::vector<float> shares(2000);
  for (float& share : shares) share = static_cast<float>(looks_inside(chance)) / 40;
  shares[7] = 0.2F;
  EXPECT_EQ(timed_model(shares, 10).verdict(), "");
  shares[7] = 0;
  EXPECT_EQ(timed_model(shares, 10).finding().culprits, Ranks{7});
}

TEST(SlowRank, MayBeIgnoredByKindOrPlace) {
  for (const char* rule : {"slow-rank", " Slow-Rank:app.c", "slow-rank:app.c:20", "slow-rank:main"}) {
    Model model = timed_model({0.6F, 0.6F, 0});
    model.job.manifest.ignored = {"slow-link", "slow-rank:pp.c", "slow-rank:app.c:2"};
    EXPECT_EQ(model.findings().size(), 1);
    model.job.manifest.ignored.emplace_back(rule);
    EXPECT_TRUE(report::names_a_kind(rule) && model.findings().empty()) << rule;
  }
  EXPECT_FALSE(report::names_a_kind("slow") || report::names_a_kind(""));
}

TEST(SharedProcessor, NeedsOtherProcessorsThatIdle) {
  Model model = timed_model({0.1F, 0.1F});
  for (const int32_t rank : {0, 1}) {
    model[rank].timing.queued_threads = 0.5F;
    model.details(rank).time.processors = {0};
  }
  EXPECT_EQ(model.verdict(), "");
  for (const int32_t rank : {0, 1}) model.details(rank).time.idle_processors = {1, 2};
  EXPECT_EQ(model.verdict(), "warning shared-processor likely, culprits 0,1 proven, environment");
  EXPECT_MENTIONS(model.finding(), "bound to processor 0 of node0, while processors 1,2 are idle");
  model.details(1).time.processors = {3};
  EXPECT_EQ(model.verdict(), "");
}

TEST(SharedProcessor, MayBeTheThreadsOfOneRank) {
  Model model = timed_model({0.1F});
  model[0].timing.runnable_threads = 4;
  model[0].timing.queued_threads = 3;
  model.details(0).time.processors = {0};
  model.details(0).time.idle_processors = {1};
  EXPECT_MENTIONS(model.finding(), "The threads of rank 0 are bound to processor 0");
  EXPECT_MENTIONS(model.finding(), "about 75 s");
}

TEST(SlowTransport, BetweenHostsNeedsAnActivePort) {
  Model model = timed_model({0.5F, 0.5F});
  for (const int32_t rank : {0, 1}) {
    model.details(rank).time.tcp = {{"10.0.0.9", false, 1 << 20, 50'000}, {"127.0.0.1", true, 900, 12}};
    model.details(rank).settings["UCX_TLS"] = "tcp";
  }
  model.job.hosts["node0"].adapters = {{"mlx5_0", "", "", {"1: DOWN, InfiniBand, 100 Gb/sec"}}};
  EXPECT_EQ(model.verdict(), "");
  model.job.hosts["node0"].adapters[0].ports = {"1: ACTIVE, InfiniBand, 100 Gb/sec"};
  EXPECT_EQ(model.verdict(), "warning slow-transport likely, culprits 0,1 proven, environment");
  EXPECT_MENTIONS(model.finding(), "mlx5_0 has an active RDMA port");
  EXPECT_MENTIONS(model.finding(), "UCX_TLS=tcp");
  model[1].timing.in_calls = 30;
  model[0].timing.in_calls = 10;
  EXPECT_EQ(model.verdict(), "");
}

TEST(SlowLink, IsMeasuredAgainstTheOthersAndMustCostTime) {
  Model model = timed_model({0.5F, 0.5F, 0.5F, 0.5F});
  const auto address = [](int32_t rank) { return "10.0.0." + std::to_string(rank % 4 + 1); };
  for (int32_t rank = 0; rank < 4; rank++) {
    model.place({rank}, "node" + std::to_string(rank), address(rank));
    for (const int32_t peer : {rank + 1, rank + 3})
      model.details(rank).time.tcp.push_back({address(peer), false, 1 << 20, 20'000, 50e-6F});
  }
  EXPECT_EQ(model.verdict(), "");
  const auto delay = [&](float seconds) {
    model.details(1).time.tcp[0].round_trip = model.details(2).time.tcp[1].round_trip = seconds;
  };
  delay(400e-6F);
  EXPECT_EQ(model.verdict(), "");
  delay(4e-3F);
  EXPECT_EQ(model.verdict(), "warning slow-link likely, culprits 1,2 proven, environment");
  EXPECT_MENTIONS(model.finding(), "between node1 and node2 takes 4.0 ms, and between other hosts 50 us");
}

TEST(TimeSpent, SaysWhatAnInterruptedJobKeptDoing) {
  Model model = timed_model({0.5F, 0.5F}, 3000);
  for (const int32_t rank : {0, 1}) model.details(rank).time.sites.push_back({8, Call::MPI_Bcast, 0, 1, 600});
  const report::TimeSpent time = report::diagnosis_of(model.job, report::Extra::times).times.at(0);
  EXPECT_EQ(time.repetition,
            "For the last 40 min the ranks were seen only in and after MPI_Allreduce (app.c:20).");
  EXPECT_EQ(report::time_lines(time).at(1), "50% in MPI_Allreduce (app.c:20), on ranks 0,1");
  model.details(0).time.sites.push_back({21, Call::MPI_Barrier, 0, 2, 3000});
  model.details(0).time.sites.push_back({22, Call::MPI_Scan, 0, 1, 3000});
  EXPECT_TRUE(
      report::diagnosis_of(model.job, report::Extra::times)
          .times.at(0)
          .repetition.ends_with("MPI_Allreduce (app.c:20), MPI_Barrier (app.c:21) and MPI_Scan (app.c:22)."));
}

}  // namespace
}  // namespace ranktape::unit
