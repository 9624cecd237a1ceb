// Diagnosis of jobs that no test host can run: very large ones, and ones on hardware that it lacks.
#include "diagnose/diagnose.h"

#include <gtest/gtest.h>

#include <csignal>

#include "tape/format/clock.h"

namespace ranktape {
namespace {

using job::Kind;
using tape::Action;
using tape::Call;
using Ranks = std::vector<int32_t>;

// A live job, whose ranks have all been outside MPI for `quiet_ns`.
class Model {
 public:
  explicit Model(int32_t size, uint64_t quiet_ns = 3 * kSecond) {
    job_.live = true;
    job_.frames_at = [](const job::Rank&, uint64_t address) {
      return std::vector<stacks::Frame>{
          {.function = "main", .file = "app.c", .line = static_cast<int32_t>(address + 1)}};
    };
    job_.symbols_of = [](const tape::Binary&) { return std::span<const stacks::Symbol>(); };
    job::World& world = job_.worlds.emplace_back(job::World{0, size, {}});
    for (int32_t number = 0; number < size; number++) {
      job::Rank& rank = world.ranks.emplace_back(job::Rank{.rank = number});
      rank.view = {
          .pid = 1, .seen_ns = 1000 * kSecond, .threads = {{.tid = 1, .state = "R", .quiet_ns = quiet_ns}}};
      rank.tape.process = {
          .mpi_rank = number, .mpi_size = size, .phase = tape::Phase::running, .has_called = 1};
      rank.tape.threads = {{.tid = 1}};
      rank.tape.ranges = {{0, size, 0, 1}};
      rank.tape.comms = {{.id = tape::kWorldComm, .members = {0, 1, static_cast<uint32_t>(size)}}};
    }
  }

  job::Rank& operator[](int32_t rank) { return job_.worlds[0].ranks[static_cast<size_t>(rank)]; }

  void enter(int32_t rank, Call call, Action action, int32_t peer, uint64_t line) {
    tape::Thread& thread = (*this)[rank].tape.threads[0];
    thread.inside = 1;
    thread.call = {
        1,    line,  tape::kWorldComm, 0, 8, 1, peer, action == Action::collective ? tape::kNoTag : 0,
        call, action};
    if (action != Action::collective) return;
    tape::Comm& world = (*this)[rank].tape.comms[0];
    world.entered = 1;
    world.history[1] = {1, line, tape::kNoSize, tape::kNoPeer, call};
  }
  void receive(int32_t rank, int32_t source) { enter(rank, Call::MPI_Recv, Action::receive, source, 10); }
  void gather(int32_t rank, Call call) { enter(rank, call, Action::collective, tape::kNoPeer, 20); }

  void terminate(bool for_a_hang) {
    job_.live = false;
    job_.manifest.stop_time_ns = 1;
    job_.manifest.ended_hang = for_a_hang;
    job_.manifest.interrupt = for_a_hang ? 0 : SIGTERM;
    for (job::Rank& rank : job_.worlds[0].ranks) {
      rank.view.fate.dead = rank.view.fate.after_stop = true;
      rank.tape.ending = {.time = 5 * kSecond, .signal = SIGTERM, .kind = tape::EndingKind::terminated};
    }
  }

  diagnose::Diagnosis diagnosis() const { return diagnose::diagnose(job_); }
  std::vector<job::Finding> findings() const { return diagnosis().findings; }

