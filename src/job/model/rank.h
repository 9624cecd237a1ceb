// What is known of every rank, however large the job. The rest is in details.h.
#pragma once

#include <bitset>
#include <memory>

#include "job/model/end.h"
#include "job/model/incidents.h"
#include "job/model/mpi_use.h"
#include "tape/terms/timing.h"

namespace ranktape::job {

struct Host {
  std::string name;
  uint64_t memory_bytes = 0;
  uint64_t period_ns = 0;  // until its watcher would write again
};

// The numbers that the launcher and MPI gave a process. They are negative where they gave none.
struct Numbering {
  uint64_t job_key = 0;  // equal in all processes of one launch
  tape::Launcher launcher = tape::Launcher::none;
  int32_t launcher_rank = -1;
  int32_t launcher_size = -1;
  int32_t mpi_rank = -1;
  int32_t mpi_size = -1;

  // MPI took the process for a job of its own, where the launcher started several.
  bool is_singleton() const {
    return mpi_size == 1 && launcher_size > 1 && launcher != tape::Launcher::torchrun;
  }
};

struct UcxRelease {
  uint16_t major = 0;  // zero where UCX is unused or does not tell
  uint8_t minor = 0;
  uint8_t patch = 0;

  // "UCX 1.13.1"
  std::string name() const;
};

// Hashes that are equal where ranks look alike, so that the details of one can stand for the others. They are
// zero in a job so small that nothing is saved by that.
struct Fingerprints {
  uint64_t place = 0;  // their calls, and their stacks down to the entry into a library
  uint64_t stacks = 0;
  uint64_t setup = 0;  // their libraries and settings
};

// A process that had no recorder, and is known only by its stacks.
struct Unrecorded {
  std::string call;  // of MPI or OpenSHMEM, that it is in
  bool is_moving = false;
  bool lacks_stack = false;  // its core is cut short before the main stack, which has the environment
};

enum class State : uint8_t {
  running,
  waiting,
  polling,
  outside,
  stopped,
  finished,
  crashed,
  aborted,
  exited,
  killed,
  lost
};
std::string_view name(State state);

struct Rank {
  int32_t rank = 0;
  int32_t world = 0;
  int32_t pid = 0;
  int32_t parent_pid = 0;
  int32_t process_group = 0;
  std::shared_ptr<const Host> host;
  Numbering numbering;
  Fingerprints fingerprints;
  UcxRelease ucx;
  tape::Library library = tape::Library::none;
  tape::Phase phase = tape::Phase::started;
  bool has_called = false;
  bool has_standard_abi = false;
  tape::Standing standing = tape::Standing::none;
  bool may_be_misplaced = false;  // launches that look alike ran at once, and it may be of another
  bool is_nested = false;         // a rank of another world has started it, to help with its work
  bool is_thread_multiple = false;
  bool has_finalize_callbacks = false;  // MPI_Finalize runs code of the program's own
  bool finalizes_at_exit = false;       // as OpenSHMEM does

  Time started = 0;
  Time seen = 0;    // when it was as this describes it
  Time fenced = 0;  // when it last entered a fence of PMIx
  Time left_pmix = 0;
  Time verbs_recovered = 0;  // when a request succeeded again, after its latest failure
  uint64_t stopped_ns = 0;
  uint64_t first_resident_bytes = 0;
  uint64_t resident_bytes = 0;

  tape::Timing timing;

  std::vector<Thread> threads;
  std::vector<Operation> operations;  // posted and not yet completed, oldest first. Probes are included.
  std::vector<Channel> channels;
  std::vector<Channel>
      far_channels;  // with other worlds. Their totals are among them, under tape::kOtherTags
  std::vector<TagTotal> tag_totals;
  std::vector<RmaChannel> rma_channels;
  std::vector<Comm> comms;
  std::vector<Lock> locks;
  std::vector<Access> accesses;
  std::vector<KeyedAccess> keyed_accesses;
  std::vector<Worker> workers;
  std::vector<PeerId> queue_pair_ids;
  std::vector<Region> regions;
  std::vector<TransportRequest> transport_requests;  // that have not completed
  std::vector<BadCompletion> bad_completions;
  std::vector<Incident> incidents;
  std::vector<Injection> injections;
  MpiUse use;
  End end;

  // How far all that can be trusted
  std::bitset<16> losses;   // by tape::Loss
  uint8_t fabric_gaps = 0;  // see tape::kUnknownRelease
  uint32_t fabric_release = 0;
  uint32_t unrecorded_comms = 0;
  uint32_t unrecorded_requests = 0;  // that are pending
  bool has_all_threads = false;      // also those that never made a call
  bool has_all_regions = true;       // none that was released has been forgotten
  bool has_current_stacks = false;
  bool is_stale = false;  // seen well before the others, so it may have moved since
  bool is_old = false;    // its host is overdue, so nothing says what it does now
  bool is_lost = false;   // its host fell silent
  std::string stack_trouble;
  std::string python_trouble;  // why its stacks lack the frames of Python
  std::optional<Unrecorded> unrecorded;

  uint32_t source_index = 0;  // by which the job's RankSource knows it
  int64_t clock_shift = 0;    // that has been added to the times of its host

  bool has_lost(tape::Loss loss) const { return losses[static_cast<size_t>(loss)]; }
  // Its quiet_ns() is then the time since it last did any work.
  bool is_without_calls() const { return standing != tape::Standing::none && !has_called; }
  bool is_stopped() const { return stopped_ns != 0; }
  bool shares_host_with(const Rank& other) const { return host->name == other.host->name; }

  // These give null if there is none.
  const Comm* comm(CommId id) const;
  const Thread* thread(int32_t tid) const;
  // The program's thread that is inside a call, or else the one that made the last.
  const Thread* main_thread() const;
  // Whether that thread keeps calling ucp_worker_progress, to no effect.
  bool spins_on_worker() const;
  const TransportRequest* transport_request_of(int32_t tid) const;

  int32_t main_tid() const;
  bool is_runtime_thread(int32_t tid) const;
  // Since any thread of the program entered or left a call.
  uint64_t quiet_ns() const;
  State state() const;
  // The name of the call that it is in or polls with, or nothing.
  std::string_view current_call() const;

  // Moves all its times, to align its host's clock with the others.
  void shift_clock(int64_t by);
};

}  // namespace ranktape::job
