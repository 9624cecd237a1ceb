// The tape: all that a recorded process and its readers share.
//
// A tape is a Header, whose directory lists sections, and those sections. Each is an array of one of the
// structures below. A structure may grow at its end, and new sections may be added, without a new version:
// readers fill missing fields with zero and skip sections that they do not know.
//
// In a sparse section the first word of an entry is zero while the entry is unused. Writers store it last.
// Times are ticks of the host's clock; an Anchor turns them into nanoseconds.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "tape/calls.h"

namespace ranktape::tape {

inline constexpr std::array<char, 8> kMagic = {'R', 'A', 'N', 'K', 'T', 'A', 'P', 'E'};
inline constexpr uint32_t kVersion = 1;
inline constexpr size_t kPage = 4096;
inline constexpr uint64_t kDefaultBytes = uint64_t{4} << 20;
inline constexpr uint64_t kLeastBytes = uint64_t{512} << 10;
inline constexpr uint64_t kMostBytes = uint64_t{1} << 30;

enum class SectionKind : uint16_t {
  none,
  control,
  process,
  text,
  threads,
  requests,
  channels,
  channel_totals,
  comms,
  ranges,
  locks,
  modules,
  workers,
  endpoints,
  segments,
  mkeys,
  flushes,
  ending,
  ending_stack,
  ending_maps,
  sample_stack,
  thread_ring,
  shared_ring,
  rare_ring,
  incidents,
  accesses,
};

// Sections are copied and saved in these parts.
enum class Part : uint8_t { live_only, tables, ending, events };

struct Section {
  SectionKind kind;
  Part part;
  uint8_t sparse;
  uint32_t entry_bytes;
  uint64_t offset;
  uint64_t count;
};

struct Header {
  std::array<char, 8> magic;
  uint32_t version;
  uint32_t section_count;
  std::array<Section, 64> sections;
};

struct Anchor {
  uint64_t ticks;
  uint64_t monotonic_ns;
  uint64_t realtime_ns;
};

// An offset into the text section, of a string that ends in NUL. Zero is the empty string.
using Text = uint32_t;

// The releases of UCX whose tables of operations and log handlers are known.
constexpr bool is_known_ucx(unsigned major, unsigned minor) {
  return major == 1 && minor >= 11 && minor <= 22;
}

// Peers are world ranks, or one of these.
inline constexpr int32_t kNoPeer = -1;
inline constexpr int32_t kAnyPeer = -2;
inline constexpr int32_t kForeignPeer = -3;  // in another world, or in a group that was not recorded

// Tags are the program's own, or one of these.
inline constexpr int32_t kNoTag = -1;
inline constexpr int32_t kAnyTag = -2;
inline constexpr int32_t kOtherTags = -3;  // all tags that found no channel of their own
inline constexpr int32_t kPostTag = -4;    // MPI_Win_post, counted as a message to each origin
inline constexpr int32_t kCompleteTag = -5;
inline constexpr int32_t kRmaTag = -6;

enum class Library : uint8_t { none, open_mpi, mpich, unknown };
enum class Launcher : uint8_t { none, open_mpi, hydra, slurm, other };
enum class Phase : uint8_t { started, initializing, running, finalizing, finalized };

// What a process could not record.
enum class Loss : uint8_t {
  threads,
  requests,
  channels,
  comms,
  groups,
  locks,
  modules,
  transport,
  calls,
  incidents,
  ucx_internals
};

struct Process {
  Anchor start;
  Anchor latest;
  uint64_t job_key;  // equal in all processes of one launch, and zero without a launcher
  uint64_t stack_limit;
  uint64_t descriptor_limit;
  uint64_t locked_limit;
  std::array<uint32_t, 16> lost;  // by Loss
  int32_t pid;
  int32_t launcher_rank;
  int32_t launcher_size;
  int32_t mpi_rank;
  int32_t mpi_size;
  Text command;
  Text environment;  // allow-listed NAME=VALUE lines
  Text library_version;
  Library library;
  Launcher launcher;
  Phase phase;
  uint8_t thread_multiple;
  uint8_t counts_cycles;       // ticks are processor cycles and not nanoseconds
  uint8_t finalize_callbacks;  // MPI_Finalize runs code of the program's own
  uint8_t has_called;
  uint8_t exit_finalizes;  // as in OpenSHMEM, where the library finalizes at exit
  Text transports;         // that UCT found, as "posix/memory tcp/lo"
  uint16_t ucx_major;      // zero where UCX is unused or does not tell
  uint8_t ucx_minor;
  uint8_t ucx_release;
  uint64_t fenced;  // when it last entered a fence of PMIx
  uint64_t left_pmix;
};

enum class Action : uint8_t {
  none,
  send,
  synchronous_send,
  buffered_send,
  receive,
  probe,
  transfer,  // already matched, or one-sided
  collective,
};

struct Operation {
  static constexpr uint8_t kInactive = 1;  // a persistent request that is not started
  static constexpr uint8_t kCancelled = 2;
  static constexpr uint8_t kPersistent = 4;
  static constexpr uint8_t kUserReduction = 8;

