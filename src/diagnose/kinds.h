// The kinds of finding: the facts that each states, and at the end the one table that orders them.
//
// A kind is decided in rules/FAMILY/KIND.cpp, and has its word() in report/wording. hooks.h
// explains its functions. Facts point into the job and its AnalyzedWorld.
#pragma once

#include <variant>

#include "diagnose/hooks.h"
#include "diagnose/joins/accesses.h"
#include "diagnose/joins/completions.h"
#include "diagnose/joins/divergence.h"
#include "diagnose/joins/far_messages.h"
#include "diagnose/joins/near_misses.h"
#include "diagnose/joins/past_collectives.h"
#include "diagnose/joins/requests.h"
#include "diagnose/joins/routes.h"
#include "diagnose/joins/segments.h"
#include "diagnose/joins/signatures.h"
#include "diagnose/joins/system_calls.h"
#include "diagnose/joins/time_spent.h"
#include "diagnose/joins/unbuffered_replay.h"
#include "diagnose/joins/wakeups.h"

namespace ranktape::diagnose {

// Family "setup"

struct WrongLauncher {
  static OfWorld of_world;
  static Behind behind;

  const job::Rank* first;
  size_t others_alone =
      0;  // if not zero, the launcher's variables reached neither it nor so many other processes
};

struct Configuration {
  static Behind behind;

  const job::Rank* rank;
  const job::Incident* failure;                     // of UCX or libfabric, which found no transport; or null
  std::vector<const SetupDifference*> differences;  // none if the settings are at fault though all share them
  std::vector<std::string> selections;              // the names of the variables that choose transports

  // In place of those: the system has refused the library something.
  struct Refusal {
    SystemFailure failure;
    std::optional<Barrier> barrier;
    Ranks ranks;                    // to which it happened
    bool is_path_unshared = false;  // the file is there on the other hosts
  };
  std::optional<Refusal> refusal;
  std::optional<Barrier> wall;  // between the rank and the peer that no transport reaches
  bool lacks_devices = false;   // in place of those: libibverbs has listed none, in `failure`
};

struct Unreachable {
  static Behind behind;

  enum class Trouble : uint8_t { no_answer, refused, no_route, wrong_host, not_draining, port_down };
  const job::Rank* rank;
  Trouble trouble;
  Route route;
  // One of these shows it.
  const job::Incident* failure = nullptr;
  const tape::Socket* socket = nullptr;
  const tape::PortChange* port = nullptr;
};

struct ResourceLimit {
  static Behind behind;
  static OfTransport of_transport;

  const job::Rank* rank;
  tape::Limit limit;
  job::Usage usage;              // how much was used is known only without `failure`
  const job::Incident* failure;  // null if the rank only ended at its limit

  // In place of those:
  std::optional<SystemFailure> refusal;  // a file found no room, or there was no memory
  std::optional<RequestPile> pile;
};

struct LauncherStuck {
  static OfWorld of_world;
  static BehindAll behind_all;

  const job::LingeringLauncher* launcher;
};

// Family "libraries"

struct UnloadedLibrary {
  static Behind behind;

  const job::Rank* rank;
  const job::UnloadedBinary* library;
  const stacks::Symbol* symbol;  // that was at the address, or null
  bool is_jump;
  bool is_range_reused;
};

struct SymbolClash {
  static Behind behind;

  struct Definition {
    const tape::Binary* binary;
    const stacks::Symbol* symbol;
  };
  const job::Rank* rank;
  Definition meant;
  Definition bound;
};

struct AbiMismatch {
  static FindMistakes find_mistakes;

  const job::Rank* rank;
  const job::Incident* incident;  // a WrongStride
};

// Family "memory"

struct ShmExhausted {
  static Behind behind;

  const job::Rank* rank;
  const job::Incident* failure;    // null if the rank faulted on a new page
  const tape::FileSystem* system;  // null if nothing is known of it
  const job::Segment* segment;     // that the page is in, or null
  size_t segments_on_host;
  uint64_t bytes_on_host;
};

struct SegmentGone {
  static Behind behind;

