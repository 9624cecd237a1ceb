// Defects of jobs that end well.
#include <gtest/gtest.h>

#include <random>

#include "preload/mpi/signatures.h"
#include "tests/unit/model_builder.h"

namespace ranktape::unit {
namespace {

using tape::EventType;
using tape::Misuse;

enum Datatype : tape::DatatypeId { kInts = 1, kFloats, kBytes };

// A job that has finalized. Its calls are written into the histories and the tables.
class EndedJob : public Model {
 public:
  explicit EndedJob(int32_t size, bool is_strict = false) : Model(size) {
    job.live = false;
    for (int32_t rank = 0; rank < size; rank++) {
      finish(rank);
      job::MpiUse& use = (*this)[rank].use = {true, is_strict, true, 0, {{}}};
      for (const auto& [name, bytes] :
           {std::pair("MPI_INT", 4U), std::pair("MPI_FLOAT", 4U), std::pair("MPI_BYTE", 1U)})
        use.signatures.push_back(preload::TypeSequence::of_predefined(name, bytes, false).signature());
    }
  }

  void sends(int32_t rank, int32_t peer, job::Site line, Call call = Call::MPI_Send,
             Datatype datatype = kInts) {
    has_sent(rank, peer);
    add_call(rank, call, peer, {tape::kWorldComm, 4, ++sent_[{rank, peer}], line},
             {tape::kWorldComm, 0, 0, datatype});
  }

  void receives(int32_t rank, int32_t peer, job::Site line, Datatype datatype = kInts) {
    has_received(rank, peer);
    add_call(rank, Call::MPI_Recv, peer, {tape::kWorldComm, 4, 0, line},
             {tape::kWorldComm, 0, ++received_[{peer, rank}], datatype});
  }

  void receives_any(int32_t rank, int32_t peer, job::Site line) {
    has_received(rank, peer, 0, true);
    add_call(rank, Call::MPI_Recv, tape::kAnyPeer, {tape::kWorldComm, 4, 0, line}, {});
    add_event(rank, EventType::transfer_match, Call::MPI_Recv, peer,
              {tape::kWorldComm, line, ++received_[{peer, rank}], 1});
  }

  void waits_for_all(int32_t rank, uint64_t requests_left) {
    add_call(rank, Call::MPI_Waitall, tape::kNoPeer, {0, tape::kNoSize, 0, 50}, {0, 0, 0, requests_left});
  }

  // As the recorder counts it, with no history.
  void counts(int32_t rank, const job::Collective& call) {
    const uint64_t number = ++comm(rank, tape::kWorldComm).collectives_entered;
    std::vector<job::CollectiveCount>& all = (*this)[rank].use.collectives;
    auto entry = std::ranges::find_if(all, [&](const job::CollectiveCount& one) {
      return std::tie(one.first.site, one.first.root, one.first.reduction) ==
             std::tie(call.site, call.root, call.reduction);
    });
    if (entry == all.end()) (entry = all.insert(entry, {tape::kWorldComm, call}))->first.number = number;
    entry->count++;
    entry->number_sum += number;
    entry->shape_sum += tape::shape_of(call.root, call.bytes);
    entry->placed_shape_sum += tape::shape_of(call.root, call.bytes) * number;
  }

  void add_event(int32_t rank, EventType type, Call call, int32_t peer,
                 const std::array<uint64_t, 4>& values) {
    history(rank).events.push_back({kStart, kMainThread, type, tape::Layer::mpi, call, peer, 0, values});
  }

 private:
  void add_call(int32_t rank, Call call, int32_t peer, const std::array<uint64_t, 4>& entry,
                const std::array<uint64_t, 4>& exit) {
    add_event(rank, EventType::call_begin, call, peer, entry);
    add_event(rank, EventType::call_end, call, peer, exit);
  }