  uint64_t since;
  uint64_t site;  // the return address into the caller
  uint64_t comm;
  uint64_t buffer;
  uint64_t bytes;
  uint64_t order;  // from 1: of a send in its channel, or a collective on its comm; else a symmetric place
  int32_t peer;
  int32_t tag;
  Call call;
  Action action;
  uint8_t flags;
  uint32_t stack_of;  // the thread whose stack holds a request's buffer
};

// The last call that returned an error.
struct Failure {
  uint64_t time;
  uint64_t site;
  Text message;
  Call call;
  uint16_t unused;
};

struct Thread {
  uint64_t tid;
  uint64_t activity;  // counts entries into and returns from calls, but not fruitless polls
  uint64_t polls;
  uint64_t left;     // when the last call returned
  Operation call;    // the current call, or else the last one
  Operation second;  // the receiving half of MPI_Sendrecv; of a wait on memory, `tag` compares with `order`
  Operation polled_probe;  // the last fruitless MPI_Iprobe; its order is the activity at that time
  Failure failure;
  uint32_t unknown_requests;
  uint8_t inside;
  uint8_t nested;      // another MPI call runs below the current one
  uint8_t of_runtime;  // started by MPI, UCX or the recorder, and not by the program
  uint8_t unused;
};

struct Request {
  Operation operation;
  uint64_t asked_at;  // the activity of the thread that last waited for it or tested it
  uint64_t asked_by;
};

// The messages exchanged with one peer under one tag. Sends count when posted, receives when complete.
struct Channel {
  uint64_t comm;
  int32_t peer;
  int32_t tag;
  uint64_t sent;
  uint64_t received;
  uint64_t send_site;
  uint64_t send_bytes;
  uint64_t send_time;
  uint64_t wildcard_site;  // of the last wildcard receive that took a message from here
};

// The members at positions `position` and up are first, first + stride, ...
struct Range {
  int32_t position;
  int32_t count;
  int32_t first;
  int32_t stride;
};

struct Group {
  uint32_t first_range;
  uint32_t range_count;  // zero if the members are not known
  uint32_t size;
};

inline constexpr uint64_t kNoSize = ~uint64_t{0};
inline constexpr uint8_t kUserOp = 255;

struct Collective {
  uint64_t order;
  uint64_t site;
  uint64_t bytes;  // the size on which all members must agree, or kNoSize
  int32_t root;
  Call call;
  uint8_t reduction;  // numbered as in Open MPI's Fortran binding, or kUserOp
  uint8_t unused;
};

enum class CommKind : uint8_t { communicator, window, file, active_set };
inline constexpr uint64_t kWorldComm = 1;
inline constexpr uint64_t kSelfComm = 2;
inline constexpr uint64_t kAllPes = 3;

// An address of OpenSHMEM in a form that is equal on all PEs: its segment's number, from 1, and its offset.
constexpr uint64_t symmetric_place(uint64_t segment, uint64_t offset) { return segment << 48 | offset; }

// A communicator, or a window or file, which have members and collectives too.
struct Comm {
  static constexpr uint8_t kUnsure = 1;    // some of its traffic or members went unrecorded
  static constexpr uint8_t kForeign = 2;   // has members in another world
  static constexpr uint8_t kNameless = 4;  // other members may know it under another id