  struct OwnFile {  // that the program has mapped itself
    const job::Rank* rank;
    const stacks::Mapping* mapping;
  };
  struct FailedAttach {
    const job::Rank* rank;
    const job::Incident* failure;
  };
  std::variant<SegmentFault, OwnFile, FailedAttach> loss;
  job::Time time;
  const job::Rank* culprit;
  std::vector<OwnerAction> actions;
};

struct UnregisteredAddress {
  static FindMistakes find_mistakes;
  static OfTransport of_transport;

  std::variant<AsymmetricArgument, BadAccess, FailedRequest> how;
};

struct StaleMkey {
  static FindMistakes find_mistakes;
  static OfTransport of_transport;
  static Behind behind;

  struct DestroyedKey {
    const job::Rank* rank;
    const job::Incident* use;
    const job::RemoteKey* key;
  };
  std::variant<DestroyedKey, BadAccess, FailedRequest, SegmentFault> how;
};

struct OutOfBounds {
  static FindMistakes find_mistakes;
  static OfTransport of_transport;

  std::variant<AsymmetricArgument, BadAccess, FailedRequest> how;
};

struct BufferReleased {
  static FindMistakes find_mistakes;
  static Behind behind;

  const job::Rank* owner;
  // An operation whose buffer is not mapped, a window whose memory is not, or a DeadBuffer.
  std::variant<const job::Operation*, const job::Comm*, const job::Incident*> what;
  bool failed_elsewhere = false;  // another rank showed it
};

struct StackOverflow {
  static OfEnd of_end;

  const job::Rank* rank;
  uint64_t stack_bytes;
};

// Family "ends"

struct Exception {
  static BeforeAll before_all;

  struct Raised {
    const job::Rank* rank;
    const job::PythonException* exception;
    job::Time time;
  };
  enum class Sort : uint8_t { plain, of_mpi, of_peer, of_import, of_memory, of_system };
  Raised first;
  Sort sort;
  Ranks alike;                 // that then raised the same, at the same line
  std::vector<Raised> others;  // the earliest first
};

struct RankKilled {
  static OfEnd of_end;
  static BehindAll behind_all;

  const job::Rank* rank;
  size_t lost_hosts = 0;            // if not zero, the rank is the first of those that fell silent with them
  std::optional<uint64_t> lead_ns;  // before the next rank died
  bool is_order_clear = false;
  bool may_be_killed_together = false;
};

struct RankExited {
  static OfEnd of_end;

  const job::Rank* rank;
};

struct CompletionError {
  static OfTransport of_transport;

  FailedRequest request;
};

struct Signal {
  static OfEnd of_end;
  static Behind behind;

  enum class Reason : uint8_t {
    unhandled,  // a signal that is no fault, such as SIGPIPE
    sent,       // by another process
    assertion,
    uncaught_exception,
    checked_overrun,
    corrupt_heap,
    abort,
    cut_core,  // what it first was is in the missing part of a core
    raised,
    integer_division,
    floating_point,
    illegal_instruction,
    overwritten_return,
    unreported_address,
    bad_jump,
    missing_page,  // of a mapped file
    bad_address,
    in_place,           // the library took MPI_IN_PLACE for an address
    displaced_handler,  // the fault looks meant for the program's handler, which a library has replaced
  };
  enum class FileChange : uint8_t { unknown, none, replaced, removed, overwritten, too_short };

  const job::Rank* rank;
  Reason reason;
  const job::Operation* operation = nullptr;  // whose buffer holds the address
  FileChange file_change = FileChange::unknown;
  bool is_file_code = false;
  const job::Incident* child = nullptr;  // a KilledChild, if it is a child of the rank that took the signal
};

// Family "waiting"

struct RankStopped {
  static Weigh weigh;
  static OfWaits of_waits;

