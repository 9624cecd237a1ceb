// Builds the model of a job by hand, so that a diagnosis can be tested with no job and no file.
//
//   Model model(2);
//   model.receive(0, 1);
//   model.receive(1, 0);
//   EXPECT_EQ(model.verdict(), "deadlock proven, culprits 0,1 proven, program");
//
// A call's site is its line in "app.c". Addresses from kInLibrary up are code of the MPI library.
#pragma once

#include <csignal>

#include "report/diagnosis.h"

namespace ranktape::unit {

using Ranks = std::vector<int32_t>;
using Lines = std::vector<int32_t>;
using tape::Action;
using tape::Call;

inline constexpr job::Time kStart = 1000 * kSecond;
inline constexpr job::Time kEnd = kStart + 100 * kSecond;  // when ranks end, unless a test says otherwise
inline constexpr uint64_t kInLibrary = 0x7000'0000;
inline constexpr uint64_t kInEntry = kInLibrary + 0x1000;      // the function that the program called
inline constexpr uint64_t kInComponent = kInLibrary + 0x2000;  // mca_coll_fast.so, which has no names
inline constexpr uint64_t kInCopy = kInLibrary + 0x3000;       // memcpy
inline constexpr uint64_t kLongWait = 90 * kSecond;            // longer than --hang-after
inline constexpr int32_t kMainThread = 100;

class Model {
 public:
  // A live job on one host. Each rank has one thread, which has been outside MPI for `quiet_ns`.
  explicit Model(int32_t size, uint64_t quiet_ns = kLongWait);

  job::Rank& operator[](int32_t rank) { return job.worlds[0].ranks[static_cast<size_t>(rank)]; }
  job::RankDetails& details(int32_t rank);
  job::History& history(int32_t rank);
  job::TextId text(int32_t rank, std::string_view words);
  job::Thread& add_thread(int32_t rank, uint64_t quiet_ns);
  // A communicator of these ranks, made at line 3. Gives its id.
  job::CommId add_comm(const Ranks& members, Call call = Call::MPI_Comm_split);
  // A window on all ranks, made at line 4.
  job::CommId add_window(uint64_t bytes = 64);
  job::Comm& comm(int32_t rank, job::CommId id);

  // Blocks a thread in a call. Its site and time are filled in if they are left out.
  job::Operation& block(int32_t rank, job::Operation operation, int32_t tid = kMainThread);
  job::Operation& receive(int32_t rank, int32_t source, int32_t tag = 0, int32_t tid = kMainThread);
  // In MPI_Ssend.
  job::Operation& send(int32_t rank, int32_t destination, int32_t tag = 0);
  // A send that has returned, and a receive that has.
  void has_sent(int32_t rank, int32_t destination, int32_t tag = 0);
  void has_received(int32_t rank, int32_t source, int32_t tag = 0, bool by_wildcard = false);
  // A collective that has returned, and one that blocks.
  job::Collective& has_done(int32_t rank, Call call, job::CommId id = tape::kWorldComm, job::Site line = 20);
  job::Collective& collective(int32_t rank, Call call, job::CommId id = tape::kWorldComm,
                              job::Site line = 20);
  void block_in_finalize(int32_t rank);
  // It has left MPI_Finalize, and exited.
  void finish(int32_t rank, int32_t status = 0);

  // `stack` is innermost first, as lines of app.c or addresses in the library.
  job::End& end(int32_t rank, job::EndKind kind, const std::vector<uint64_t>& stack = {40});
  job::End& fault(int32_t rank, int32_t signal, uint64_t address, const std::vector<uint64_t>& stack = {40});
  // Just before the rank's end, in its present call.
  job::Incident& incident(int32_t rank, const decltype(job::Incident::what)& what);
  // Likewise. `call` is as "open /tmp/file".
  job::Incident& system_failure(int32_t rank, std::string_view call, int32_t error, int32_t port = 0);
  // Moves ranks to a host that has this address on eth0.
  void place(const Ranks& ranks, const std::string& host, const std::string& address);
  // Ends all ranks from outside.
  void terminate(bool for_a_hang);

  report::WordedDiagnosis diagnosis() const { return report::diagnosis_of(job); }
  std::vector<job::Finding> findings() const { return diagnosis().findings; }
  // The only finding. A test fails if there is none, or a second.
  job::Finding finding() const;
  // Of each finding, "KIND CONFIDENCE, culprits RANKS CONFIDENCE, BLAME", with "; " between them.
  std::string verdict() const;

  job::Job job;
  std::map<std::string, std::vector<stacks::Symbol>>& symbols();  // by the path of a binary

 private:
  struct Source;
  job::Channel& channel(int32_t rank, int32_t peer, int32_t tag);

  std::shared_ptr<Source> source_;
  job::CommId last_comm_ = 100;
};

// The lines of a finding's places, in their order.
Lines lines_of(const job::Finding& finding);
// Its summary, evidence and advice.
std::string text_of(const job::Finding& finding);

}  // namespace ranktape::unit

#define EXPECT_MENTIONS(finding, words) \
  EXPECT_PRED_FORMAT2(::testing::IsSubstring, words, ranktape::unit::text_of(finding))