  uint64_t id;  // equal on all members
  uint64_t parent;
  uint64_t created;
  uint64_t freed;
  uint64_t site;
  uint64_t entered;   // collectives
  uint64_t children;  // communicators, windows and files made from it
  uint64_t base;      // of a window
  uint64_t bytes;
  uint64_t flushed;  // when all of a window's targets were last flushed
  Group members;
  Group remote;  // of an intercommunicator
  Group access;  // of the last MPI_Win_start
  Group exposure;
  int32_t unit;
  Call call;
  CommKind kind;
  uint8_t flags;
  std::array<char, 64> name;
  std::array<Collective, 16> history;  // by order, modulo its size
};

struct Lock {
  uint64_t since;
  uint64_t window;  // or the symmetric place of a lock of OpenSHMEM
  uint64_t site;
  int32_t target;  // kAnyPeer for MPI_Win_lock_all
  uint8_t exclusive;
  uint8_t returned;  // from MPI_Win_lock, which a library may do before it has the lock
  uint8_t used;      // a flush has completed under it, so it is really held
  uint8_t unused;
};

struct Module {
  uint64_t seen;  // loaded at or before this time
  uint64_t unloaded;
  uint64_t bias;
  uint64_t low;
  uint64_t high;
  uint64_t file_bytes;
  uint64_t file_modified_ns;
  Text path;
  uint32_t build_id_bytes;
  std::array<uint8_t, 32> build_id;
};

enum class Layer : uint8_t { mpi, shmem, ucp, uct, verbs, native, os };

// When and where a transport object was made, and when it was released.
struct Life {
  uint64_t created;
  uint64_t ended;
  uint64_t site;  // of the outermost recorded call
  Call call;
  Layer layer;
  uint8_t unused;
  uint32_t tid;
};

struct Worker {
  Life life;
  uint64_t handle;
  uint64_t uuid;
  uint64_t progress;
};

struct Endpoint {
  Life life;
  uint64_t handle;
  uint64_t worker;
  uint64_t peer_uuid;
  Text lanes;  // its transports and devices, as "posix/memory cma/memory"
  uint32_t unused;
};

enum class SegmentKind : uint8_t { file, sysv, xpmem };

struct Segment {
  Life life;
  uint64_t identity;  // equal in all processes of a host that map it
  uint64_t address;
  uint64_t bytes;
  SegmentKind kind;
  uint8_t of_peer;  // known to belong to another process
  std::array<char, 37> name;
  uint8_t went_with_key;  // it was detached when a remote key was released
  uint64_t end_site;
};

struct Mkey {
  Life life;
  uint64_t handle;
  uint64_t address;  // of a region of our own
  uint64_t bytes;
  uint64_t peer_uuid;  // of an unpacked remote key
  uint64_t end_site;
  uint64_t window;  // of a region that MPI_Win_attach added
};

// A remote read or write. Only recent ones are kept.
struct Access {
  static constexpr uint8_t kWrites = 1;
  static constexpr uint8_t kFurthest = 2;  // of all in its space and to its peer, and not the latest

  uint64_t time;
  uint64_t site;
  uint64_t space;    // a window, kAllPes, or a UCP endpoint
  uint64_t address;  // a displacement, a symmetric place, or the target's address
  int64_t lead;      // from there to the first byte, by the datatype
  uint64_t bytes;    // from the first byte to the last
  int32_t peer;
  Call call;
  uint8_t flags;
  uint8_t unused;
};

// Each with the meaning of its text and its values.
enum class IncidentKind : uint8_t {
  none,
  ucx_failure,     // function; status, peer's uuid, size
  endpoint_error,  // ; status, peer's uuid
  log,             // UCX's line; its level, from 0 for fatal
  exhausted,       // function; errno, size, a Limit, and its amount
  truncated,       // ; a segment's identity, its new size, its old size
  unregistered,    // argument; address, size, the end of the heap, whether it is on the stack
  released_key,    // ; the remote key
  dead_buffer,     // ; address, site and Call of the request, whose buffer is in a frame that has returned
  stride,          // the name that was read; the caller's element size, the library's, and the list's length
};

enum class Limit : uint8_t {
  none,
  descriptors,
  host_descriptors,
  locked_memory,
  mappings,
  address_space,
  space,
  sysv_size,
  sysv_count,
  sysv_total
};

// Something that went wrong, whether or not it ended the job. The first at each place is kept.
struct Incident {
  uint64_t time;
  uint64_t latest;
  uint64_t count;
  uint64_t site;    // of the outermost recorded call
  uint64_t caller;  // of the function itself
  std::array<uint64_t, 4> values;
  Text text;
  int32_t tid;
  Call call;
  IncidentKind kind;
  Layer layer;
  int32_t peer = kNoPeer;
};

// Also a thread's latest put, get or atomic of UCP that has not completed, which waits for its target alike.
struct Flush {
  Life life;
  uint64_t worker;
  uint64_t endpoint;  // zero for a flush of the whole worker
  uint64_t peer_uuid;
};

constexpr bool is_transfer(const Flush& flush) {
  return flush.life.call >= Call::ucp_put && flush.life.call <= Call::ucp_atomic_op;
}

struct Registers {
  uint64_t pc;
  uint64_t known;                  // a bit for each of `dwarf`
  std::array<uint64_t, 32> dwarf;  // by DWARF number
};

enum class EndingKind : uint8_t { none, fault, terminated, abort, error_handler, exit };

enum class EndingState : uint8_t {
  final,
  in_handler,  // the program's handler was entered, and may yet recover
  returned,    // the handler returned, so the fault was repaired unless the process dies of it
};

struct Ending {
  static constexpr uint64_t kHandlerDepth = 1 << 20;  // allowed to a handler that has no stack of its own