  std::map<std::pair<int32_t, int32_t>, uint64_t> sent_;
  std::map<std::pair<int32_t, int32_t>, uint64_t> received_;
};

job::Incident& misuses(Model& model, int32_t rank, Call call, job::Site line, const job::Misuse& misuse) {
  job::Incident& incident = model.incident(rank, misuse);
  incident.call = call;
  incident.site = line;
  incident.caller = 0;
  return incident;
}

TEST(UnstartedRequest, IsTheCauseOnlyOfAWaitForItsOwnMessage) {
  for (const uint64_t tag : {0U, 5U}) {
    Model model(2);
    model.block_in_finalize(0);
    model.receive(1, 0);
    misuses(model, 0, Call::MPI_Wait, 12, {Misuse::idle_wait, Call::MPI_Send_init, tape::kWorldComm, 1, tag});
    const job::Finding finding = model.finding();
    EXPECT_EQ(finding.culprits, (tag == 0 ? Ranks{0} : Ranks{0, 1}));
    EXPECT_EQ(lines_of(finding)[0] == 12, tag == 0);
    EXPECT_TRUE(finding.proven);
  }
}

TEST(EpochError, IsNotBlamedForALaterCrash) {
  Model model(2);
  model.fault(0, SIGSEGV, 0);
  misuses(model, 0, Call::MPI_Put, 12, {Misuse::access_outside_epoch, Call::none, model.add_window(), 1});
  const std::vector<job::Finding> findings = model.findings();
  ASSERT_EQ(findings.size(), 2);
  EXPECT_EQ(findings[0].kind, "signal");
  EXPECT_EQ(findings[1].kind, "epoch-error");
}

TEST(SmallBuffer, ExplainsACrashSoonAfter) {
  Model model(2);
  model.fault(0, SIGSEGV, 0);
  misuses(model, 0, Call::MPI_Recv, 12, {Misuse::buffer_too_small, Call::none, tape::kWorldComm, 800, 100});
  EXPECT_EQ(model.verdict(), "out-of-bounds likely, culprits 0 likely, program");
}

TEST(InvalidArgument, IsOneWarningForAllRanks) {
  EndedJob model(3);
  for (int32_t rank = 0; rank < 3; rank++)
    misuses(model, rank, Call::MPI_Allreduce, 12,
            {Misuse::unsuitable_reduction, Call::none, tape::kWorldComm, 3, kBytes});
  EXPECT_EQ(model.verdict(), "warning invalid-argument proven, culprits 0-2 proven, program");
  EXPECT_MENTIONS(model.finding(), "MPI_SUM on MPI_BYTE");
}

// Loops of rooted reductions, in which one rank gives another root or operation once, or from some step on.
TEST(SurvivedMismatch, IsFoundHoweverLongAgo) {
  std::mt19937 random(1);
  for (int trial = 0; trial < 300; trial++) {
    EndedJob model(3);
    const auto culprit = static_cast<int32_t>(random() % 3);
    const uint64_t first = 1 + random() % 200;
    const bool recurs = random() % 2 == 0;
    const bool is_of_root = random() % 2 == 0;
    for (uint64_t number = 1; number <= 300; number++) {
      const job::Collective usual{
          0,    10 + number % 4, 4, recurs ? 0 : static_cast<int32_t>(number % 3), Call::MPI_Reduce, 3, 4,
          kInts};
      job::Collective odd = usual;
      if (number == first || (recurs && number > first && (number - first) % 4 == 0))
        is_of_root ? odd.root = (odd.root + 1) % 3 : odd.reduction = 1;
      for (int32_t rank = 0; rank < 3; rank++) model.counts(rank, rank == culprit ? odd : usual);
    }
    const job::Finding finding = model.finding();
    ASSERT_EQ(finding.culprits, Ranks{culprit});
    EXPECT_MENTIONS(finding, "as collective " + std::to_string(first) + " ");
    EXPECT_MENTIONS(finding, is_of_root ? "with root" : "MPI_MAX");
    ASSERT_EQ(lines_of(finding)[0], 10 + first % 4) << trial << finding.summary;
  }
}

TEST(SurvivedMismatch, IsNoneIfOnlyTheLinesDifferOrOneSideGivesBytes) {
  EndedJob model(2);
  model.counts(0, {0, 10, 4, 0, Call::MPI_Bcast, 0, 4, kInts});
  model.counts(1, {0, 11, 4, 0, Call::MPI_Bcast, 0, 1, kBytes});
  EXPECT_EQ(model.verdict(), "");
  model[1].use.collectives[0].first.datatype = kFloats;
  EXPECT_EQ(model.verdict(), "warning collective-mismatch proven, culprits 0,1 likely, program");
}

TEST(TypeMismatch, IsFoundInTheHistoryWhereBothEndsUseBothTypes) {
  EndedJob model(2);
  model.sends(0, 1, 10, Call::MPI_Send, kInts);
  model.sends(0, 1, 11, Call::MPI_Send, kFloats);
  model.receives(1, 0, 20, kFloats);
  model.receives(1, 0, 21, kBytes);
  EXPECT_EQ(model.verdict(), "warning type-mismatch proven, culprits 0,1 likely, program");
  EXPECT_EQ(lines_of(model.finding()), (Lines{20, 10}));
}

TEST(TypeMismatch, SuspectsTheRankThatDisagreesWithBothNeighbours) {
  EndedJob model(3);
  for (int32_t rank = 0; rank < 3; rank++) {
    const Datatype datatype = rank == 1 ? kFloats : kInts;
    model.sends(rank, (rank + 1) % 3, 10, Call::MPI_Isend, datatype);
    model.receives(rank, (rank + 2) % 3, 11, datatype);
  }
  EXPECT_EQ(model.verdict(), "warning type-mismatch proven, culprits 1 likely, program");
}

TEST(TypeMismatch, NeedsTheWholeListOfTheOtherEnd) {
  EndedJob model(2);
  model.has_sent(0, 1);
  model.has_received(1, 0);
  model[0].use.typed_channels = {{10, tape::kWorldComm, 1, 4, 1, 0, Call::MPI_Send, kInts, true}};
  model[1].use.typed_channels = {{20, tape::kWorldComm, 1, 4, 0, 0, Call::MPI_Recv, kFloats}};
  EXPECT_EQ(lines_of(model.finding()), (Lines{20, 10}));
  model[0].use.has_all_typed_channels = false;
  model[1].use.typed_channels.push_back({.site = 21, .datatype = kInts});
  EXPECT_EQ(model.verdict(), "");
}

TEST(BufferConflict, InAWindowGoesByTheTargetsUnit) {
  for (const int32_t unit : {4, 8}) {
    EndedJob model(2, true);
    const job::CommId window = model.add_window();
    model.comm(1, window).window.unit = unit;
    for (const int32_t rank : {0, 1}) model.comm(rank, window).freed = kEnd;
    model[0].rma_channels.push_back({window, 1, 2, 2});
    for (const uint64_t displacement : {0U, 1U}) {
      model.add_event(0, EventType::call_begin, Call::MPI_Put, 1, {window, 8, 0, 10 + displacement});
      model.add_event(0, EventType::transfer_access, Call::MPI_Put, 1, {window, 8, displacement});
    }
    model.add_event(0, EventType::call_begin, Call::MPI_Win_unlock, 1, {window, 0, 0, 12});
    EXPECT_EQ(model.verdict(), unit == 4 ? "warning buffer-conflict proven, culprits 0 proven, program" : "");
  }
}

TEST(LeftoverMessage, IsOneFindingWithTheReceiveThatNearlyMatches) {
  EndedJob model(2);
  model.has_sent(0, 1, 7);
  model[1].operations.push_back({.site = 20,
                                 .comm = tape::kWorldComm,
                                 .peer = 0,
                                 .tag = 8,
                                 .call = Call::MPI_Irecv,
                                 .action = Action::receive});
  model[1].use.open_requests = 1;
  EXPECT_EQ(model.verdict(), "warning unmatched-message proven, culprits 0,1 likely, program");
  EXPECT_MENTIONS(model.finding(), "with tag 7");
  EXPECT_MENTIONS(model.finding(), "tag 8");
  model[1].losses.set(static_cast<size_t>(tape::Loss::bound_past));
  EXPECT_EQ(model.verdict(), "");
}

TEST(UnsafeSend, IsAWaitThatLeavesNoSendOpen) {
  for (const uint64_t left : {0U, 1U}) {
    EndedJob model(2);
    for (int32_t rank = 0; rank < 2; rank++) {
      model.sends(rank, 1 - rank, 10, Call::MPI_Isend);
      model.waits_for_all(rank, left);
      model.receives(rank, 1 - rank, 11);
    }
    EXPECT_EQ(model.verdict(), left == 0 ? "warning unsafe-send proven, culprits 0,1 proven, program" : "");
  }
}

// Rank 1's message to rank 0 was buffered, and was overtaken by that of rank 2, which had heard from rank 1.
TEST(UnsafeSend, IsNotAnOrderOfArrivalThatAWildcardHappenedToTake) {
  for (const bool is_wildcard : {true, false}) {
    EndedJob model(3);
    model.sends(1, 0, 10);
    model.sends(1, 2, 11);
    model.receives(2, 1, 12);
    model.sends(2, 0, 13);
    for (const int32_t source : {2, 1})
      is_wildcard ? model.receives_any(0, source, 14) : model.receives(0, source, 14);
    EXPECT_EQ(model.verdict(), is_wildcard ? "" : "warning unsafe-send proven, culprits 0-2 proven, program");
  }
}

// Each message is sent and received as one step of a global order, so no send needs buffering.
TEST(UnsafeSend, IsNeverFoundInSafeProgramsWhateverTheirHistoriesHaveLost) {
  std::mt19937 random(1);
  for (int trial = 0; trial < 200; trial++) {
    EndedJob model(4);
    for (int step = 0; step < 60; step++) {
      const auto sender = static_cast<int32_t>(random() % 4);
      const auto receiver = static_cast<int32_t>((static_cast<uint32_t>(sender) + 1 + random() % 3) % 4);
      model.sends(sender, receiver, 10);
      model.receives(receiver, sender, 11);
    }
    for (int32_t rank = 0; rank < 4; rank++) {
      std::vector<job::Event>& events = model.history(rank).events;
      events.erase(events.begin(), events.begin() + static_cast<ptrdiff_t>(random() % events.size()));
    }
    ASSERT_EQ(model.verdict(), "");
  }
}

TEST(UnsafeSend, UnderStrictIsAProvenHangEvenInTheProgramsOwnReduction) {
  Model model(2);
  for (const int32_t rank : {0, 1}) model[rank].use.is_strict = true;
  model.receive(0, 1);
  model.collective(1, Call::MPI_Reduce).root = 0;
  model[1].operations[0].has_user_reduction = true;
  EXPECT_TRUE(model.finding().proven);
  EXPECT_MENTIONS(model.finding(), "Under --strict, MPI_Reduce is synchronous");
}

TEST(MessageRace, IsNoneIfTheSecondSenderHadHeardFromTheReceiver) {
  for (const bool is_told : {false, true}) {
    EndedJob model(3, true);
    model.sends(1, 0, 10);
    model.receives_any(0, 1, 20);
    if (is_told) model.sends(0, 2, 21);
    if (is_told) model.receives(2, 0, 11);
    model.sends(2, 0, 12);
    model.receives_any(0, 2, 22);
    EXPECT_EQ(model.verdict(), is_told ? "" : "warning message-race proven, culprits 0 proven, program");
  }
}

TEST(Leak, NeedsAPileUnlessStrict) {
  for (const bool is_strict : {false, true}) {
    for (const uint64_t count : {26U, 32U}) {
      EndedJob model(2, is_strict);
      model[1].use.objects = {{10, "MPI_Type_vector", tape::ObjectKind::datatype, count}};
      EXPECT_EQ(model.verdict(),
                is_strict || count == 32 ? "warning leak proven, culprits 1 proven, program" : "");
    }
  }
}

TEST(Leak, OfRequestsIsAGuessWhereHandlesWereCopied) {
  EndedJob model(2);
  model[0].use.objects = {{10, "MPI_Isend", tape::ObjectKind::request, 900},
                          {11, "MPI_Isend", tape::ObjectKind::request, 30}};
  EXPECT_EQ(model.verdict(), "");
  model[0].use.open_requests = 30;
  EXPECT_EQ(model.verdict(), "warning leak likely, culprits 0 proven, program");
  EXPECT_EQ(lines_of(model.finding()), Lines{11});
}

}  // namespace
}  // namespace ranktape::unit
