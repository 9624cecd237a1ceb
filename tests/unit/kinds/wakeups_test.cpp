// lost-wakeup, and unmatched-message for programs that call UCP themselves.
#include <gtest/gtest.h>

#include "tape/terms/system_calls.h"
#include "tests/unit/model_builder.h"

namespace ranktape::unit {
namespace {

constexpr job::Time kAsleep = kEnd - kLongWait;  // when the sleeps began
constexpr uint64_t kOwnWorker = 0x1000;
constexpr uint64_t kOwnQueue = 0x2000;
constexpr const char* kSureLoss = "lost-wakeup likely, culprits 1 proven, program";
constexpr const char* kGuessedLoss = "lost-wakeup likely, culprits 1 likely, program";
constexpr const char* kUnmatched = "unmatched-message likely, culprits 0,1 proven, program";

// The step of a line of app.c. Later lines happened later.
job::Step step_of(job::Site line, int32_t tid = kMainThread) {
  return {kAsleep - kSecond + line * kMillisecond, line, tid};
}

// Rank 1 sleeps at line 50. Rank 0 computes, unless a test blocks it.
struct Sleepers : Model {
  explicit Sleepers(Call call) : Model(2) { sleep(1, call); }

  void sleep(int32_t rank, Call call, int32_t tid = kMainThread) {
    block(rank, {.site = 50, .buffer = 1, .call = call}, tid);
  }
  job::EventState& state(int32_t rank) { return details(rank).event_state; }
  job::EventSource& source() { return state(1).sources[0]; }
  std::string kind() const { return findings().empty() ? "" : findings()[0].kind; }
};

// Each rank has a worker, which it progressed at line 20 and armed at line 21.
struct UcpSleepers : Sleepers {
  explicit UcpSleepers(Call call = Call::poll) : Sleepers(call) {
    for (const int32_t rank : {0, 1}) {
      (*this)[rank].workers.push_back({.handle = kOwnWorker, .id = id_of(rank), .idle_ns = kLongWait});
      details(rank).endpoints.push_back(
          {{.call = Call::ucp_ep_create, .layer = tape::Layer::ucp}, 0x10, kOwnWorker, id_of(1 - rank)});
      state(rank).sources.push_back({.handle = kOwnWorker,
                                     .channel = 1,
                                     .arming = tape::Arming::armed,
                                     .armed = step_of(21),
                                     .event = step_of(20)});
    }
  }

  static job::PeerId id_of(int32_t rank) { return 70 + static_cast<job::PeerId>(rank); }
  void peer_sends(uint64_t tag, job::Site line, tape::MessageKind kind = tape::MessageKind::tagged) {
    state(0).sends.push_back({step_of(line).time, line, kind, kOwnWorker, id_of(1), tag});
  }
  job::UcpRequest& posts(uint64_t tag, int32_t rank = 1) {
    return state(rank).requests.emplace_back(
        job::UcpRequest{.posted = step_of(12), .worker = kOwnWorker, .tag = tag, .mask = UINT64_MAX});
  }
};

// Rank 1 has posted four receives, and armed their queue at line 21.
struct VerbsSleepers : Sleepers {
  explicit VerbsSleepers(uint32_t sent) : Sleepers(Call::ibv_get_cq_event) {
    for (const int32_t rank : {0, 1}) {
      const auto id = UcpSleepers::id_of(rank);
      (*this)[rank].queue_pair_ids.push_back(id);
      details(rank).endpoints.push_back({.life = {.layer = tape::Layer::verbs},
                                         .peer = id ^ 1,
                                         .queue_pair = job::QueuePair{.id = id,
                                                                      .sends = rank == 0 ? sent : 0,
                                                                      .receives = 4,
                                                                      .state = tape::QueueState::sending,
                                                                      .is_reliable = true,
                                                                      .send_queue = kOwnQueue,
                                                                      .receive_queue = kOwnQueue}});
    }
    state(1).sources.push_back({.kind = tape::SourceKind::completion_queue,
                                .handle = kOwnQueue,
                                .channel = 1,
                                .arming = tape::Arming::armed,
                                .armed = step_of(21),
                                .arms = 1});
  }

