// One MPI call on its way through the recorder. Its arguments are found by the letters of calls.def.
#pragma once

#include <algorithm>

#include "preload/mpi/abi.h"
#include "probe/core/threads.h"
#include "probe/tables/comms.h"
#include "probe/tables/messages.h"
#include "probe/tables/requests.h"

namespace ranktape::preload {

// Where each letter stands among a function's arguments, or -1.
using Positions = std::array<int8_t, 64>;

inline constexpr auto kPositions = [] {
  std::array<Positions, tape::kCalls.size()> all{};
  for (size_t call = 0; call < all.size(); call++) {
    all[call].fill(-1);
    const std::string_view letters = tape::kCalls[call].arguments;
    for (size_t i = 0; i < letters.size(); i++)
      if (letters[i] != '-') all[call][static_cast<size_t>(letters[i] - 'A')] = static_cast<int8_t>(i);
  }
  return all;
}();

struct MpiCall {
  const Positions& positions;
  Word* arguments;
  tape::Role role;
  bool large_counts;
  tape::Thread& thread;
  tape::Operation& operation;
  uint64_t frame;     // the caller's stack pointer
  std::byte* status;  // for a caller that ignores its own
  tape::Comm* comm = nullptr;
  probe::HeldRequest* requests = nullptr;
  int32_t handles = 0;      // among its requests, how many are not null
  bool uses_array = false;  // its requests are those of the RequestArray, and not in `requests`
  bool is_altered = false;  // a tool may give MPI other arguments than these

  int position(char letter) const { return positions[static_cast<size_t>(letter - 'A')]; }
  bool has(char letter) const { return position(letter) >= 0; }
  Word& operator[](char letter) const { return arguments[position(letter)]; }
  int32_t integer(char letter) const { return static_cast<int32_t>((*this)[letter]); }
  int64_t count(char letter) const {
    return large_counts ? static_cast<int64_t>((*this)[letter]) : integer(letter);
  }
  int32_t request_count() const { return has('n') ? integer('n') : 1; }
  // The time of the return. A poll has not read the clock yet.
  uint64_t returned() const { return tape::is_poll(role) ? probe::now() : thread.left; }
  // An int that the call has returned through a pointer.
  int32_t result(char letter) const { return *reinterpret_cast<const int32_t*>((*this)[letter]); }
};

// The world rank of `rank` in a point-to-point or one-sided call on `comm`.
inline int32_t peer_of(const tape::Comm* comm, int32_t rank) {
  if (rank == abi.null_process) return tape::kNoPeer;
  if (rank == abi.any_source) return tape::kAnyPeer;
  if (comm == nullptr) return tape::kForeignPeer;
  if (comm->id == tape::kWorldComm && static_cast<uint32_t>(rank) < comm->members.size) return rank;
  return probe::world_rank(comm->remote.size != 0 ? comm->remote : comm->members, rank);
}

inline bool has_wildcard(const tape::Operation& operation) {
  return operation.peer == tape::kAnyPeer || operation.tag == tape::kAnyTag;
}

// Each before_* runs ahead of the real function, and each after_* once that has succeeded.

void before_message(MpiCall& call);
void after_message(MpiCall& call);
// Counts a receive that has completed. `status` is null where there is none to read. `descriptor` is the id
// of that of the call that posted it, or zero.
void complete_receive(const tape::Operation& receive, const tape::Comm* comm, const std::byte* status,
                      uint32_t descriptor, uint64_t time);

// The same, once the message's source and tag are known.
void note_match(const tape::Operation& receive, int32_t source, int32_t tag, uint32_t descriptor,
                uint64_t time);

// The hint for counting a message that has no descriptor.
inline tape::Channel*& hint_for(const tape::Operation& message) {
  return (message.flags & tape::Operation::kTypeNoted) != 0 ? probe::this_thread.channel
                                                            : probe::unknown_channel();
}

void before_requests(MpiCall& call);
// Says whether anything completed.
bool after_requests(MpiCall& call);
// Moves the requests of a failed call from the RequestArray to `call.requests`.
void hold_array(MpiCall& call);
// For the requests of a failed call, about which nothing is known. `handles` is the caller's array, or null.
void abandon_requests(probe::HeldRequest* first, Word handles);
void note_new_request(const MpiCall& call, const tape::Operation& operation);

void before_collective(MpiCall& call);

// Learns the rank, and registers the predefined communicators if there are any.
void start_world();
tape::Comm* comm_argument(MpiCall& call);
probe::Members members_of_group(Word group);
void before_create_group(MpiCall& call);
void after_objects(MpiCall& call);

// Only the target knows the size of its window, so the bounds of an access are checked by the analyzer.
void note_reach(const tape::Operation& operation, const tape::Comm& window, Word displacement, Extent extent);
// A flush has completed under the lock, so it is really held.
void note_lock_used(const tape::Comm& window, int32_t target);
void before_one_sided(MpiCall& call);
void after_one_sided(MpiCall& call);

// Runs in place of the after_* functions. `call` is a copy, so that a frequent call can keep its own in
// registers.
[[gnu::noinline, gnu::cold]] void settle_failed_call(MpiCall call, int code);

// The program has set an attribute on a communicator, whose callbacks MPI will run.
void note_attribute(Word comm);
bool may_copy_attributes(tape::Call call);

// Lives on the stack while MPI runs an error handler. A handler that throws or jumps never gets to leave().
class ErrorHandlerScope {
 public:
  explicit ErrorHandlerScope(int code);
  void leave() const;

 private:
  uintptr_t outer_frame_ = 0;
  int earlier_code_ = 0;
};

// Calls the error handler of the call's window, file or communicator, as the library would.
void raise_error(const MpiCall& call, int code);

// The library's words for an error code.
[[gnu::noinline]] tape::Text error_text(int code);

inline void distrust(tape::Comm* comm) {
  if (comm != nullptr) comm->flags |= tape::Comm::kUnsure;
}

}  // namespace ranktape::preload