  WaitEdge waiter;
  bool is_traced;
};

struct LockHeld {
  static Weigh weigh;
  static OfWaits of_waits;

  struct Holder {
    const job::Rank* rank;
    const job::Lock* lock;
  };
  WaitEdge waiter;
  std::vector<Holder> holders;  // the first few, beginning with one that `waiter` waits for
};

struct FlushStalled {
  static Weigh weigh;
  static OfWaits of_waits;

  enum class Silence : uint8_t { unexplained, target_away, worker_starved, origin_idle };
  WaitEdge flush;
  int32_t target;
  ServedRequest served;
  Silence silence;
};

struct WaitUnsatisfied {
  static Weigh weigh;
  static OfWaits of_waits;

  WaitEdge waiter;
  std::vector<RemoteWrite> writes;  // to its variable, the latest first
  Ranks silent;                     // the few that have not written it, where most have
  // If nobody has written it:
  size_t written_elsewhere = 0;          // on so many other ranks
  std::vector<RemoteWrite> misdirected;  // to the rank that got the most
  const job::Rank* outside = nullptr;    // one that makes no calls
};

struct LostWakeup {
  static Weigh weigh;
  static OfWaits of_waits;

  WaitEdge sleeper;
  MissedEvent missed;
};

struct CollectiveMismatch {
  static Weigh weigh;
  static OfWaits of_waits;
  static Behind behind;
  static BehindAll behind_all;

  // Two threads of a rank were in collectives of one communicator at once.
  struct Concurrent {
    const job::Rank* rank;
    const job::Incident* incident;
  };
  // Groups of ranks that wait for each other, each in a collective on another communicator.
  struct Crossed {
    struct Group {
      WaitEdge edge;
      Ranks ranks;
    };
    std::vector<Group> groups;  // the culprits' first
    bool has_changed_habit =
        false;  // the first used the last one's communicator, in earlier calls at that line
  };
  std::variant<const Mismatch*, Crossed, Concurrent, Divergence> how;
};

struct RankOutside {
  static Weigh weigh;
  static OfWaits of_waits;

  WaitEdge waiter;
  const job::Rank* rank;  // one that `waiter` waits for
  double processor_share;
  const job::Thread* holder = nullptr;  // the thread of that rank that its main one waits for, if any
  // If it spins on a UCX worker of its own: a waiting rank whose own worker nobody progresses.
  const job::Rank* neglectful = nullptr;
  const job::Worker* neglected = nullptr;
};

struct UnmatchedMessage {
  static Weigh weigh;
  static OfWaits of_waits;

  struct Receive {
    WaitEdge edge;
    std::optional<int32_t> source;  // for a wildcard, the likeliest
    std::vector<NearMiss> near_misses;
    SourceCounts counts;  // only for a wildcard
  };
  struct PostedSend {  // of a queue pair, whose peer has no receive
    WaitEdge edge;
    Connection connection;
  };
  std::variant<Receive, PostedSend> how;
};

struct Deadlock {
  static Weigh weigh;
  static OfWaits of_waits;

  std::vector<WaitEdge> cycle;
  // Messages that wildcards took in place of a send of the cycle, from a rank that sent more than the others.
  const Flow* surplus = nullptr;
  // Or, with no cycle, threads of one rank that wait for each other's mutexes or ends.
  const job::Rank* rank = nullptr;
  std::vector<const job::Thread*> threads;
};

// Family "misuse"

// A defect that a rank has seen by itself.
struct SeenMisuse {
  const job::Rank* rank;
  const job::Incident* incident;

  const job::Misuse& misuse() const { return *incident->as<job::Misuse>(); }
};

// A call that has a part in a defect.
struct Party {
  const job::Rank* rank;
  job::Site site;
  tape::Call call;
};

struct UnstartedRequest : SeenMisuse {
  static BehindWaits behind_waits;
};

struct EpochError : SeenMisuse {
  static FindMistakes find_mistakes;
};

struct SmallBuffer : SeenMisuse {
  static FindMistakes find_mistakes;
};

struct InvalidArgument : SeenMisuse {
  static FindMistakes find_mistakes;
};

struct SurvivedMismatch {
  static FindMistakes find_mistakes;