  job::QueuePair& pair() { return *details(1).endpoints[0].queue_pair; }
};

TEST(LostWakeup, ACompletionFromBeforeTheArming) {
  VerbsSleepers model(1);
  EXPECT_EQ(model.verdict(), kSureLoss);
  EXPECT_EQ(lines_of(model.finding()), (Lines{21, 50}));
  EXPECT_MENTIONS(model.finding(), "holds 1 completion");
}

TEST(LostWakeup, AQueueThatWasEmptiedAfterArmingHasLostNothing) {
  VerbsSleepers model(1);
  model.source().polled = step_of(22);
  EXPECT_MENTIONS(model.finding(), "did not empty it");
  model.source().is_emptied = true;
  EXPECT_EQ(model.kind(), "rank-outside");
}

TEST(LostWakeup, CompletionsThatWerePolledDoNotCount) {
  VerbsSleepers model(3);
  model.pair().received = 3;
  EXPECT_EQ(model.kind(), "rank-outside");
}

TEST(LostWakeup, SendsMayBeReapedLaterWhileThePeerIsAtWork) {
  VerbsSleepers model(0);
  model.pair().unanswered = 1;
  model.pair().oldest_post_time = step_of(15).time;
  EXPECT_EQ(model.kind(), "rank-outside");
  model.collective(0, Call::MPI_Barrier);
  EXPECT_EQ(model.verdict(), kGuessedLoss);
}

TEST(LostWakeup, ASolicitedMessageMayYetCome) {
  VerbsSleepers model(1);
  model.source().arming = tape::Arming::solicited_only;
  EXPECT_EQ(model.kind(), "rank-outside");
  model.pair().receives = 1;
  EXPECT_EQ(model.verdict(), kSureLoss);
  EXPECT_MENTIONS(model.finding(), "IBV_SEND_SOLICITED");
}

TEST(LostWakeup, WhoTookTheLastEvent) {
  VerbsSleepers model(1);
  model.source().events = 1;
  model.source().event = step_of(30);
  EXPECT_MENTIONS(model.finding(), "not armed again");
  model.source().event.tid = 555;
  EXPECT_MENTIONS(model.finding(), "Thread 555 took the event (app.c:30)");
}

TEST(LostWakeup, EventsThatAreNotAcknowledged) {
  VerbsSleepers model(0);
  model.block(1, {.site = 60, .buffer = kOwnQueue, .call = Call::ibv_destroy_cq});
  model.source().events = model.source().acknowledged = 2;
  model.source().event = step_of(30);
  EXPECT_NE(model.kind(), "lost-wakeup");
  model.source().events = 3;
  EXPECT_EQ(model.verdict(), kSureLoss);
  EXPECT_EQ(lines_of(model.finding()), (Lines{30, 60}));
}

TEST(LostWakeup, AReceiveThatWasCompleteAtOnce) {
  UcpSleepers model;
  model.peer_sends(7, 10);
  model.source().received = step_of(22);
  EXPECT_EQ(model.verdict(), kSureLoss);
  EXPECT_EQ(lines_of(model.finding()), (Lines{22, 50}));
}

TEST(LostWakeup, AReceiveBeforeTheArmingMayHaveBeenSeen) {
  UcpSleepers model;
  model.peer_sends(7, 10);
  model.source().received = step_of(15);
  EXPECT_EQ(model.kind(), "rank-outside");
  model.collective(0, Call::MPI_Barrier);
  EXPECT_EQ(model.verdict(), kGuessedLoss);
  EXPECT_EQ(model.finding().victims, Ranks{0});
}

TEST(LostWakeup, OneCompleteRequestBesideAnOpenOneIsNone) {
  UcpSleepers model;
  model.posts(7).is_complete = true;
  EXPECT_EQ(model.verdict(), kSureLoss);
  model.posts(8);
  EXPECT_EQ(model.kind(), "rank-outside");
}

TEST(LostWakeup, AnUnarmedWorkerCountsOnceAMessageIsSentToIt) {
  UcpSleepers model;
  model.posts(7);
  model.source().event = step_of(25);
  EXPECT_EQ(model.kind(), "rank-outside");
  model.peer_sends(7, 30);
  EXPECT_EQ(model.verdict(), kSureLoss);
  EXPECT_MENTIONS(model.finding(), "not called again");
}

TEST(LostWakeup, ALoopThatTimesOutAndProgressesNeedsNoEvent) {
  UcpSleepers model;
  model.posts(7);
  model.source().arming = tape::Arming::busy;
  EXPECT_MENTIONS(model.finding(), "UCS_ERR_BUSY");
  model[1].workers[0].idle_ns = 0;
  EXPECT_EQ(model.kind(), "rank-outside");
}

TEST(LostWakeup, APeerThatAwaitsTheAnswerIsAVictim) {
  UcpSleepers model;
  model.source().arming = tape::Arming::busy;
  model.sleep(0, Call::ucp_worker_wait);
  model.posts(9, 0);
  EXPECT_EQ(model.verdict(), kSureLoss);
  EXPECT_EQ(model.finding().victims, Ranks{0});
}

TEST(LostWakeup, AHelperThreadMaySleepForTheWholeRun) {
  UcpSleepers model;
  model[1].threads[0] = model[0].threads[0];
  model.sleep(1, Call::epoll_wait, model.add_thread(1, kLongWait).tid);
  model.posts(7);
  EXPECT_EQ(model.verdict(), "");
}

TEST(UnmatchedUcpMessage, AnotherTagCountsOnceTheSenderCanSendNoMore) {
  UcpSleepers model(Call::ucp_worker_progress);
  model.posts(7);
  model.peer_sends(5, 10);
  model.source().unexpected_tag = 5;
  model[0].threads[0].state = job::KernelState::sleeping;
  model[0].threads[0].system_call = tape::system_call::kClockNanosleep;
  EXPECT_EQ(model.kind(), "rank-outside");
  EXPECT_MENTIONS(model.finding(), "near miss: rank 0 sent a message with tag 0x5");
  model[0].threads[0].system_call = tape::system_call::kRead;
  model.details(0).awaited_files[kMainThread] = "socket:[7]";
  EXPECT_EQ(model.verdict(), kUnmatched);
  EXPECT_EQ(lines_of(model.finding()), (Lines{12, 10, 50}));
  EXPECT_MENTIONS(model.finding(), "the bits 0x2");
}

TEST(UnmatchedUcpMessage, AnActiveMessageWithoutAHandler) {
  UcpSleepers model;
  job::UcpRequest& handler = model.posts(3);
  handler.purpose = job::UcpRequest::Purpose::handler;
  handler.kind = tape::MessageKind::active;
  model.peer_sends(3, 14, tape::MessageKind::active);
  EXPECT_EQ(model.kind(), "rank-outside");
  model.peer_sends(4, 15, tape::MessageKind::active);
  EXPECT_EQ(model.verdict(), kUnmatched);
  EXPECT_MENTIONS(model.finding(), "id 4 (app.c:15), for which the worker has no handler");
}

TEST(UnmatchedUcpMessage, ASendThatIsStillUnderWayMatches) {
  UcpSleepers model;
  model.posts(7);
  model.collective(0, Call::MPI_Barrier);
  EXPECT_EQ(model.verdict(), kUnmatched);
  job::UcpRequest& send = model.posts(7, 0);
  send.purpose = job::UcpRequest::Purpose::send;
  send.peer = UcpSleepers::id_of(1);
  EXPECT_EQ(model.verdict(), "deadlock likely, culprits 0,1 likely, program");
}

}  // namespace
}  // namespace ranktape::unit