  uint64_t time;  // zero while there is no ending
  uint64_t address;
  uint64_t stack_anchor;  // an address in the stack that the thread began on
  uint64_t handler_low;   // the stack pointer is in this range for as long as the handler runs
  uint64_t handler_high;
  uint64_t activity;
  uint64_t site;
  Registers registers;
  int32_t tid;
  int32_t signal;
  int32_t code;
  int32_t sender;
  int32_t status;  // of exit or MPI_Abort, or an MPI error code
  uint32_t descriptors;
  Call call;
  EndingKind kind;
  EndingState state;
  Phase phase;
  std::array<uint8_t, 3> unused;
  std::array<char, 256> message;
  uint64_t descriptor_limit;
  uint32_t mappings;
  uint32_t mapping_limit;
};

struct StackPage {
  uint64_t address;
  std::array<std::byte, kPage> bytes;
};

enum class Question : uint32_t { system_call, stack };

// The futex words and mailbox that a process shares with its watcher.
struct Control {
  // A robust futex that the recorder's thread owns, so that the kernel marks it when the process dies.
  // The watcher sleeps on it; clearing FUTEX_WAITERS and waking it is the doorbell.
  uint32_t life;
  uint32_t capture_asked;  // by a process that is about to end
  uint32_t capture_done;
  uint32_t question_asked;  // by a watcher that may not use ptrace
  uint32_t question_done;
  Question question;
  int32_t tid;
  uint32_t unused;
  Registers registers;
  std::array<char, 256> system_call;  // the thread's line from procfs
};

// events.cpp says what the values of each type mean.
enum class EventType : uint8_t {
  none,
  call_begin,
  call_end,
  transfer_match,
  worker_create,
  worker_destroy,
  endpoint_create,
  endpoint_close,
  segment_map,
  segment_unmap,
  mkey_register,
  mkey_deregister,
  mkey_unpack,
  mkey_release,
  flush_begin,
  flush_end,
  library_load,
  library_unload,
  signal_receive,
  process_start,
  process_abort,
  process_exit,
  context_create,
  context_destroy,
  components_list,
  resources_list,
  interface_open,
  interface_close,
  lane_create,
  lane_close,
  endpoint_error,
  segment_truncate,
  segment_remove,
  transfer_send,
  transfer_receive,
  transfer_put,
  transfer_get,
  transfer_atomic,
  log_line,
  call_failure,
  fence_begin,
  pmix_finalize,
};

struct Event {
  uint64_t number;  // from 1, within its ring
  uint64_t time;
  int32_t tid;
  EventType type;
  Layer layer;
  Call call;
  int32_t peer = kNoPeer;
  int32_t tag = kNoTag;
  std::array<uint64_t, 4> values;
};

static_assert(sizeof(Section) == 24 && sizeof(Header) == 1552);
static_assert(sizeof(Process) == 208 && offsetof(Process, pid) == 144);
static_assert(sizeof(Operation) == 64 && sizeof(Thread) == 256 && sizeof(Request) == 80);
static_assert(sizeof(Channel) == 64 && sizeof(Range) == 16 && sizeof(Lock) == 32);
static_assert(sizeof(Collective) == 32 && sizeof(Comm) == 712 && offsetof(Comm, history) == 200);
static_assert(sizeof(Module) == 96 && sizeof(Life) == 32 && sizeof(Worker) == 56 && sizeof(Endpoint) == 64);
static_assert(sizeof(Segment) == 104 && sizeof(Mkey) == 80 && sizeof(Flush) == 56);
static_assert(sizeof(Access) == 56 && sizeof(Incident) == 88);
static_assert(sizeof(Registers) == 272 && sizeof(Ending) == 632 && sizeof(Control) == 560);
static_assert(sizeof(Event) == 64 && offsetof(Event, values) == 32);

// The world rank at `position` of a group that has the ranges [begin, end).
inline int32_t member_at(const Range* begin, const Range* end, int32_t position) {
  while (begin < end) {
    const Range* middle = begin + (end - begin) / 2;
    const int64_t step = int64_t{position} - middle->position;
    if (step < 0) {
      end = middle;
    } else if (step >= middle->count) {
      begin = middle + 1;
    } else {
      return static_cast<int32_t>(middle->first + step * middle->stride);
    }
  }
  return kForeignPeer;
}

}  // namespace ranktape::tape