  Mismatch mismatch;
};

struct TypeMismatch {
  static FindMistakes find_mistakes;
  static Behind behind;

  // Both are the same call if that has two datatypes.
  struct Side : Party {
    tape::DatatypeId datatype;
    uint64_t bytes = tape::kNoSize;
  };
  Side sending;
  Side receiving;
  job::CommId comm;
  int32_t tag = tape::kNoTag;
  std::optional<TypeClash> clash;  // nothing if only their sizes differ
};

struct BufferConflict {
  static FindMistakes find_mistakes;

  struct InWindow {
    Party first;
    Party second;
    job::CommId window;
    int32_t target;
    uint64_t offset;
    uint64_t bytes;
  };
  std::variant<SeenMisuse, InWindow> how;
};

// It has one of the two, or a near miss of both.
struct LeftoverMessage {
  static FindMistakes find_mistakes;
  static Behind behind;

  const Flow* unreceived;
  const job::Rank* receiver;
  const job::Operation* pending;
  const job::TypedChannel* other_receive;  // that has taken messages from the same sender, or null
};

struct UnsafeSend {
  static FindMistakes find_mistakes;

  std::vector<Blocked> cycle;  // one that relies on the library comes first
};

struct MessageRace {
  static FindMistakes find_mistakes;

  const job::Rank* rank;
  const Step* receive;
  const Step* taken;  // the send that it matched, or null
  Party rival;
};

struct Leak {
  static FindMistakes find_mistakes;

  const job::Rank* rank;
  job::LiveObjects objects;
  bool are_more;  // that were not counted
};

// Family "slowness"

struct SharedProcessor {
  static OfTiming of_timing;

  const job::Rank* rank;
  Ranks ranks;  // that are bound as it is. Of several such groups, the one that loses most
  float runnable_threads = 0;
  float lost_seconds = 0;
};

struct SlowRank {
  static OfTiming of_timing;

  enum class Reason : uint8_t { computing, sleeping, input_output, swapping, throttled, preempted };
  const job::Rank* rank;
  const job::Rank* typical;
  LineTime wait;  // at which the others spend most time
  float lost_seconds;
  float since_seconds;  // after MPI_Init
  Reason reason;
  bool is_whole_host;
};

struct SlowLink {
  static OfTiming of_timing;

  struct Link {
    std::string host;
    std::string other_host;
    float round_trip;
    uint64_t segments = 0;  // the most that one rank has sent
    Ranks ranks;
  };
  std::vector<Link> slow;  // the slowest first
  float usual_round_trip = 0;
  size_t link_count = 0;
  float lost_seconds = 0;
};

struct SlowTransport {
  static OfTiming of_timing;

  const job::Rank* rank;
  const tape::Adapter* adapter = nullptr;  // that could carry them; null if shared memory could
  uint64_t segments = 0;
  uint64_t bytes = 0;
  std::vector<std::string> selections;  // the names of the variables that choose transports
};

// Family "unexplained"

struct LibraryError {
  static OfEnd of_end;

  enum class Misuse : uint8_t { none, after_finalize, before_init, no_such_pe };
  struct Leak {
    const job::Comm* example;
    size_t count;  // of those that its line made, and nothing freed
  };
  const job::Rank* rank;
  Misuse misuse = Misuse::none;
  std::optional<Leak> leak;
  const job::Operation* small_receive = nullptr;
  const Flow* large_message = nullptr;  // that it was to take
};

struct Stall {
  static Weigh weigh;
  static OfWaits of_waits;