 private:
  job::Job job_;
};

TEST(Scale, OneOddRankAmongThirtyThousandIsOneFinding) {
  Model model(30'000);
  for (int32_t rank = 0; rank < 30'000; rank++)
    model.gather(rank, rank == 12'345 ? Call::MPI_Barrier : Call::MPI_Allreduce);
  const std::vector<job::Finding> findings = model.findings();
  ASSERT_EQ(findings.size(), 1U);
  EXPECT_EQ(findings[0].kind, Kind::collective_mismatch);
  EXPECT_EQ(findings[0].culprits, Ranks{12'345});
  EXPECT_EQ(findings[0].victims.size(), 29'999U);
}

TEST(Scale, AChainOfThirtyThousandLeadsToItsCycle) {
  Model model(30'000);
  for (int32_t rank = 0; rank < 30'000; rank++) model.receive(rank, rank == 0 ? 1 : rank - 1);
  const std::vector<job::Finding> findings = model.findings();
  ASSERT_EQ(findings.size(), 1U);
  EXPECT_EQ(findings[0].kind, Kind::deadlock);
  EXPECT_EQ(findings[0].culprits, (Ranks{0, 1}));
  EXPECT_EQ(findings[0].victims.size(), 29'998U);
}

Model receiving_pair(uint64_t quiet_ns = 3 * kSecond) {
  Model model(3, quiet_ns);
  model.receive(0, 1);
  model.receive(1, 0);
  return model;
}

TEST(Proof, NeedsTwoSecondsOfStillness) {
  EXPECT_TRUE(receiving_pair().findings().at(0).proven);
  EXPECT_TRUE(receiving_pair(kSecond).findings().empty());
}

TEST(Proof, IsNotGivenWhereAnythingIsUnknown) {
  const std::vector<std::function<void(job::Rank&)>> doubts = {
      [](job::Rank& rank) { rank.tape.process.lost[static_cast<size_t>(tape::Loss::channels)] = 1; },
      [](job::Rank& rank) { rank.tape.comms[0].flags = tape::Comm::kUnsure; },
      [](job::Rank& rank) { rank.tape.process.thread_multiple = 1; },
      [](job::Rank& rank) { rank.tape.threads[0].call.peer = tape::kAnyPeer; },
      [](job::Rank& rank) {
        rank.tape.channels = {{tape::kWorldComm, 0, 0, 1}};
      },
      [](job::Rank& rank) { rank.stale = true; }};
  for (size_t i = 0; i < doubts.size(); i++) {
    Model model = receiving_pair();
    doubts[i](model[1]);
    EXPECT_TRUE(model.findings().empty()) << "doubt " << i;
  }
}

TEST(Proof, ThatTheLastSnapshotLacksLeavesALikelyHangIfTheJobWasEndedForIt) {
  Model model = receiving_pair();
  model[1].tape.process.thread_multiple = 1;
  model.terminate(false);
  EXPECT_EQ(model.diagnosis().outcome, job::Outcome::interrupted);
  EXPECT_TRUE(model.diagnosis().notes.at(0).starts_with("Too early to call a hang"));
  model.terminate(true);
  EXPECT_EQ(model.diagnosis().outcome, job::Outcome::hang);
  EXPECT_EQ(model.findings().at(0).culprits, (Ranks{0, 1}));
  EXPECT_FALSE(model.findings().at(0).proven);
}

TEST(Hardware, AFaultInXpmemIsBlamedOnTheOwnerThatLeft) {
  Model model(2);
  const tape::Segment owned{.life = {.created = 1, .layer = tape::Layer::ucp},
                            .identity = 77,
                            .address = 1,
                            .kind = tape::SegmentKind::xpmem};
  model[1].tape.segments = {owned};
  model[1].tape.process.phase = tape::Phase::finalized;
  model[1].tape.ending = {.time = 5 * kSecond, .kind = tape::EndingKind::exit};
  model[0].tape.segments = {
      {{.created = 2, .layer = tape::Layer::ucp}, 77, 0x10000, 0x1000, tape::SegmentKind::xpmem, 1}};
  model[0].tape.ending = {.time = 7 * kSecond,
                          .address = 0x10040,
                          .signal = SIGBUS,
                          .code = BUS_ADRERR,
                          .kind = tape::EndingKind::fault};
  const job::Finding finding = model.findings().at(0);
  EXPECT_EQ(finding.kind, Kind::segment_gone);
  EXPECT_EQ(finding.culprits, Ranks{1});
  EXPECT_NE(finding.summary.find("exited 2.0 s before"), std::string::npos) << finding.summary;
  EXPECT_NE(finding.advice.find("UCX_TLS=^xpmem"), std::string::npos);
}

TEST(Hardware, ARegistrationPastTheLimitExplainsOnlyItsOwnCall) {
  Model model(2);
  model.enter(1, Call::MPI_Send, Action::send, 0, 30);
  job::Rank& rank = model[1];
  rank.tape.text = std::string("\0ibv_reg_mr\0", 12);
  rank.tape.incidents = {{2,
                          2,
                          1,
                          30,
                          0,
                          {ENOMEM, 1 << 20, static_cast<uint64_t>(tape::Limit::locked_memory), 64 << 10},
                          1,
                          1,
                          Call::MPI_Send,
                          tape::IncidentKind::exhausted}};
  rank.tape.ending = {
      .time = 9 * kSecond, .tid = 1, .call = Call::MPI_Send, .kind = tape::EndingKind::error_handler};
  const job::Finding finding = model.findings().at(0);
  EXPECT_EQ(finding.kind, Kind::resource_limit);
  EXPECT_NE(finding.summary.find("lock only 64 KiB"), std::string::npos) << finding.summary;

  rank.tape.threads[0].call.since = 8 * kSecond;
  EXPECT_EQ(model.findings().at(0).kind, Kind::library_error);
}

}  // namespace
}  // namespace ranktape