  WaitEdge waiter;
  Ranks far_ahead;  // no longer remember what they called in place of the waiter's collective
  const Wait* in_callback = nullptr;  // a wait under which the library runs the program's own code
};

// Two ranks of different worlds wait for each other.
struct FarDeadlock {
  static std::optional<FarDeadlock> find(const WaitGraph& graph);
  static Weigh weigh;
  static OfWaits of_waits;

  WaitEdge waiter;
  FarMessage message;
  const job::Operation* theirs;
};

// A job with no recorded calls, in which no rank does any work.
struct IdleJob {
  static OfWorld of_world;

  // Those at one place. Ranks that do not wait in a collective library come first, and then the fewest.
  struct Group {
    Ranks ranks;
    std::string collective;  // the function of such a library that they sleep in, if any
  };
  std::vector<Group> groups;
  uint64_t idle_ns;
};

// The same, where some wait in a collective library for others.
struct AwaitedIdler {
  static OfWorld of_world;

  IdleJob job;
};

// The table: the facts of each kind, and its name in reports. Causes come before their effects. It decides
// between candidates whose clues weigh the same, and orders the findings of a hang.
#define RANKTAPE_KINDS(KIND)                        \
  KIND(WrongLauncher, "wrong-launcher")             \
  KIND(Unreachable, "unreachable")                  \
  KIND(Configuration, "configuration")              \
  KIND(ResourceLimit, "resource-limit")             \
  KIND(LauncherStuck, "launcher-stuck")             \
  KIND(UnloadedLibrary, "unloaded-library")         \
  KIND(SymbolClash, "symbol-clash")                 \
  KIND(AbiMismatch, "abi-mismatch")                 \
  KIND(ShmExhausted, "shm-exhausted")               \
  KIND(SegmentGone, "segment-gone")                 \
  KIND(UnregisteredAddress, "unregistered-address") \
  KIND(StaleMkey, "stale-mkey")                     \
  KIND(OutOfBounds, "out-of-bounds")                \
  KIND(BufferReleased, "buffer-released")           \
  KIND(StackOverflow, "stack-overflow")             \
  KIND(Exception, "exception")                      \
  KIND(RankKilled, "rank-killed")                   \
  KIND(RankExited, "rank-exited")                   \
  KIND(CompletionError, "completion-error")         \
  KIND(Signal, "signal")                            \
  KIND(RankStopped, "rank-stopped")                 \
  KIND(LockHeld, "lock-held")                       \
  KIND(FlushStalled, "flush-stalled")               \
  KIND(WaitUnsatisfied, "wait-unsatisfied")         \
  KIND(LostWakeup, "lost-wakeup")                   \
  KIND(CollectiveMismatch, "collective-mismatch")   \
  KIND(RankOutside, "rank-outside")                 \
  KIND(AwaitedIdler, "rank-outside")                \
  KIND(UnmatchedMessage, "unmatched-message")       \
  KIND(Deadlock, "deadlock")                        \
  KIND(FarDeadlock, "deadlock")                     \
  KIND(UnstartedRequest, "unmatched-message")       \
  KIND(EpochError, "epoch-error")                   \
  KIND(SmallBuffer, "out-of-bounds")                \
  KIND(SurvivedMismatch, "collective-mismatch")     \
  KIND(TypeMismatch, "type-mismatch")               \
  KIND(BufferConflict, "buffer-conflict")           \
  KIND(InvalidArgument, "invalid-argument")         \
  KIND(LeftoverMessage, "unmatched-message")        \
  KIND(UnsafeSend, "unsafe-send")                   \
  KIND(MessageRace, "message-race")                 \
  KIND(Leak, "leak")                                \
  KIND(SharedProcessor, "shared-processor")         \
  KIND(SlowRank, "slow-rank")                       \
  KIND(SlowLink, "slow-link")                       \
  KIND(SlowTransport, "slow-transport")             \
  KIND(LibraryError, "library-error")               \
  KIND(IdleJob, "stall")                            \
  KIND(Stall, "stall")

}  // namespace ranktape::diagnose
